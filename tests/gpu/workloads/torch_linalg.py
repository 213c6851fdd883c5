"""cuSOLVER and cuBLAS, and a function that PyTorch compiles at run time."""

import torch
from harness import run_torch


def compute():
    matrix = torch.randn(96, 96, device="cuda", dtype=torch.float64)
    positive = matrix @ matrix.T + torch.eye(96, device="cuda")
    return {
        "svd": torch.linalg.svdvals(matrix),
        "qr": torch.linalg.qr(matrix).R,
        "cholesky": torch.linalg.cholesky(positive),
        "eigh": torch.linalg.eigvalsh(positive),
        "solve": torch.linalg.solve(positive, matrix),
        "bessel": torch.special.i1(matrix),
    }


run_torch(compute)
