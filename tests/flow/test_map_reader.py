"""The ops that read a tensor map, against the extents that a GPU was seen to reach."""

import math
import random

import pytest

from support.paths import BUILD
from support.process import run

BOX, IM2COL, FOUR_ROWS = range(3)
BASE = 0x7F12_FFFF_FF00
BITS = 8, 16, 32, 32, 64, 64, 16, 32, 32, 64, 16, 4, 4, 6


def read(part, mode, box, lengths=(), strides=(), corner=(), steps=(), **fields):
    """The judge's address and size, whether it is asked at all, and the object."""
    number = BASE | (len(box) - 1) << 68 | (fields.get("pixels", 1) - 1) << 480
    for name, at in (("kind", 71), ("interleave", 75), ("swizzle", 77)):
        number |= fields.get(name, 0) << at
    for values, at, width in ((lengths, 256, 32), (steps, 416, 3), (box, 440, 8)):
        number |= sum(value - 1 << at + i * width for i, value in enumerate(values))
    for i, stride in enumerate(strides):
        number |= (stride >> 4) % 2**32 << 96 + 32 * i | stride >> 36 << 224 + 4 * i
    words = [number >> 32 * i & 0xFFFFFFFF for i in range(16)]
    tool = BUILD / "tests" / "flow" / "run_map_reader"
    low, high, size, kind, *pairs = map(
        int, run(tool, part, mode, len(box), *words, *corner).stdout.split()
    )
    return low | high << 32, size, bool(kind), (pairs[0] | pairs[1] << 32, pairs[2] | pairs[3])


# What loads reached on an H100, up to the end of the last padded row.
@pytest.mark.parametrize(
    ("mode", "box", "fields", "size"),
    [
        (BOX, [16, 3], {"kind": 4}, 384),
        (BOX, [16, 5], {"swizzle": 1}, 160),
        (BOX, [32, 5], {"swizzle": 2}, 320),
        (BOX, [16, 5], {"swizzle": 3}, 640),
        (BOX, [16, 5], {"kind": 2, "steps": [1, 2]}, 192),
        (BOX, [16, 5], {"kind": 2, "steps": [2, 1]}, 320),
        (BOX, [16, 5, 3], {"kind": 2}, 960),
        (IM2COL, [16, 1, 1, 1], {"kind": 1, "pixels": 300}, 9600),
        (IM2COL, [16, 1, 1, 1], {"kind": 1, "pixels": 400, "swizzle": 3}, 51200),
    ],
)
def test_a_tile_has_the_size_that_was_measured(mode, box, fields, size):
    assert read("tile", mode, box, **fields)[:3] == (1024, size, True)


def test_each_step_divides_each_side():
    for step in range(1, 9):
        for side in (1, step, step + 1, 252, 255, 256):
            assert read("tile", BOX, [16, side], steps=[1, step])[1] == 16 * math.ceil(side / step)


def test_a_tile_that_is_not_understood_fits_nowhere():
    assert read("tile", BOX, [16, 2], kind=15)[1] == 2**32 - 1
    assert read("tile", BOX, [256] * 5)[1] == 2**32 - 1


def test_a_copy_reaches_the_part_of_its_box_that_is_in_the_tensor():
    choose, outcomes = random.Random(1), set()
    for _ in range(150):
        rank, kind = choose.randint(1, 5), choose.randrange(len(BITS))
        box = [choose.choice([1, 1, 7, 256]) for _ in range(rank)]
        lengths = [choose.choice([1, 300, 2**31]) for _ in range(rank)]
        strides = [16 * choose.randrange(2 ** choose.choice([8, 20, 36])) for _ in range(rank - 1)]
        corner = [choose.choice([-3, 0, 0, n // 3, n - 1, n - 1, n % 2**31]) for n in lengths]
        firsts = [max(at, 0) for at in corner]
        lasts = [min(at + side, n) - 1 for at, side, n in zip(corner, box, lengths, strict=True)]
        first = firsts[0] * BITS[kind] // 8 + sum(map(int.__mul__, firsts[1:], strides))
        end = -(-(lasts[0] + 1) * BITS[kind] // 8) + sum(map(int.__mul__, lasts[1:], strides))
        address, size, asks, held = read("tensor", BOX, box, lengths, strides, corner, kind=kind)
        assert asks == all(map(int.__le__, firsts, lasts))
        if asks and end - first < 2**32:
            assert (address, size, held) == ((BASE + first) % 2**64, end - first, (BASE, 0))
        elif asks:
            assert held == (BASE, 1)
        outcomes.add(asks and end - first < 2**32 if asks else None)
    assert len(outcomes) == 3


@pytest.mark.parametrize(("mode", "first", "size"), [(IM2COL, 0, 640), (FOUR_ROWS, 16, 592)])
def test_other_modes_may_reach_every_row(mode, first, size):
    assert read("tensor", mode, [16, 1], [64, 10], [64], [16])[:2] == (BASE + first, size)
