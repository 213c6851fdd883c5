"""Bulk copies get checks that the verifier accepts."""

import json
import re
from pathlib import Path

import pytest

from support.bounded import MODES, SOURCES
from support.process import warpguard
from support.sass import INSN, disassemble, elf, patch
from support.toolkit import nvcc
from support.verifier import verdicts


@pytest.mark.parametrize("bounds", MODES)
@pytest.mark.parametrize("arch", ["sm_90", "sm_100"])
def test_no_bulk_copy_is_a_gap(arch, bounds):
    module = nvcc("bulk.cubin", "-cubin", f"-arch={arch}a", SOURCES / "bulk.cu")
    flags = "--arch", arch, "--bounds", bounds
    counts = json.loads(warpguard("inspect", "--json", *flags, module).stdout)["accesses"]
    assert [space["unchecked"] + space["confined"] for space in counts.values()] == [0] * 4
    assert "(1 patched)" in warpguard("add", *flags, module).stdout


# What each is, and a bit of the operand that matters.
FAULTS = {
    "another word of the map": (r"LDG\.E\.STRONG\.SYS R\d+, \[R\d+\+0x24\]", 42),
    "another register for a coordinate, an address or a size": (r"MOV R\d+, UR", 33),
    "another slot for the parameters' address": (r"LDC\.64 R\d+, c\[0x0\]\[0x198\]", 41),
    "another alignment of maps": (r"SHF\.L\.W\.U32\.HI R\d+, R\d+, 0x1a", 32),
    "another row of limits": (r"LDC R\d+, c\[0x0\]\[R\d+\+", 40),
    "fewer bits of a run's size": (r"LOP3\.LUT R\d+, R\d+, 0xffff,", 47),
}


def test_the_verifier_rejects_a_wrong_check(tmp_path):
    module = nvcc("copies.cubin", "-cubin", "-arch=sm_90", Path(__file__).with_name("copies.cu"))
    patched = patch(module, tmp_path, "--bounds", "all")
    section = elf(patched.patched.read_bytes()).get_section_by_name(".text.copies")
    own = elf(module.read_bytes()).get_section_by_name(".text.copies")["sh_size"]
    lines = disassemble(section.data()[own:], "sm_90")
    flips = [
        (name, 8 * (section["sh_offset"] + own + index * INSN) + bit)
        for name, (pattern, bit) in FAULTS.items()
        for index, line in enumerate(lines)
        if re.search(rf"\b{pattern}", line)
    ]
    assert {name for name, _ in flips} == set(FAULTS)
    first, *rest = verdicts(patched, tmp_path, [bit for _, bit in flips])
    assert first == "accepted"
    assert [flip for flip, verdict in zip(flips, rest, strict=True) if verdict == "accepted"] == []
