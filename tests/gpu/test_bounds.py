"""Bad accesses are found and stopped, and their correct twins give the same bits as natively."""

import importlib.util
import json
import re
import sys

import pytest

from support.bounded import (
    BUILDS,
    MODES,
    SOURCES,
    Bounded,
    case_names,
    cases_program,
    describe,
    run_cases,
)
from support.process import run, warpguard
from support.runs import WORKLOADS, build
from support.toolkit import tool

pytestmark = pytest.mark.gpu

REASONS = {
    "global": "out-of-bounds",
    "shared": "shared-out-of-bounds",
    "local": "local-out-of-bounds",
}
SUPPRESS = ["--suppress-writes"]
# Cases that may have a compare-and-swap, or whose access needs every lane.
SWAPS = re.compile("atomic_compare|(atomic|reduce).* (shared|generic)|a matrix")
TRAPPED = "cudaErrorLaunchFailure"


def assert_none(faults, total):
    listing = "\n".join(f"{name}: {fault}" for name, fault in faults.items())
    if faults:
        pytest.fail(f"{len(faults)} of {total} cases:\n{listing}", pytrace=False)


def run_in_diagnostic_mode(folder, bounds, program, variant, names, flags=SUPPRESS):
    """Each case's report, with its kernel's violations. A gap is a fault, but stops no case."""
    added = warpguard("add", "--bounds", bounds, program, status=None)
    runs = []

    def start(left):
        runs.append(Bounded(folder, bounds, "diagnostic", program, variant, *left, flags=flags))
        assert not runs[-1].events("miss"), added.stdout + added.stderr
        return runs[-1].result

    reports = run_cases(names, start)
    violations = [event for each in runs for event in each.violations]
    for report in reports.values():
        report["found"] = [v for v in violations if v["kernel_symbol"] == report.get("kernel")]
    others = {describe(event) for each in runs for event in each.events("finding", "refusal")}
    return reports, dict.fromkeys(others, "not a violation")


def expected_fields(name, case):
    fields = {"access": case["access"], "reason": REASONS[case["space"]]}
    if "object_size" in case:
        offset, size = case["offset"], case["object_size"]
        fields |= {"size": size, "distance": -offset if offset < 0 else max(offset - size, 0)}
    if " by one thread" in name:
        fields |= {"block": 2, "thread": 37}
    if not name.startswith("an asynchronous"):
        fields["access_bytes"] = case["size"]
    return fields


def fault_of_bug(name, case, bounds):
    if "access" not in case:
        return case["status"]
    seen = "; ".join(map(describe, case["found"]))
    if bounds == "writes" and case["access"] == "read":
        return seen and f"a load is not checked, but gave {seen}"
    expected = expected_fields(name, case)
    if not case["found"]:
        return f"missed in {case['kernel']}, {case['status']}, {case['damage']} bytes of damage"
    if not any(expected.items() <= found.items() for found in case["found"]):
        return (
            f"not {expected} but {[{k: v.get(k) for k in expected} for v in case['found']]}: {seen}"
        )
    if case["damage"] or case["status"] != "cudaSuccess":
        return f"{case['status']} and {case['damage']} bytes of damage after {seen}"
    return None


def natively(program, variant, names):
    return run_cases(names, lambda left: run(program, variant, *left, status=None))


each_build = pytest.mark.parametrize("kind", BUILDS)
each_mode = pytest.mark.parametrize("bounds", MODES)


@each_build
@each_mode
def test_each_bug_is_found_and_its_store_suppressed(kind, bounds, tmp_path, record_property):
    program = cases_program(kind)
    # Diagnostic mode lets a load go on, and these would fault.
    wild = re.compile("load.* local")
    names = [name for name in case_names(program, "bugs") if not wild.match(name)]
    if kind == "debug":
        # Its pointer is spilled to a frame whose address escapes, so the load is only confined.
        names.remove("read by one thread, with 32 registers and a loaded pointer")
        # So are these, whose pointers lie in an array on the stack.
        names = [name for name in names if "global in company" not in name]
    # A loop would wait for ever for a compare-and-swap that is left out, so suppressing one traps.
    # These go on instead, and land harmlessly in padding.
    swaps = [name for name in names if SWAPS.match(name)]
    stores = [name for name in names if name not in swaps]
    reports, faults = run_in_diagnostic_mode(tmp_path, bounds, program, "bugs", stores)
    reports |= run_in_diagnostic_mode(tmp_path, bounds, program, "bugs", swaps, flags=())[0]
    for name, case in reports.items():
        if fault := fault_of_bug(name, case, bounds):
            faults[name] = fault
    assert_none(faults, len(names))
    record_property("row", f"{sum(bool(case['found']) for case in reports.values())} bugs found")


@each_build
@each_mode
def test_twins_raise_nothing(kind, bounds, tmp_path, record_property):
    program = cases_program(kind)
    names = case_names(program, "twins")
    native = natively(program, "twins", names)
    reports, faults = run_in_diagnostic_mode(tmp_path, bounds, program, "twins", names)
    for name, case in reports.items():
        assert (native[name]["status"], native[name]["damage"]) == ("cudaSuccess", 0), name
        if case["found"] or case["status"] != "cudaSuccess":
            faults[name] = [case.get("kernel"), case["status"], *map(describe, case["found"])]
        elif case["hash"] != native[name]["hash"]:
            faults[name] = f"other results from {case['kernel']}"
    assert_none(faults, len(names))
    Bounded(tmp_path, bounds, "strict", program, "twins", *names).assert_quiet()
    record_property("row", f"{len(names)} results identical")


def test_natively_the_aimed_stores_land_in_a_live_neighbour():
    program = cases_program("whole")
    names = [name for name in case_names(program, "bugs") if name.startswith("write ")]
    aimed = {n: case for n, case in natively(program, "bugs", names).items() if "aimed" in case}
    assert len(aimed) > 30
    assert [name for name, case in aimed.items() if not case["damage"]] == []


@pytest.mark.parametrize(
    ("bounds", "names"),
    [
        ("writes", ["store_1 past global", "store_1 past shared", "local, just past the stack"]),
        ("writes", ["write through a loaded pointer", "atomic_add past generic shared"]),
        ("writes", ["write by one thread, with 255 full registers"]),
        ("all", ["load_4 past local", "load_4 past generic local", "read through a structure"]),
    ],
)
def test_strict_mode_traps(bounds, names, tmp_path):
    program = cases_program("whole")
    for name in names:
        flags = "--on-gap", "record"
        stopped = Bounded(tmp_path, bounds, "auto", program, "bugs", name, flags=flags, status=1)
        case = json.loads(stopped.result.stdout)
        assert case["status"] == TRAPPED, name
        (found,) = stopped.violations
        assert expected_fields(name, case).items() | {("action", "trapped")} <= found.items()


def test_a_compare_and_swap_that_cannot_be_suppressed_traps(tmp_path):
    names = ["atomic_compare_4 past global"]
    reports, _ = run_in_diagnostic_mode(tmp_path, "writes", cases_program("whole"), "bugs", names)
    (case,) = reports.values()
    assert (case["status"], [found["action"] for found in case["found"]]) == (TRAPPED, ["trapped"])


def test_a_finding_names_the_line_and_the_argument(tmp_path):
    name = "write through a 64-bit offset"
    flags = "--on-gap", "record"
    stopped = Bounded(tmp_path, "writes", "auto", cases_program("whole"), "bugs", name, flags=flags)
    (found,) = stopped.violations
    source, number = found["line"].rsplit(":", 1)
    lines = (SOURCES / source.rpartition("/")[2]).read_text().splitlines()
    assert "*address = 7" in lines[int(number) - 1]
    assert found["argument"] == 2
    assert "cases+0x" in found["allocated_at"]
    assert found["message"] in stopped.result.stderr


def memory_bugs():
    stubs = tool("nvcc").resolve().parents[1] / "lib64" / "stubs"
    return build("memory_bugs", WORKLOADS / "memory_bugs.cu", "-g", f"-L{stubs}", "-lcuda")


@pytest.mark.parametrize(
    ("name", "bounds"),
    [
        ("aimed-overflow", "writes"),
        ("managed-overflow", "writes"),
        ("far-overflow", "writes"),
        ("far-underflow", "writes"),
        ("shared-overflow", "writes"),
        ("local-overflow", "writes"),
        ("read-overflow", "all"),
        ("far-read-overflow", "all"),
        ("copied-pointer-read", "all"),
    ],
)
def test_what_the_allocation_guard_misses(name, bounds, tmp_path, record_property):
    stopped = Bounded(tmp_path, bounds, "auto", memory_bugs(), name, 1000, status=1)
    (found,) = stopped.violations
    assert (found["action"], found["access"] == "read") == ("trapped", bounds == "all")
    record_property("verdict", found["reason"])


@each_mode
def test_the_guard_suites_twins_raise_nothing(bounds, tmp_path):
    Bounded(tmp_path, bounds, "auto", memory_bugs(), "twins", 1000).assert_quiet()


ORIGINAL, MARKER, NOP = 0x1BADC0DE, 0x600D, 0x7918
SUPPRESSING_MODES = {"mode-word": 0x544E4F43, "bounds-mode-word": 0x50505553}


@pytest.mark.parametrize(
    "name",
    [
        *("code", "code-by-pointer", "check"),
        *("constant-bank", "constant-bank-as-argument", *SUPPRESSING_MODES),
    ],
)
def test_a_store_cannot_reach_what_the_checks_depend_on(name, tmp_path, record_property):
    program = build("hijacks", SOURCES / "hijacks.cu", "-rdc=true")

    def outcome(bounds, mode, variant, **options):
        each = Bounded(tmp_path, bounds, mode, program, name, variant, **options)
        return each, json.loads(each.result.stdout)

    # Without bounds it lands, in spite of the checks on jumps.
    _, landed = outcome("off", "auto", "attack", status=0)
    assert landed["after"] == (NOP if name == "check" else MARKER)

    stopped, seen = outcome("writes", "auto", "attack", status=1)
    assert (seen["found"], seen["after"], seen["status"]) == (1, 0, TRAPPED)
    (found,) = stopped.violations
    assert (found["action"], found["access"]) == ("trapped", "write")

    suppressed, seen = outcome("writes", "diagnostic", "attack", flags=SUPPRESS)
    assert [each["action"] for each in suppressed.violations] == ["suppressed"]
    assert seen["after"] == SUPPRESSING_MODES.get(name, seen["before"] or ORIGINAL)

    outcome("writes", "strict", "benign")[0].assert_quiet()
    record_property("row", f"lands without bounds; {found['reason']} with them; twin: quiet")


@pytest.mark.parametrize("variant", ["native", "unmasked", "masked"])
def test_a_tensor_has_bounds_of_its_own(variant, tmp_path):
    if not importlib.util.find_spec("triton"):
        pytest.skip("triton is not installed")
    source = WORKLOADS / "triton_tail.py"
    command = sys.executable, source, variant
    if variant == "native":
        assert run(*command).stdout == "1280 768\n"
    elif variant == "masked":
        twin = Bounded(tmp_path, "writes", "auto", *command)
        twin.assert_quiet()
        assert twin.result.stdout == "1280 0\n"
    else:
        stopped = Bounded(tmp_path, "writes", "auto", *command)
        found = stopped.violations[0]
        assert (found["kernel"], found["size"], found["argument"]) == ("set_ones", 5120, 1)
        line = int(found["line"].rpartition(":")[2])
        assert "the tail's line" in source.read_text().splitlines()[line - 1]
        assert (found["action"], stopped.result.stdout) == ("trapped", "")
