"""Bulk copies get checks that the verifier accepts."""

import json

import pytest

from support.bounded import MODES, SOURCES
from support.process import warpguard
from support.toolkit import nvcc


@pytest.mark.parametrize("bounds", MODES)
@pytest.mark.parametrize("arch", ["sm_90", "sm_100"])
def test_no_bulk_copy_is_a_gap(arch, bounds):
    module = nvcc("bulk.cubin", "-cubin", f"-arch={arch}a", SOURCES / "bulk.cu")
    flags = "--arch", arch, "--bounds", bounds
    counts = json.loads(warpguard("inspect", "--json", *flags, module).stdout)["accesses"]
    assert [space["unchecked"] + space["confined"] for space in counts.values()] == [0] * 4
    assert "(1 patched)" in warpguard("add", *flags, module).stdout
