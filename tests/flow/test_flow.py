"""Liveness, spare registers and origins: on compiled code, and on random graphs."""

import json
import random
from pathlib import Path

import pytest

from support.paths import BUILD
from support.process import run, warpguard
from support.sass import INSN
from support.synthetic import LINK, POINTER, Cubin, insn, move, transfer
from support.toolkit import nvcc

ALWAYS, NOT = 7, 8


def facts(path, wanted):
    """For each function and offset, the words of one kind of fact."""
    lines = map(
        str.split, run(BUILD / "tests" / "flow" / "describe_flow", path).stdout.splitlines()
    )
    return {(name, int(at)): rest for kind, name, at, *rest in lines if kind == wanted}


def copy(to, source, condition=ALWAYS):
    return insn(0x202, to << 16 | source << 32, 0xF00, condition)


def store(source):
    """To the stack, with no scoreboard."""
    return insn(0x387, 1 << 24 | source << 32, 0x100800)


def with_read_scoreboard(instruction):
    return (int.from_bytes(instruction, "little") & ~(7 << 113)).to_bytes(INSN, "little")


@pytest.mark.parametrize(("arch", "base"), [("sm_80", 0x160), ("sm_90", 0x210), ("sm_120", 0x380)])
def test_an_address_names_its_parameter(arch, base):
    path = nvcc("origins.cubin", "-cubin", f"-arch={arch}", Path(__file__).with_name("origins.cu"))
    last = {name: origins for (name, _), origins in facts(path, "address").items()}
    first, second = f"bank:0:{base}", f"bank:0:{base + 8}"
    assert last == {
        "plain": [f"{second}+0"],
        "indexed": [f"{second}+?"],
        "walked": [f"{second}+?"],
        "either": [f"{first}+0", f"{second}+0"],
        "loaded": ["memory:1:0+?"],
        "mangled": ["computed"],
    }


def random_function(function, choose):
    """Copies and branches. Returns each instruction's reads, certain writes and successors."""
    length, steps = 60, []
    for index in range(length):
        to, source, condition = (
            choose.randrange(4, 12),
            choose.randrange(4, 12),
            choose.choice([0, ALWAYS]),
        )
        if choose.random() < 0.25:
            target = choose.randrange(length + 1)
            function.relative(0x947, target * INSN, guard=condition)
            steps.append((set(), set(), [target] + [index + 1] * (condition != ALWAYS)))
        else:
            function.code += copy(to, source, condition)
            steps.append(({source}, {to} if condition == ALWAYS else set(), [index + 1]))
    function.ret()
    return [*steps, ({LINK, LINK + 1}, set(), [])]


def test_liveness_equals_that_of_plain_iteration(tmp_path):
    cubin, choose = Cubin(), random.Random(1)
    functions = {f"g{n}": random_function(cubin.function(f"g{n}"), choose) for n in range(40)}
    found = facts(cubin.write(tmp_path / "random.cubin"), "live")
    expected = {}
    for name, steps in functions.items():
        live = [set() for _ in steps]
        for _ in steps:
            for index, (reads, kills, successors) in enumerate(steps):
                live[index] = reads | set().union(*(live[s] for s in successors)) - kills
        expected |= {(name, index * INSN): registers for index, registers in enumerate(live)}
    assert len(found) > 500
    assert {key: set(map(int, found[key])) for key in found} == {
        key: expected[key] for key in found
    }


def test_a_register_is_spare_only_if_dead_and_settled(tmp_path):
    cubin = Cubin()
    kernel, callee = cubin.kernel(), cubin.function("callee")
    kernel.code += store(6) + store(7)
    kernel.call(callee)
    kernel.code += copy(4, 8)
    kernel.exit()
    callee.code += move(7, 0) + store(9) + with_read_scoreboard(store(10)) + store(11)
    callee.ret()
    spare = facts(cubin.write(tmp_path / "spare.cubin"), "spare")["callee", 4 * INSN]
    # The caller reads R8, and nothing says when the stores of R6 and R11 have read those.
    assert set(range(30)) - set(map(int, spare)) == {1, 6, 8, 11, LINK, LINK + 1}


def return_of(cubin, folder):
    manifest = json.loads(
        warpguard("manifest", "--arch", "all", cubin.write(folder / "a.cubin")).stdout
    )
    [site, *_] = [site for site in manifest["sites"] if site["class"] == "return"]
    return site["outcome"]


def called_once(cubin):
    """Starts a kernel's only function, and gives the kernel and the continuation."""
    kernel = cubin.kernel()
    kernel.call_local(5 * INSN)
    kernel.exit()
    assert cubin.local_function(kernel) == 5 * INSN
    return kernel, 4 * INSN


@pytest.mark.parametrize(("error", "outcome"), [(0, "protected"), (INSN, "unsupported")])
def test_a_continuation_that_one_path_makes_again(error, outcome, tmp_path):
    cubin = Cubin()
    code, continuation = called_once(cubin)
    code.relative(0x947, len(code.code) + 3 * INSN, guard=0)
    code.code += copy(LINK, POINTER) + move(LINK, continuation + error)
    code.ret_local()
    assert return_of(cubin, tmp_path) == outcome


SET_P0 = insn(0x20C, 0, 0x3F02070)


@pytest.mark.parametrize(
    ("condition", "between", "outcome"),
    [
        (NOT, b"", "protected"),
        (0, b"", "unsupported"),
        (1, b"", "unsupported"),
        (NOT, SET_P0, "unsupported"),
    ],
)
def test_a_continuation_that_is_moved_under_the_returns_own_predicate(
    condition, between, outcome, tmp_path
):
    cubin = Cubin()
    code, _ = called_once(cubin)
    code.code += move(8, 1) + copy(8, LINK, condition) + copy(9, LINK + 1, condition) + between
    code.relative(0x950, register=8, guard=NOT)
    code.ret_local()
    assert return_of(cubin, tmp_path) == outcome


def test_a_continuation_in_a_function_of_very_many_blocks(tmp_path):
    cubin = Cubin()
    code, _ = called_once(cubin)
    code.code += copy(8, LINK) + transfer(0x947, guard=0) * 30_000 + copy(LINK, 8)
    code.ret_local()
    assert return_of(cubin, tmp_path) == "protected"


@pytest.mark.parametrize(("grows", "outcome"), [(True, "protected"), (False, "unsupported")])
def test_setmaxnreg_counts_without_its_record(grows, outcome, tmp_path):
    cubin = Cubin()
    code, _ = called_once(cubin)
    code.code += insn(0x9C8, 232 << 32, 0x08000600) * grows + copy(200, LINK) + copy(201, LINK + 1)
    code.relative(0x950, register=200)
    assert return_of(cubin, tmp_path) == outcome
