"""What becomes of a capture for which there is no room."""

import pytest

from support.samples import manifest_of
from support.synthetic import Cubin, insn, load

NAMED_REGISTERS = 30  # by a synthetic kernel, which could have no more at the same occupancy


@pytest.mark.parametrize(
    ("live", "outcomes"),
    [(NAMED_REGISTERS - 4, {"bounded": 2}), (NAMED_REGISTERS, {"bounded": 1, "confined": 1})],
)
def test_a_capture_without_room_costs_only_its_own_shadow(live, outcomes, tmp_path):
    """That of two loaded words needs a spare predicate, or else a register to keep one in."""
    cubin = Cubin()
    kernel = cubin.kernel()
    kernel.code += insn(0x810, 1 << 16 | 1 << 24 | 0xFFFFFFF0 << 32, 0x7FFE0FF)  # opens a frame
    for pair in (4, 6, 8):  # with scoreboard 0
        kernel.code += (int.from_bytes(load(pair), "little") & ~(7 << 110)).to_bytes(16, "little")
    kernel.code += insn(0x918, 0, 1 << 52)  # waits for them
    kernel.code += insn(0x825, 4 << 16 | 4 << 32, 4 | 0x78E0200)  # moves the first
    for to in (7, 6):
        kernel.code += insn(0x210, to << 16 | to << 24 | to + 2 << 32, 0x7FFE0FF)  # adds the others
    for pair in (4, 6):
        kernel.code += insn(0x386, pair << 24, 0x100900)  # STG
    for register in (0, *range(2, live)):
        kernel.code += insn(0x803, register << 16 | register << 24 | 0x7F << 32)  # P2R
    kernel.exit()
    manifest = manifest_of(cubin.write(tmp_path / "crowded.cubin"), "--bounds", "writes")
    assert manifest["functions"][0]["counts"] == {"global": outcomes}
