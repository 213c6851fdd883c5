"""A short PyTorch process for whole_process.py. Division in double precision is patched code."""

import importlib

torch = importlib.import_module("torch")  # which the type checker need not have

values = torch.randn(512, 512, device="cuda", dtype=torch.float64)
print((values @ values / values.exp()).sum().item())
