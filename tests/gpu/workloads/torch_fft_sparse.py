"""cuFFT and cuSPARSE."""

import torch
from harness import run_torch


def compute():
    signal = torch.randn(64, 1000, device="cuda")
    # Small integers add up exactly, in whatever order cuSPARSE takes them.
    dense = torch.randint(1, 9, (256, 256), device="cuda").float()
    sparse = (dense * (torch.rand(256, 256, device="cuda") < 0.05)).to_sparse_csr()
    return {
        "fft": torch.fft.fft(signal),
        "rfft2": torch.fft.rfft2(signal.double()),
        "prime": torch.fft.fft(signal[:, :997]),
        "spmm": sparse @ dense,
        "spmv": sparse @ dense[0],
        "spgemm": (sparse @ sparse).to_dense(),
    }


run_torch(compute)
