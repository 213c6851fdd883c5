"""Runs PyTorch's own operator samples natively and under bounds, and compares their bits.

    python3 bench/op_db.py [--bounds MODE]... [--dtype NAME]... [--op NAME]... [--seconds S]

It needs a GPU, PyTorch and expecttest. A task is one operator on all its samples of one type, with
gradients for two types. Each runs natively, and then again through the shim with nothing patched,
which shows what varies by itself and which modules to add. Then it runs in diagnostic mode, so that
one pass lists every finding. A task whose bits differ runs once more with PyTorch's deterministic
algorithms, which also fill the memory that an operator does not initialise.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from commands import WARPGUARD, events, problems
from workers import EXACT_TENSORS, Crew, Request, Worker, side_by_side

SCRIPT = Path(__file__).resolve().with_name("op_db_worker.py")
# If time runs out, these have been done first.
FIRST_DTYPES = ["float32", "bfloat16", "int64", "complex64", "float16", "uint8", "bool", "float64"]
PATIENCE_SECONDS = 60
NATIVE_SHARE = 0.45  # of the time that is left
SECOND_ROUND_SECONDS = 12
KEPT_BYTES = 4 << 20
Digests = dict[Request, list[str]]


def rank(task: Request) -> tuple[int, str]:
    return [*FIRST_DTYPES, task[2]].index(task[2]), task[2]


def names(tasks: Iterable[Request]) -> str:
    dtypes = defaultdict(list)
    for _, op, dtype, _ in sorted(tasks):
        dtypes[op].append(dtype)
    return ", ".join(
        f"{op} ({found[0] if len(found) == 1 else len(found)})" for op, found in dtypes.items()
    )


def differs(first: list[str], second: list[str], checked: list[str]) -> bool:
    """Whether a sample that is the same in both native runs is not so under bounds."""
    samples = zip(first, second, checked, strict=False)
    return len(first) != len(checked) or any(a == b != c for a, b, c in samples)


class Trial:
    def __init__(self, arguments: argparse.Namespace, work: Path) -> None:
        self.arguments, self.work = arguments, work
        self.cache = arguments.cache or work / "cache"
        self.started = time.monotonic()
        self.size = max(1, arguments.jobs // 2)
        self.native = self.crew(self.size)
        self.scouts = self.crew(self.size, *self.launcher("off", work / "empty"))
        self.checked: dict[str, Crew] = {}

    def log(self, mode: str) -> Path:
        return self.work / f"{mode}.jsonl"

    def launcher(self, mode: str, cache: Path) -> list[object]:
        options = "--mode", "diagnostic", "--bounds", mode, "--cache", cache
        return [WARPGUARD, "run", "-q", *options, "--log", self.log(mode), "--"]

    def crew(self, size: int, *launcher: object) -> Crew:
        env = EXACT_TENSORS | {"PYTORCH_KERNEL_CACHE_PATH": str(self.work)}
        return Crew(size, lambda: Worker(SCRIPT, *launcher, env=env))

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.started:3.0f} s] {text}", flush=True)

    def tasks(self) -> list[Request]:
        ops, dtypes = self.arguments.op, self.arguments.dtype
        tasks = [
            ("run", op, dtype, False)
            for op, dtype in self.native.workers[0].ask("tasks")
            if (not ops or op in ops) and (not dtypes or dtype in dtypes)
        ]
        return sorted(tasks, key=rank)

    def add(self) -> None:
        """The workers that will use the modules start meanwhile."""
        modes = self.arguments.bounds
        for mode in set(modes) - set(self.checked):
            size = max(1, self.arguments.jobs // len(modes))
            self.checked[mode] = self.crew(size, *self.launcher(mode, self.cache))
        for mode in modes:
            options = "--bounds", mode, "--cache", self.cache, "--from-log", self.log("off")
            subprocess.run([WARPGUARD, "add", "-q", *options], check=False)

    def round(self, tasks: list[Request], deadline: float) -> list[Digests]:
        """Both native runs' digests, and then each mode's."""

        def run(jobs: list[tuple[Crew, list[Request]]], until: float) -> list[Digests]:
            return side_by_side(lambda job: job[0].share(job[1], until, PATIENCE_SECONDS), jobs)

        # From opposite ends of each type, so that each finds kernels that the other has compiled.
        backwards = sorted(reversed(tasks), key=rank)
        now = time.monotonic()
        until = now + NATIVE_SHARE * (deadline - now)
        natives = run([(self.native, tasks), (self.scouts, backwards)], until)
        done = [task for task in tasks if all(task in digests for digests in natives)]
        self.say(f"{len(done)} of {len(tasks)} tasks ran natively")
        if tasks and not done:
            sys.exit(
                f"nothing ran: {[*self.native.deaths.values(), *self.scouts.deaths.values()][:2]}"
            )
        self.add()
        self.say("their modules were added")
        # However long that took, the tasks get as much time as they had natively.
        deadline = max(deadline, time.monotonic() + until - now)
        checked = run([(self.checked[mode], done) for mode in self.arguments.bounds], deadline)
        self.say(f"{' and '.join(str(len(digests)) for digests in checked)} ran under bounds")
        return natives + checked

    def keep_modules(self, mode: str) -> None:
        wanted = {
            event.get("digest") for event in events(self.log(mode), "violation", "finding", "miss")
        }
        self.arguments.keep.mkdir(parents=True, exist_ok=True)
        for miss in events(self.log("off"), "miss"):
            module = self.work / miss["file"]
            if miss["digest"] in wanted and module.stat().st_size <= KEPT_BYTES:
                shutil.copy(module, self.arguments.keep)

    def report(self, number: int, tasks: list[Request], first: list[Digests], second: Any) -> bool:
        mode = self.arguments.bounds[number]
        native, checked = first[0], first[2 + number]
        same = [task for task in checked if checked[task] == native[task]]
        verdicts = defaultdict(list)
        for task in set(checked) - set(same):
            runs = [
                digests.get((*task[:-1], True)) for digests in (*second[:2], second[2 + number])
            ]
            if None in runs:
                verdicts["NOT SETTLED in time"].append(task)
            elif runs[0] == runs[2]:
                verdicts["identical with deterministic algorithms"].append(task)
            elif differs(*runs) and differs(native[task], first[1][task], checked[task]):
                verdicts["DIFFERENT"].append(task)
            else:
                verdicts["different between two native runs too"].append(task)

        samples = [digest for task in checked for digest in native[task]]
        loads = {load["digest"] for load in events(self.log(mode), "load")}
        print(
            f"\n{mode}: {len(checked):,} of {len(tasks):,} tasks, {len({t[1] for t in checked})} "
            f"operators, {len(samples):,} samples ({sum(d[0] == '!' for d in samples):,} of which "
            f"PyTorch refuses), {len(loads):,} modules\n{len(same):,} tasks identical"
        )
        for verdict, found in sorted(verdicts.items()):
            print(f"{len(found)} {verdict}: {names(found)}")
        found_problems, deaths = problems(self.log(mode)), self.checked[mode].deaths
        print(
            f"{len(found_problems)} findings, {len(deaths)} workers lost", *found_problems, sep="\n"
        )
        for task, words in deaths.items():
            print(f"LOST in {names([task])}: {words}")
        if self.arguments.keep:
            self.keep_modules(mode)
        wrong = found_problems or deaths or verdicts.keys() & {"DIFFERENT", "NOT SETTLED in time"}
        return not wrong and len(checked) == len(tasks) - len(self.native.deaths)

    def run(self) -> bool:
        deadline = self.started + self.arguments.seconds
        tasks = self.tasks()
        first = self.round(tasks, deadline - SECOND_ROUND_SECONDS)
        unequal = {task for run in first[2:] for task in run if run[task] != first[0][task]}
        again = [(*task[:-1], True) for task in tasks if task in unequal]
        second = self.round(again, max(deadline, time.monotonic() + 2 * SECOND_ROUND_SECONDS))
        for task, words in (self.scouts.deaths | self.native.deaths).items():
            print(f"lost with nothing patched, in {names([task])}: {words[-300:]}")
        modes = range(len(self.arguments.bounds))
        return all([self.report(number, tasks, first, second) for number in modes])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--bounds", action="append", choices=["writes", "all"], help="default: both"
    )
    parser.add_argument("--dtype", action="append", help="such as float32; default: all")
    parser.add_argument("--op", action="append", help="such as linalg.qr; default: all")
    parser.add_argument("--seconds", type=float, default=1800, help="roughly; leave out the rest")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--cache", type=Path, help="default: a new one")
    parser.add_argument("--keep", type=Path, help="a folder for the modules that have findings")
    arguments = parser.parse_args()
    arguments.bounds = arguments.bounds or ["writes", "all"]
    with tempfile.TemporaryDirectory() as work:
        trial = Trial(arguments, Path(work))
        try:
            return 0 if trial.run() else 1
        finally:
            side_by_side(Crew.kill, [trial.native, trial.scouts, *trial.checked.values()])


if __name__ == "__main__":
    sys.exit(main())
