"""How much of its old slots a function with inline code goes on using, and where it hops."""

import pytest

from support.copies import compare
from support.sass import INSN, elf, patch
from support.synthetic import Cubin, load, move, transfer
from support.verifier import verdicts

LONG = 1500  # instructions, more than any hop is worth


def work(unit, count):
    for _ in range(count):
        unit.code += move(10, len(unit.code))


def patch_kernel(folder, *parts, helper=True):
    """A kernel with a checked load, and then the parts. Gives its patch, calls and end."""
    cubin = Cubin()
    kernel = cubin.kernel()
    kernel.code += load(8)
    calls = []
    for part in parts:
        if part == "call":
            kernel.pass_offset()
            calls.append(len(kernel.code))
            kernel.code += bytes(INSN)
        elif isinstance(part, tuple):
            start = len(kernel.code)
            work(kernel, part[1])
            kernel.relative(0x947, start, guard=0)
        else:
            work(kernel, part)
    kernel.exit()
    end = len(kernel.code)
    if helper:
        cubin.local_function(kernel)
        kernel.ret_local()
    for at in calls:
        kernel.code[at : at + INSN] = transfer(0x944, distance=end - at - INSN)
    return patch(cubin.write(folder / "route.cubin"), folder, "--bounds", "all"), calls, end


def lay_out(folder, *parts, **options):
    result, calls, end = patch_kernel(folder, *parts, **options)
    [section] = compare(result).values()
    return section, calls, end


def test_a_kernel_alone_needs_no_hop(tmp_path):
    section, _, end = lay_out(tmp_path, 100, helper=False)
    assert not section.hops and section.starts[0] == 0
    assert section.taken == set(range(0, section.end - INSN, INSN)) and section.end > end


def test_a_kernel_fills_its_slots_up_to_the_next_function(tmp_path):
    section, _, end = lay_out(tmp_path, LONG)
    assert list(section.hops.values()) == [end - INSN]
    assert end not in section.taken


def test_a_short_loop_gets_no_hop(tmp_path):
    section, _, _ = lay_out(tmp_path, LONG, ("loop", 200))
    assert list(section.hops) == [(2 + LONG) * INSN]


@pytest.mark.parametrize("rest", [LONG, 100])
def test_only_a_long_gap_is_worth_a_hop_that_runs(rest, tmp_path):
    """The hop that follows a call never runs."""
    section, [call], end = lay_out(tmp_path, LONG, "call", rest)
    back = call + INSN
    assert section.lands(back) and back not in section.taken and back + INSN in section.taken
    first, second = section.hops
    assert section.hops[first] == call
    assert section.hops[second] == end - INSN if rest == LONG else second == back


def test_the_verifier_lets_no_head_run_into_the_next_function(tmp_path):
    result, _, _ = patch_kernel(tmp_path, 20)
    [(index, section)] = compare(result).items()
    [(cut, hop)] = section.hops.items()
    content = bytearray(result.patched.read_bytes())
    code = elf(content).get_section(index)
    tail, at = code.data()[section.starts[cut] : section.end], code["sh_offset"] + hop
    content[at : at + len(tail)] = tail
    assert "runs into other code" in verdicts(result, tmp_path, patched=bytes(content))[0]
