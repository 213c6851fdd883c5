"""Collectives and a data-parallel training step, for one rank under torchrun."""

import torch
from harness import run_torch, train
from torch import distributed, nn


def compute():
    distributed.init_process_group("nccl", device_id=torch.device("cuda", 0))
    values = torch.randn(4096, device="cuda")
    received = torch.empty_like(values)
    # With one rank most collectives are plain copies. These two launch NCCL's own kernels.
    distributed.all_reduce(values, distributed.ReduceOp.AVG)
    distributed.all_to_all_single(received, values)
    model = nn.parallel.DistributedDataParallel(nn.Linear(64, 10).cuda())
    labels = torch.randint(10, (64,), device="cuda")
    results = train(model, values.view(64, 64), labels, torch.optim.SGD(model.parameters(), 0.1))
    torch.cuda.synchronize()
    distributed.destroy_process_group()
    return {"received": received, **results}


run_torch(compute)
