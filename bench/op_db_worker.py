"""The worker of op_db.py: runs an operator on PyTorch's own samples, and hashes what it returns."""

import hashlib
import importlib
import os
from collections.abc import Iterator
from typing import Any

from workers import serve

torch = importlib.import_module("torch")  # which the type checker need not have
pytree = importlib.import_module("torch.utils._pytree")
op_db = importlib.import_module("torch.testing._internal.common_methods_invocations").op_db

DEVICE = os.environ.get("OP_DB_DEVICE", "cuda")
WITH_GRADIENTS = torch.float32, torch.bfloat16


def tensors(tree: Any) -> Iterator[Any]:
    return (leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor))


def bits(tensor: Any) -> bytes:
    tensor = tensor.detach().cpu().to_dense().resolve_conj().resolve_neg()
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.flatten())
    return bytes(flat.view(torch.uint8).numpy())


def results(op: Any, sample: Any) -> list[Any]:
    inputs = sample.input, sample.args, sample.kwargs
    outputs = op(sample.input, *sample.args, **sample.kwargs)
    leaves = [tensor for tensor in tensors(inputs) if tensor.requires_grad]
    roots = [t for t in tensors(outputs) if t.requires_grad and t.layout == torch.strided]
    if not leaves or not roots:
        return [outputs]
    weights = [torch.ones_like(root) for root in roots]
    return [outputs, torch.autograd.grad(roots, leaves, weights, allow_unused=True)]


def digest(op: Any, sample: Any) -> str:
    """A sample that PyTorch refuses has the name of its exception in place of a hash."""
    try:
        leaves = pytree.tree_leaves(results(op, sample))
        parts = [bits(x) if isinstance(x, torch.Tensor) else repr(x).encode() for x in leaves]
    except Exception as error:
        if DEVICE == "cuda":
            torch.cuda.synchronize()  # after a fault on the GPU, this ends the worker
        return f"!{type(error).__name__}"
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


class Worker:
    def __init__(self) -> None:
        torch.set_num_threads(1)
        torch.autograd.set_multithreading_enabled(False)
        self.ops = {op.full_name: op for op in op_db}

    def tasks(self) -> list[tuple[str, str]]:
        return [
            (name, dtype)
            for name, op in self.ops.items()
            for dtype in sorted(str(d).removeprefix("torch.") for d in op.supported_dtypes(DEVICE))
        ]

    def run(self, name: str, dtype_name: str, deterministic: bool) -> list[str]:
        """One digest a sample. Deterministic mode also fills memory that is not initialised."""
        op, dtype = self.ops[name], getattr(torch, dtype_name)
        gradients = dtype in WITH_GRADIENTS and dtype in op.supported_backward_dtypes(DEVICE)
        torch.use_deterministic_algorithms(deterministic, warn_only=True)
        samples = op.sample_inputs(DEVICE, dtype, requires_grad=gradients)  # which seeds each
        return [digest(op, sample) for sample in samples]


if __name__ == "__main__":
    serve(Worker)
