"""The worker of op_db.py: runs an operator on PyTorch's own samples, and hashes what it returns."""

import hashlib
import importlib
import os
import time
import warnings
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


def fetch(leaf: Any) -> Any:
    """Each wait gives the GPU to another worker, so a task's copies are all waited for at once."""
    if not isinstance(leaf, torch.Tensor):
        return repr(leaf).encode()
    if leaf.layout != torch.strided:
        return leaf.detach().cpu().to_dense()
    return leaf.detach().resolve_conj().resolve_neg().contiguous().to("cpu", non_blocking=True)


def outcomes(op: Any, dtype_name: str) -> list[Any]:
    """For each sample, what it gave. One that PyTorch refuses has the name of its exception."""
    dtype = getattr(torch, dtype_name)
    gradients = dtype in WITH_GRADIENTS and dtype in op.supported_backward_dtypes(DEVICE)
    found: list[Any] = []
    for sample in op.sample_inputs(DEVICE, dtype, requires_grad=gradients):  # which seeds each
        try:
            found.append([fetch(leaf) for leaf in pytree.tree_leaves(results(op, sample))])
        except Exception as error:
            found.append(f"!{type(error).__name__}")
    if DEVICE == "cuda":
        torch.cuda.synchronize()  # after a fault on the GPU, this ends the worker
    return found


def digest(outcome: Any) -> str:
    if isinstance(outcome, str):
        return outcome
    parts = (part if isinstance(part, bytes) else bits(part) for part in outcome)
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def norm(outcome: Any) -> float:
    """A number that rounding hardly changes. Its weights differ, so a value's place counts too."""
    total = 0.0
    for tensor in tensors(outcome):
        values = tensor.to(torch.complex128).abs().flatten().nan_to_num(0, 0, 0)
        total += float((values * torch.linspace(1, 2, len(values))).sum())
    return total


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

    def run(self, name: str, *dtypes: str) -> dict[str, list[str]]:
        """For each type, one digest a sample."""
        return {dtype: list(map(digest, outcomes(self.ops[name], dtype))) for dtype in dtypes}

    def settle(self, name: str, dtype: str, repeat_seconds: float) -> dict[str, Any]:
        """With deterministic algorithms, and then over and over, to see which samples vary."""
        torch.use_deterministic_algorithms(True, warn_only=True)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            first = outcomes(self.ops[name], dtype)
        samples = [{"digest": digest(each), "norm": norm(each), "varies": False} for each in first]
        end = time.monotonic() + repeat_seconds
        while time.monotonic() < end:
            for sample, again in zip(samples, self.run(name, dtype)[dtype], strict=True):
                sample["varies"] = sample["varies"] or again != sample["digest"]
        torch.use_deterministic_algorithms(False)
        warns = any("not have a deterministic impl" in str(each.message) for each in caught)
        return {"samples": samples, "warns": warns}


if __name__ == "__main__":
    serve(Worker)
