"""Training steps of a small transformer in bfloat16, with dropout and AdamW."""

import torch
from harness import run_torch, train
from torch import nn


def compute():
    torch.use_deterministic_algorithms(
        True
    )  # attention picks a deterministic kernel only if forced
    layer = nn.TransformerEncoderLayer(128, 4, 256, activation="gelu", batch_first=True)
    model = nn.Sequential(
        nn.Embedding(1000, 128), nn.TransformerEncoder(layer, 2), nn.Flatten(), nn.Linear(8192, 10)
    ).cuda()
    tokens = torch.randint(1000, (8, 64), device="cuda")
    labels = torch.randint(10, (8,), device="cuda")
    forward = torch.autocast("cuda", torch.bfloat16)(model.forward)
    model.forward = forward
    return train(model, tokens, labels, torch.optim.AdamW(model.parameters()))


run_torch(compute)
