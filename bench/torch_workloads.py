"""The worker of workloads.py: library workloads through PyTorch.

Each line of input is a JSON list, a method of `Worker` and its arguments. Each gets a line of JSON.
"""

import importlib
import json
import os
import statistics
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

torch = importlib.import_module("torch")  # which the type checker need not have
torchvision = importlib.import_module("torchvision")

BURST_SECONDS = 0.003
PROFILED_STEPS = 5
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


def workloads() -> dict[str, Step]:
    with torch.device("cuda"):
        resnet, images = torchvision.models.resnet18(), torch.randn(128, 3, 224, 224)
        layer = torch.nn.TransformerEncoderLayer(1024, 16, batch_first=True)
        transformer, tokens = torch.nn.TransformerEncoder(layer, 2), torch.randn(16, 512, 1024)
        dense = torch.randn(2048, 2048, dtype=torch.float64)
        definite = dense @ dense.T + 2048 * torch.eye(2048)
        signals = torch.randn(2048, 10007, dtype=torch.complex64)
    lower = torch.linalg.cholesky(definite)
    sparse = (dense * (dense > 2)).to_sparse_csr()
    return {
        "ResNet-18 training": training(resnet, images),
        "ResNet-18 inference": torch.no_grad()(lambda: resnet(images)),
        "Transformer training": training(transformer, tokens),
        "Transformer inference": torch.no_grad()(lambda: transformer(tokens)),
        "Elementwise fp64 division and power": lambda: (dense / definite).abs().pow(dense),
        "cuBLAS matrix product": lambda: dense @ dense,
        "cuBLAS triangular solve": lambda: torch.linalg.solve_triangular(lower, dense, upper=False),
        "cuFFT, prime length": lambda: torch.fft.fft(signals),
        "cuSOLVER LU": lambda: torch.linalg.lu_factor(dense),
        "cuSOLVER QR": lambda: torch.linalg.qr(dense),
        "cuSOLVER eigenvalues": lambda: torch.linalg.eigvalsh(definite),
        "cuSPARSE sparse by sparse": lambda: sparse @ sparse,
    }


class Worker:
    def __init__(self) -> None:
        torch.manual_seed(0)
        self.steps = workloads()
        self.scratch = torch.zeros(1, device="cuda")

    def names(self) -> list[str]:
        return list(self.steps)

    def warm(self, names: list[str]) -> None:
        """Loads the workloads' modules, and lets the libraries make their plans."""
        for name in names:
            for _ in range(2):
                self.steps[name]()
        torch.cuda.synchronize()

    def pin(self, processor: int) -> None:
        """Moves this thread alone, so that every worker is timed on the same core."""
        os.sched_setaffinity(0, {processor})

    def burst(self, name: str) -> dict[str, float]:
        """The median of as many steps as fill a burst, and their launches."""
        step = self.steps[name]
        times: list[float] = []
        self.scratch.zero_()  # takes the GPU over from the last worker
        torch.cuda.synchronize()
        before = launch_counts()
        while sum(times) < BURST_SECONDS:
            start = time.perf_counter()
            step()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        launches, patched = (b - a for a, b in zip(before, launch_counts(), strict=True))
        return {"seconds": statistics.median(times), "launches": launches, "patched": patched}

    def profile(self, name: str) -> dict[str, float]:
        """Microseconds of GPU time in a step, by kernel."""
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as trace:
            for _ in range(PROFILED_STEPS):
                self.steps[name]()
            torch.cuda.synchronize()
        events = [event for event in trace.key_averages() if event.self_device_time_total]
        return {event.key: event.self_device_time_total / PROFILED_STEPS for event in events}


def main() -> None:
    worker = None
    for line in sys.stdin:
        worker = worker or Worker()  # no module is loaded before the first request
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), flush=True)


if __name__ == "__main__":
    main()
