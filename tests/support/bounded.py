"""Runs with bounds on a real GPU, and the cases of tests/gpu/bounds."""

import json

from shim.scenario import read_lines

from support.paths import ROOT
from support.process import run, warpguard
from support.runs import build

SOURCES = ROOT / "tests" / "gpu" / "bounds"
MODES = "writes", "all"
BUILDS = {"whole": ["-lineinfo"], "rdc": ["-rdc=true"], "debug": ["-G"]}
SECONDS = 120
MAX_RESTARTS = 8


class Bounded:
    """A command's run with bounds, and its log."""

    def __init__(self, folder, bounds, mode, *command, flags=(), **options):
        log = folder / f"{bounds}-{mode}.jsonl"
        log.unlink(missing_ok=True)
        flags = "--bounds", bounds, "--mode", mode, "--log", log, *flags
        options = {"status": None, "timeout": SECONDS} | options
        self.result = warpguard("run", *flags, "--", *command, **options)
        self.log = read_lines(log)
        self.violations = self.events("violation")

    def events(self, *names):
        return [event for event in self.log if event["event"] in names]

    def count(self, counter):
        return sum(event[counter] for event in self.events("exit"))

    def complaints(self):
        return [describe(event) for event in self.events("violation", "refusal", "finding", "miss")]

    def assert_quiet(self):
        """Checked code ran, and raised nothing."""
        assert not self.complaints(), "\n".join(self.complaints())
        assert self.result.returncode == 0, self.result.stdout[-500:] + self.result.stderr[-2000:]
        assert self.count("patched_launches") > 0


def describe(event):
    fields = "reason", "digest", "kernel_symbol", "section", "offset", "message"
    return " ".join(str(event[field]) for field in fields if field in event)


def cases_program(kind):
    return build("cases", SOURCES / "cases.cu", *BUILDS[kind])


def case_names(program, variant):
    return run(program, variant).stdout.splitlines()


def run_cases(names, start):
    """What each case printed. `start` runs some, and is called again after one ends its process."""
    reports = {}
    for _ in range(MAX_RESTARTS):
        if not (left := [name for name in names if name not in reports]):
            break
        result = start(left)
        printed = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
        reports |= {report["case"]: report for report in printed}
        if len(printed) < len(left) and all(each["status"] == "cudaSuccess" for each in printed):
            ending = f"hung or died with {result.returncode}: {result.stderr[-300:]}"
            reports[left[len(printed)]] = {"status": ending}
    return {name: reports.get(name, {"status": "not reached"}) for name in names}
