"""Times library workloads through PyTorch, for workloads.py. Prints a JSON object, by workload."""

import importlib
import json
import os
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

torch = importlib.import_module("torch")  # which the type checker need not have
torchvision = importlib.import_module("torchvision")

SECONDS = 0.2
Step = Callable[[], Any]


def launch_counts() -> list[int]:
    """Launches, and patched launches, from the tally of `warpguard run` (common/handoff.h)."""
    path = os.environ.get("WARPGUARD_TALLY")
    stripes = list(struct.iter_unpack("<16Q", Path(path).read_bytes()))[1:] if path else []
    return [sum(stripe[counter] for stripe in stripes) for counter in (3, 4)]


def training(model: Any, batch: Any) -> Step:
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return step


def workloads() -> dict[str, Step]:
    torch.set_default_device("cuda")
    resnet, images = torchvision.models.resnet18(), torch.randn(128, 3, 224, 224)
    layer = torch.nn.TransformerEncoderLayer(1024, 16, batch_first=True)
    transformer, tokens = torch.nn.TransformerEncoder(layer, 2), torch.randn(16, 512, 1024)
    dense = torch.randn(2048, 2048, dtype=torch.float64)
    definite = dense @ dense.T + 2048 * torch.eye(2048)
    lower = torch.linalg.cholesky(definite)
    signals = torch.randn(2048, 10007, dtype=torch.complex64)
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


def measure(step: Step) -> dict[str, float]:
    """The median step, after two that load its modules."""
    times: list[float] = []
    for _ in range(2):
        step()
    torch.cuda.synchronize()
    before = launch_counts()
    while sum(times) < SECONDS:
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    launches, patched = (b - a for a, b in zip(before, launch_counts(), strict=True))
    return {"seconds": sorted(times)[len(times) // 2], "patched": patched / max(launches, 1)}


print(json.dumps({name: measure(step) for name, step in workloads().items()}))
