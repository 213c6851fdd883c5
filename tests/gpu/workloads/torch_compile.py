"""torch.compile, replayed as a CUDA graph."""

import torch
import torch._inductor.config
from harness import run_torch

torch._inductor.config.compile_threads = 1


@torch.compile(mode="reduce-overhead")
def step(values, weights):
    hidden = torch.sin(values.double() @ weights) / (2 + torch.cos(values.double()))
    return torch.tanh(hidden).float()


def compute():
    values = torch.randn(64, 64, device="cuda")
    weights = torch.randn(64, 64, device="cuda", dtype=torch.float64)
    for _ in range(5):
        torch.compiler.cudagraph_mark_step_begin()
        values = step(values, weights).clone()
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    return {"values": values}


run_torch(compute)
