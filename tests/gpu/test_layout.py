"""The layout trial: every function moves, with idle code before each memory instruction.

The old slots of a moved function trap, so whatever ran in these modules ran in the copies.
"""

import importlib.util
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gpu import test_correct_programs as programs
from gpu import test_dropin_frameworks as frameworks
from gpu import test_hijacks as hijacks

from support.kernels import BUILDS, events, program
from support.process import run, warpguard
from support.toolkit import gpu_arch, nvcc
from support.trial import start_trial

pytestmark = pytest.mark.gpu

HIJACKS = ["other_call_site", "deep_frame", "replayed_record", "pointer", "branch"]


def count_moved(loads, **options):
    """How many functions the loaded modules hold, given that none of them stayed."""
    moved = 0
    for digest in {load["digest"] for load in loads}:
        moves = json.loads(warpguard("manifest", digest, **options).stdout).get("moves", [])
        assert not {move["function"]: move["reason"] for move in moves if "reason" in move}
        moved += len(moves)
    assert moved > 0
    return moved


@pytest.mark.parametrize("name", frameworks.WORKLOADS)
def test_workload(name, tmp_path, monkeypatch, record_property):
    workload = frameworks.WORKLOADS[name]
    if not importlib.util.find_spec(workload.package):
        pytest.skip(f"{workload.package} is not installed")
    monkeypatch.setattr(frameworks, "WARPGUARD", start_trial(monkeypatch, tmp_path))
    with ThreadPoolExecutor() as pool:
        native = pool.submit(frameworks.run_workload, name, tmp_path)
        trial = frameworks.run_workload(name, tmp_path, "auto")
    assert trial.report["results"] == native.result().report["results"]
    assert {event["event"] for event in trial.events} == {"load", "exit"}
    loads = [event for event in trial.events if event["event"] == "load"]
    assert {load["outcome"] for load in loads} <= {"protected", "no-surface"}
    moved = count_moved(loads, env={"WARPGUARD_CACHE": tmp_path / "guarded" / "WARPGUARD_CACHE"})
    launches = frameworks.total(trial, "launches")
    assert launches > 0
    record_property("row", f"results identical; {launches} launches; all {moved} functions moved")


@pytest.mark.parametrize(
    ("name", "build", "insertion"),
    [
        *[("features", build, "nop") for build in BUILDS],
        *[("features", "whole", insertion) for insertion in ("nothing", "read", "detour")],
        *[("limits", build, "nop") for build in ("whole", "rdc")],
        ("nested", "rdc", "nop"),
    ],
)
def test_program(name, build, insertion, tmp_path, monkeypatch, record_property):
    start_trial(monkeypatch, tmp_path, insertion)
    path = program(name, build)
    warpguard("add", path)
    native, counts = programs.compare(path, tmp_path / "log")
    assert counts["patched_launches"] > 0
    assert not events(tmp_path / "log", "violation")
    moved = count_moved(events(tmp_path / "log", "load"))
    record_property(
        "row",
        f"{native.count('hash=')} results identical; {counts['launches']} launches; "
        f"all {moved} functions moved",
    )


@pytest.mark.parametrize("build", ["whole", "rdc"])
@pytest.mark.parametrize("case", HIJACKS)
def test_hijack(case, build, tmp_path, monkeypatch, record_property):
    start_trial(monkeypatch, tmp_path)
    [attack] = [attack for attack in hijacks.ATTACKS if attack[1] == case]
    hijacks.test_attack(build, *attack, tmp_path, record_property)
    count_moved(events(tmp_path / "strict.log", "load"))


def test_a_fault_in_moved_code_has_its_source_line(tmp_path, monkeypatch, record_property):
    """Its offset also shows that the driver runs the copy, in a module that has no check."""
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("no compute-sanitizer")
    source = Path(__file__).with_name("workloads") / "stray_store.cu"
    line = 1 + source.read_text().partition("// the bug")[0].count("\n")
    path = nvcc("stray_store", f"-arch={gpu_arch()}", "-lineinfo", source)
    start_trial(monkeypatch, tmp_path)
    warpguard("add", path)

    place = re.compile(rf"at stray\(.*\)\+(0x\w+) in \S*stray_store.cu:{line}\b")
    native = run(sanitizer, path, status=None).stdout
    trial = warpguard("run", "--", sanitizer, path, status=None).stdout
    assert place.search(native) and place.search(trial), native + trial
    old, new = (int(place.search(report)[1], 16) for report in (native, trial))
    assert new > old + 128
    record_property("row", f"line {line} natively at {old:#x}, and moved at {new:#x}")
