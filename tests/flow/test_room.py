"""What code before an instruction may do with registers: in made-up code, and in libraries."""

import json

import pytest

from support.paths import BUILD
from support.process import run, warpguard
from support.synthetic import Cubin, insn, move, transfer
from support.toolkit import library, once, tool

TOOL = BUILD / "tests" / "flow" / "check_room"
NOT, NONE, P0 = 8, 7, 368
NOP = insn(0x918)
NEVER = 1


def scheduled(instruction, stall=5, writes=NONE, reads=NONE, waits=0):
    fields = stall | writes << 5 | reads << 8 | waits << 11
    number = int.from_bytes(instruction, "little") & ~(0x1FFFF << 105)
    return (number | fields << 105).to_bytes(16, "little")


def copy(to, source, guard=7):
    return insn(0x202, to << 16 | source << 32, 0xF00, guard)


def store(source):
    return insn(0x388, 255 << 24 | source << 32, 0x800)


def load_shared(to):
    return insn(0x984, to << 16 | 255 << 24, 0x800)


def load_bank(to, slot):
    return insn(0xB82, to << 16 | 255 << 24 | slot << 38, 0x800)


def root(to, source):
    return insn(0x308, to << 16 | source << 32, 0x2000)


SET_P0 = insn(0x20C, 255 << 24 | 255 << 32, 0x3F05070)


@pytest.fixture(name="facts")
def facts_fixture(tmp_path):
    def of(*code):
        cubin = Cubin()
        kernel = cubin.kernel()
        kernel.code[:] = b"".join(code)
        kernel.exit()
        lines = run(TOOL, "facts", cubin.write(tmp_path / "k.cubin")).stdout.splitlines()
        return list(map(json.loads, lines))

    return of


@pytest.mark.parametrize(
    ("code", "is_spare"),
    [
        ([copy(4, 5, 0), copy(6, 4, 0)], True),
        ([copy(4, 5, 0), copy(4, 5, NOT), copy(6, 4)], True),
        ([copy(4, 5, 0), transfer(0x94D, guard=NOT), copy(6, 4)], True),
        ([copy(4, 5, 0), copy(6, 4)], False),
        ([copy(4, 5, 0), copy(6, 4, NOT)], False),
        ([copy(4, 5, 0), SET_P0, copy(6, 4, 0)], False),
        ([copy(4, 5, 0), transfer(0x94D, guard=0), copy(6, 4)], False),
    ],
)
def test_a_guarded_write_ends_a_life_only_for_reads_under_that_guard(facts, code, is_spare):
    first = facts(*code)[0]
    assert (4 in first["spare"], P0 in first["spare"]) == (is_spare, False)


def test_a_store_holds_its_register_until_a_later_one_is_waited_for(facts):
    found = facts(store(4), scheduled(store(5), reads=2), scheduled(NOP, waits=4))
    assert [4 in each["spare"] for each in found] == [False, False, False, True]
    assert not any(each["unsettled"] for each in found)


def test_a_load_without_a_scoreboard_shows_on_that_of_the_next_of_its_queue(facts):
    found = facts(
        load_shared(4),
        scheduled(root(8, 9), writes=0),
        scheduled(load_shared(5), stall=1, writes=3),
        NOP,
        scheduled(NOP, waits=8),
    )
    waits = [each["waits"][4] for each in found[1:]]
    assert waits == [[0, 0, NEVER], [0, 0, NEVER], [8, 1, 0], [8, 0, 0], [0, 0, 0]]
    assert (found[2]["unsettled"], found[2]["unsettled_after_load"]) == ([4], [])
    assert facts(root(8, 9))[1]["unsettled_after_load"] == [8, 9]


def test_a_dead_result_is_spare_once_it_has_landed_or_been_read(facts):
    quick = scheduled(NOP, stall=4)
    found = facts(scheduled(move(4, 1), stall=1), quick, quick)
    assert [(4 in each["spare"], each["waits"][4][1]) for each in found[1:]] == [
        (False, 7),
        (False, 3),
        (True, 0),
    ]
    assert 4 in facts(scheduled(move(4, 1), stall=4), scheduled(copy(5, 4), stall=1))[2]["spare"]


def test_a_warp_groups_sums_are_unsettled_until_its_wait_covers_their_batch(facts):
    def product(sums):
        return insn(0x9F0, sums << 16 | 4 << 24, 0x8000800 | sums)

    def wait(batches):
        return insn(0x9C5, 1 << 47, 0x10000 | batches << 8)

    found = facts(product(8), product(12), wait(1), wait(0))
    assert [each["unsettled"] for each in found[2:]] == [[*range(8, 16)], [*range(12, 16)], []]


def test_the_limit_follows_setmaxnreg(facts):
    found = facts(NOP, insn(0x9C8, 24 << 32, 0x80E0500))
    assert [each["limit"] for each in found] == [found[0]["limit"]] * 2 + [24]
    assert found[0]["limit"] > 24
    assert max(number for number in found[2]["spare"] if number < P0) == 21


def test_a_copy_can_wait_for_a_stack_pointer_that_the_program_never_uses(facts):
    found = facts(load_bank(1, 0x28), scheduled(load_bank(4, 0), writes=0), scheduled(NOP, waits=1))
    assert [each["has_stack"] for each in found] == [0, 1, 1, 1]
    assert found[-1]["waits"][1] == [1 << 5, 0, 0]


def test_a_later_load_from_a_bank_does_not_show_that_an_earlier_one_has_landed(facts):
    later = scheduled(load_bank(4, 0), writes=0)
    found = facts(NOP, load_bank(1, 0x28), later, scheduled(NOP, waits=1))
    assert not any(each["has_stack"] for each in found)


def test_a_section_with_too_many_blocks_is_refused_room(tmp_path):
    cubin = Cubin()
    cubin.kernel().code += store(4) + transfer(0x94D, guard=0) * 2**18 + transfer(0x94D)
    module = cubin.write(tmp_path / "k.cubin")
    report = warpguard("inspect", "--json", "--bounds", "writes", module, status=None).stdout
    assert json.loads(report)["accesses"]["shared"]["unchecked"] == 1


def test_random_walks_through_a_library_agree():
    def extract(folder):
        folder.mkdir()
        run(tool("cuobjdump"), "-xelf", "all", library("curand"), cwd=folder)
        for path in folder.iterdir():
            if not any(f"sm_{arch}." in path.name for arch in (86, 90)):
                path.unlink()

    counts = json.loads(run(TOOL, "walk", *sorted(once("curand-86-90", extract).iterdir())).stdout)
    assert counts["steps"] > 10**6
    assert (counts["spare_but_read"], counts["load_missed"]) == (0, 0)
    assert counts["reads_too_soon"] < counts["reads"] / 100
