"""The limits' lines of the constant bank are read early, where that costs nothing."""

import re

import pytest

from support.paths import ROOT
from support.sass import disassemble, elf, patch
from support.toolkit import nvcc

TOUCH = re.compile(r"ISETP\S* PT, PT, RZ, c\[0x0\]\[(\w+)\]")
LIMIT = re.compile(r"[DI]SETP\S* P\d, PT, R\d+, c\[0x0\]\[(\w+)\]")
LINE_BYTES = 64


@pytest.mark.parametrize(("kernel", "is_warmed"), [("once", True), ("repeatedly", False)])
def test_each_line_is_read_while_the_load_is_under_way(kernel, is_warmed, tmp_path):
    path = nvcc("warm.cubin", "-cubin", "-arch=sm_90", ROOT / "tests" / "patch" / "warm.cu")
    file = elf(patch(path, tmp_path, "--bounds", "writes").patched.read_bytes())
    lines = disassemble(file.get_section_by_name(f".text.{kernel}").data(), "sm_90")
    load, use, store = (
        next(i for i, line in enumerate(lines) if name in line) for name in ("LDG", "FADD", "STG")
    )

    def read_by(pattern, part):
        return {int(m[1], 16) // LINE_BYTES for line in part if (m := pattern.search(line))}

    assert read_by(LIMIT, lines[load:store])
    expected = read_by(LIMIT, lines[load:store]) if is_warmed else set()
    assert read_by(TOUCH, lines[load:use]) == read_by(TOUCH, lines) == expected
