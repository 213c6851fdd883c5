"""Code that cannot move stays, and nothing is inserted where it would do harm."""

import pytest

from support.sass import INSN, elf, patch
from support.synthetic import POINTER, Cubin, insn, load
from support.verifier import verdicts

PARK, UNPARK = insn(0x352, 2 << 32), insn(0x353, 2 << 16)  # RPCMOV.32 to and from Rpc
OWN_ADDRESS = insn(0x34E, 6 << 16)  # LEPC
END_COLLECTIVE = insn(0x91B, 0, 7 << 23)


def start_collective(unit, length):
    """WARPSYNC.COLLECTIVE, whose lanes go on `length` instructions after it."""
    unit.code += insn(0x348, length * INSN >> 2 << 16 | 4 << 24, 7 << 23 | 1 << 22)


def unknown_instruction(unit):
    unit.code += insn(0x1FF)


def unknown_record(unit):
    unit.records += bytes([1, 0xFE, 0, 0])


def stray_return(unit):
    unit.code += load(20)
    unit.relative(0x950, 5 * INSN, register=20, guard=0)


def last_branch(unit):
    unit.code += UNPARK


def endless_stretch(unit):
    unit.code += PARK


def address_in_stretch(unit):
    unit.code += PARK + OWN_ADDRESS + UNPARK


def relocated_branch(unit):
    unit.relocs.append((len(unit.code), 0x02, unit.symbol + 1, 0))
    unit.relative(0x947, len(unit.code) + INSN)


def stray_relocation(unit):
    unit.relocs.append((1 << 12, 0x02, unit.symbol + 1, 0))


def place_outside(unit):
    unit.code += insn(0x94E, 6 << 16 | 1 << 12 << 24)  # LEPC, with a distance


OBSTACLES = {
    unknown_instruction: "an instruction that is not understood",
    unknown_record: "metadata that is not understood",
    stray_return: "a transfer whose targets are not known",
    last_branch: "an instruction reads the address of the last branch",
    endless_stretch: "a stretch that may not be parted has no end",
    address_in_stretch: "an instruction reads its address where no branch may be",
    relocated_branch: "a relocation changes a distance in the code",
    stray_relocation: "a relocation that names no instruction",
    place_outside: "an instruction names a place outside the code",
}


def patch_kernel(build, folder):
    """The patch of two kernels, and the old and new code of the first, which `build` fills."""
    cubin = Cubin()
    subject, plain = cubin.kernel(), cubin.kernel()
    build(subject)
    for kernel in (subject, plain):
        kernel.code += load(8)
        kernel.exit()
    result = patch(cubin.write(folder / "subject.cubin"), folder, "--bounds", "all")
    new = elf(result.patched.read_bytes()).get_section(subject.section).data()
    return result, bytes(subject.code), new


@pytest.mark.parametrize("build", OBSTACLES, ids=lambda build: build.__name__)
def test_obstacle(build, tmp_path):
    result, old, new = patch_kernel(build, tmp_path)
    stays, moves = result.manifest["functions"]
    assert list(stays["gaps"]) == ["its function cannot be moved to make room for a check"]
    assert "gaps" not in moves and new == old
    stays |= {name: moves[name] for name in ("counts", "accesses", "private_slot")}
    del stays["gaps"]
    [verdict] = verdicts(result, tmp_path)
    assert verdict == f"verify-failed functions[0]: it cannot move: {OBSTACLES[build]}"


def parked_value(unit):
    unit.code += PARK + load(POINTER) + UNPARK


def collective(unit):
    start_collective(unit, 2)
    unit.code += load(POINTER) + END_COLLECTIVE


@pytest.mark.parametrize("stretch", [parked_value, collective])
def test_a_stretch_is_not_parted(stretch, tmp_path):
    result, old, new = patch_kernel(stretch, tmp_path)
    assert result.manifest["functions"][0]["gaps"] == {"nothing may be inserted before it": [32]}
    after = new.index(old[INSN : 4 * INSN]) + 3 * INSN
    assert new.index(old[4 * INSN :][:INSN]) > after


def test_a_section_that_does_not_name_its_symbol(tmp_path):
    """That is how cuBLAS's hand-scheduled kernels come."""
    cubin = Cubin()
    kernel = cubin.kernel()
    kernel.code += load(8)
    kernel.exit()
    cubin.sections[kernel.section].info = 32 << 24
    result = patch(cubin.write(tmp_path / "unnamed.cubin"), tmp_path, "--bounds", "all")
    [function] = result.manifest["functions"]
    assert (function["name"], "gaps" in function) == (f"f{kernel.section}", False)
    file = elf(result.patched.read_bytes())
    size = file.get_section_by_name(".symtab").get_symbol(kernel.symbol)["st_size"]
    assert size == file.get_section(kernel.section)["sh_size"] > len(kernel.code)
