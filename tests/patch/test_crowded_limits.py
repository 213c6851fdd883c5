"""A kernel with too many offsets for a limit each, and few predicates to spare."""

import re

import pytest

from support.sass import INSN, disassemble, elf, patch
from support.toolkit import nvcc
from support.verifier import verdicts

STORES = 200
SOURCE = f"""extern "C" __global__ void wide(int *to, int count) {{
#pragma unroll
    for (int i = 0; i < {STORES}; i++)
        asm volatile("{{ .reg .pred p; setp.lt.s32 p, %1, %2; @p st.global.u32 [%0], %1; }}"
                     :: "l"(to + threadIdx.x + 1000 * i), "r"(threadIdx.x + i), "r"(count));
}}
"""


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
def test_every_store_still_has_a_test(arch, tmp_path):
    (tmp_path / "wide.cu").write_text(SOURCE)
    module = nvcc("wide.cubin", "-cubin", f"-arch={arch}", tmp_path / "wide.cu")
    patched = patch(module, tmp_path, "--bounds", "writes")
    section = elf(patched.patched.read_bytes()).get_section_by_name(".text.wide")
    lines = disassemble(section.data(), arch)
    lines = lines[: next(i for i, line in enumerate(lines) if line.startswith("EXIT"))]
    assert sum(bool(re.search(r"@P\d BRA", line)) for line in lines) == STORES

    last = hex(4000 * (STORES - 1))
    (moved,) = (i for i, line in enumerate(lines) if "IADD3" in line and last in line)
    bit = 8 * (section["sh_offset"] + moved * INSN) + 34
    assert [verdict == "accepted" for verdict in verdicts(patched, tmp_path, [bit])] == [
        True,
        False,
    ]
