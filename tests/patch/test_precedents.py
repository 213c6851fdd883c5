"""Where release 34d3ae0 saw less of the code, its patches still verify and its reviews apply.

precedents/ holds what that release's `manifest` and `extract` gave for the cubins below.
"""

import json
from pathlib import Path

import pytest

from support.process import warpguard
from support.samples import digest
from support.sass import HIGH_32, LOW_32, Patch, patch
from support.synthetic import LINK, POINTER, Cubin, insn, transfer
from support.verifier import verdicts

STORED = Path(__file__).with_name("precedents")


def uniform_pointer(path):
    """The call's target passes through uniform registers, which that release did not follow."""
    cubin = Cubin()
    kernel, callees = cubin.kernel(), [cubin.function() for _ in range(2)]
    for half, kind in enumerate((LOW_32, HIGH_32)):
        kernel.relocated(insn(0x882, 4 + half << 16), kind, callees[0].symbol)
        kernel.code += insn(0xC02, POINTER + half << 16 | 4 + half << 32, 0x08000F00)
    kernel.pass_continuation()
    kernel.code += transfer(0x343, POINTER)
    kernel.exit()
    for callee in callees:
        callee.ret()
    cubin.take_addresses(callees)
    return cubin.write(path)


def no_callback(path):
    cubin = Cubin()
    kernel = cubin.kernel()
    kernel.call_pointer()
    kernel.exit()
    return cubin.write(path)


def newer_architecture(path):
    cubin = Cubin()
    cubin.function().code += transfer(0x950, LINK, absolute=True)
    return cubin.write(path, sm=110)


def first_site(manifest):
    site = manifest["sites"][0]
    return site["outcome"], len(site["targets"])


@pytest.mark.parametrize(
    ("write", "then", "now", "under_review"),
    [
        (uniform_pointer, ("protected", 2), ("protected", 1), ("protected", 2)),
        (no_callback, ("unsupported", 0), ("protected", 0), ("protected", 0)),
        (newer_architecture, ("fallback", 0), ("protected", 0), ("fallback", 0)),
    ],
)
def test_precedent(write, then, now, under_review, tmp_path):
    original, stored = write(tmp_path / "original.cubin"), STORED / f"{write.__name__}.json"
    old = Patch(original, stored.with_suffix(".cubin"), json.loads(stored.read_text()))
    assert first_site(old.manifest) == then
    assert verdicts(old, tmp_path, patched=None if old.rewritten() else b"") == ["accepted"]
    assert first_site(patch(original, tmp_path).manifest) == now

    warpguard("add", "--arch", "all", "--manifest", stored, original)
    reviewed = json.loads(warpguard("manifest", digest(original)).stdout)
    assert first_site(reviewed) == under_review
