"""A Triton kernel. Division in double precision gives it a call and a return to protect."""

import torch
import triton
import triton.language as tl
from harness import run_torch


@triton.jit
def softmax(source, target, columns: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, columns)
    row = tl.load(source + offsets)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(target + offsets, powers / tl.sum(powers, 0))


def compute():
    source = torch.randn(32, 256, device="cuda", dtype=torch.float64)
    target = torch.empty_like(source)
    softmax[(32,)](source, target, 256)
    torch.testing.assert_close(target, source.softmax(1))
    return {"softmax": target}


run_torch(compute)
