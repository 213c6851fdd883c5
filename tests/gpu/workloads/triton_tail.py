"""A Triton store whose last tile runs into the next tensor, unless the argument is `masked`."""

import sys

import torch
import triton
import triton.language as tl

COUNT, TILE = 1280, 1024


@triton.jit
def set_ones(target, count, tile: tl.constexpr, masked: tl.constexpr):
    places = tl.program_id(0) * tile + tl.arange(0, tile)
    tl.store(target + places, 1.0, mask=places < count if masked else None)  # the tail's line


target, neighbour = (torch.zeros(COUNT, device="cuda") for _ in range(2))
set_ones[(triton.cdiv(COUNT, TILE),)](target, COUNT, TILE, sys.argv[1] == "masked")
print(int(target.cpu().sum()), int(neighbour.cpu().sum()))
