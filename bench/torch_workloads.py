"""The worker of workloads.py: library workloads and naive kernels, through PyTorch."""

import ctypes
import functools
import importlib
import os
import statistics
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from decoder import Decoder
from workers import serve

torch = importlib.import_module("torch")  # which the type checker need not have

# A burst's first step finds the caches cold, so a short one is followed by enough to outvote it.
BURST_SECONDS, BURST_STEPS, LONG_BURST_SECONDS = 0.003, 3, 0.02
PROFILED_STEPS = 3
Step = Callable[[], Any]


def launch_counts() -> list[int]:
    """Launches, and patched launches, from the tally of `warpguard run` (abi/tally.h)."""
    path = os.environ.get("WARPGUARD_TALLY")
    stripes = list(struct.iter_unpack("<16Q", Path(path).read_bytes()))[1:65] if path else []
    return [sum(stripe[counter] for stripe in stripes) for counter in (3, 4)]


def training(model: Any, batch: Any) -> Step:
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def inference(model: Any, batch: Any) -> Step:
    return functools.partial(torch.no_grad()(model), batch)


@functools.cache
def resnet() -> tuple[Any, Any]:
    models = importlib.import_module("torchvision.models")  # which takes seconds
    return models.resnet18(), torch.randn(128, 3, 224, 224)


@functools.cache
def transformer() -> tuple[Any, Any]:
    layer = torch.nn.TransformerEncoderLayer(1024, 16, batch_first=True)
    return torch.nn.TransformerEncoder(layer, 2), torch.randn(16, 512, 1024)


@functools.cache
def dense() -> Any:
    return torch.randn(2048, 2048, dtype=torch.float64)


@functools.cache
def definite() -> Any:
    return dense() @ dense().T + 2048 * torch.eye(2048)


decoder = functools.cache(Decoder)


def graphed(step: Step) -> Step:
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return functools.partial(graph.replay)


@functools.cache
def squares(side: int) -> list[Any]:
    return [torch.rand(side, side) for _ in range(3)]


def naive(name: str, side: int) -> Step:
    """A function of naive_kernels.cu, which workloads.py has compiled."""
    function = getattr(ctypes.CDLL(os.environ["NAIVE_KERNELS"]), name)
    pointers = [ctypes.c_void_p(matrix.data_ptr()) for matrix in squares(side)]

    def step() -> None:
        if error := function(*pointers, side):
            raise RuntimeError(f"{name} gave CUDA error {error}")

    return step


bind = functools.partial
# Each makes its data, and returns a step.
WORKLOADS: dict[str, Callable[[], Step]] = {
    "ResNet-18 training": lambda: training(*resnet()),
    "ResNet-18 inference": lambda: inference(*resnet()),
    "Transformer training": lambda: training(*transformer()),
    "Transformer inference": lambda: inference(*transformer()),
    "Decoding, eager": decoder,
    "Decoding, as a graph": lambda: graphed(decoder()),
    "Elementwise fp64 division and power": lambda: bind(
        lambda a, b: (a / b).abs().pow(a), dense(), definite()
    ),
    "cuBLAS matrix product": lambda: bind(torch.matmul, dense(), dense()),
    "cuBLAS triangular solve": lambda: bind(
        torch.linalg.solve_triangular, torch.linalg.cholesky(definite()), dense(), upper=False
    ),
    "cuFFT, prime length": lambda: bind(
        torch.fft.fft, torch.randn(2048, 10007, dtype=torch.complex64)
    ),
    "cuSOLVER LU": lambda: bind(torch.linalg.lu_factor, dense()),
    "cuSOLVER QR": lambda: bind(torch.linalg.qr, dense()),
    "cuSOLVER eigenvalues": lambda: bind(torch.linalg.eigvalsh, definite()),
    "cuSPARSE sparse by sparse": lambda: bind(
        lambda sparse: sparse @ sparse, (dense() * (dense() > 2)).to_sparse_csr()
    ),
    "Naive matrix product": lambda: naive("gemm", 1024),
    "Naive matrix by vector, twice": lambda: naive("atax", 4096),
    "Naive 3 by 3 convolution": lambda: naive("convolution", 8192),
    "Naive finite differences": lambda: naive("fdtd", 4096),
    "Tiled transposition": lambda: naive("transposition", 8192),
}


class Worker:
    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.traces: dict[str, Any] = {}
        # No kernel runs before the first request, since the cache may still be empty.
        self.scratch = torch.empty(1, device="cuda")

    def names(self) -> list[str]:
        return list(WORKLOADS)

    def import_all(self) -> None:
        importlib.import_module("torchvision.models")

    def warm(self, name: str, steps: int) -> None:
        """Loads the workload's modules, and lets the libraries make their plans."""
        self.scratch.zero_()
        torch.manual_seed(0)
        with torch.device("cuda"):
            self.steps[name] = WORKLOADS[name]()
        for _ in range(steps):
            self.steps[name]()
        torch.cuda.synchronize()

    def pool(self) -> tuple[int, int]:
        """This process's id, and the bytes that PyTorch's pool holds but has not handed out."""
        return os.getpid(), torch.cuda.memory_reserved() - torch.cuda.memory_allocated()

    def pin(self, processor: int) -> None:
        """Moves this thread alone, so that every worker is timed on the same core."""
        os.sched_setaffinity(0, {processor})

    def burst(self, name: str) -> dict[str, float]:
        """The median of as many steps as fill a burst, of the host's part, and their launches."""
        step = self.steps[name]
        times: list[float] = []
        host_times: list[float] = []
        self.scratch.zero_()  # takes the GPU over from the last worker
        torch.cuda.synchronize()
        before = launch_counts()
        while sum(times) < (BURST_SECONDS if len(times) >= BURST_STEPS else LONG_BURST_SECONDS):
            start = time.perf_counter()
            step()
            host_times.append(time.perf_counter() - start)
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        launches, patched = (b - a for a, b in zip(before, launch_counts(), strict=True))
        return {
            "seconds": statistics.median(times),
            "host_seconds": statistics.median(host_times),
            "launches": launches,
            "patched": patched,
        }

    def trace(self, name: str) -> None:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as trace:
            for _ in range(PROFILED_STEPS):
                self.steps[name]()
            torch.cuda.synchronize()
        self.traces[name] = trace

    def profiles(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Microseconds on the GPU and runs in a step, by traced workload and by kernel or copy."""
        return {
            name: {
                e.key: (e.self_device_time_total / PROFILED_STEPS, e.count / PROFILED_STEPS)
                for e in trace.key_averages()
                if e.self_device_time_total
            }
            for name, trace in self.traces.items()
        }


if __name__ == "__main__":
    serve(Worker)
