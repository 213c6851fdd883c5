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
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from commands import SCOUTED, WARPGUARD, Adder, events, explain_gaps, problems, scout
from workers import Crew, Request, Worker, side_by_side

SCRIPT = Path(__file__).resolve().with_name("op_db_worker.py")
# If time runs out, these have been done first.
FIRST_DTYPES = ["float32", "bfloat16", "int64", "complex64", "float16", "uint8", "bool", "float64"]
PATIENCE_SECONDS = 60
STRETCH = 128
SECOND_ROUND_SHARE = 0.25  # of the first's time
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
        self.scouts = self.crew(self.size, *scout(work))
        self.checked: dict[str, Crew] = {}
        self.told: set[str] = set()

    def log(self, mode: str) -> Path:
        return self.work / f"{mode}.jsonl"

    def launcher(self, mode: str) -> list[object]:
        options = "--mode", "diagnostic", "--bounds", mode, "--cache", self.cache
        return [WARPGUARD, "run", "-q", *options, "--log", self.log(mode), "--"]

    def crew(self, size: int, *launcher: object) -> Crew:
        env = {"PYTORCH_KERNEL_CACHE_PATH": str(self.work)}
        return Crew(size, lambda: Worker(SCRIPT, *launcher, env=env))

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.started:3.0f} s] {text}", flush=True)

    def when_ready(self, crews: Iterable[Crew]) -> Any:
        """The operators and types, once every worker has imported them."""
        workers = [worker for crew in crews for worker in crew.workers]
        answers = side_by_side(lambda worker: worker.ask("tasks"), workers)
        self.say(f"{len(workers)} workers are ready")
        return answers[0]

    def tasks(self) -> list[Request]:
        ops, dtypes = self.arguments.op, self.arguments.dtype
        tasks = [
            ("run", op, dtype, False)
            for op, dtype in self.when_ready([self.native, self.scouts])
            if (not ops or op in ops) and (not dtypes or dtype in dtypes)
        ]
        return sorted(tasks, key=rank)

    def add(self) -> None:
        """The workers that will use the modules start meanwhile."""
        modes = self.arguments.bounds
        for mode in set(modes) - set(self.checked):
            size = max(1, self.arguments.jobs // len(modes))
            self.checked[mode] = self.crew(size, *self.launcher(mode))
        with Adder(self.work, self.cache, modes):
            pass
        self.say("their modules were added")
        self.when_ready(self.checked.values())

    def round(self, tasks: list[Request], seconds: float) -> list[Digests]:
        """Both native runs' digests, and then each mode's."""

        def run(jobs: list[tuple[Crew, list[Request]]], seconds: float) -> list[Digests]:
            until = time.monotonic() + seconds
            return side_by_side(lambda job: job[0].share(job[1], until, PATIENCE_SECONDS), jobs)

        # From opposite ends of each stretch, so that each finds kernels that the other compiled.
        backwards = [
            task for at in range(0, len(tasks), STRETCH) for task in tasks[at : at + STRETCH][::-1]
        ]
        natives = run([(self.native, tasks), (self.scouts, backwards)], seconds)
        done = [task for task in tasks if all(task in digests for digests in natives)]
        self.say(f"{len(natives[0])} and {len(natives[1])} of {len(tasks)} tasks ran unpatched")
        self.tell("unpatched", (self.scouts.deaths | self.native.deaths).items())
        self.add()
        modes = self.arguments.bounds
        checked = run([(self.checked[mode], done) for mode in modes], 2 * seconds)
        for mode, digests in zip(modes, checked, strict=True):
            same = sum(digests[task] == natives[0][task] for task in digests)
            self.say(f"{len(digests)} ran with {mode}, and {same} gave the same bits")
            self.tell(mode, self.checked[mode].deaths.items(), problems(self.log(mode)))
        return natives + checked

    def tell(
        self, mode: str, deaths: Iterable[tuple[Request, str]], found: Iterable[str] = ()
    ) -> None:
        """Prints what is new at once, in case the run is cut short."""
        lost = (f"LOST a worker in {names([task])}: {words}" for task, words in deaths)
        for line in (f"{mode}: {text}" for text in (*found, *lost)):
            if line not in self.told:
                self.told.add(line)
                print(line, flush=True)

    def keep_modules(self, mode: str) -> None:
        wanted = {
            event.get("digest") for event in events(self.log(mode), "violation", "finding", "miss")
        }
        self.arguments.keep.mkdir(parents=True, exist_ok=True)
        for miss in events(self.work / SCOUTED, "miss"):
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
        print(f"{len(found_problems)} findings, {len(deaths)} workers lost")
        explain_gaps(self.log(mode), self.cache, mode)
        if self.arguments.keep:
            self.keep_modules(mode)
        wrong = found_problems or deaths or verdicts.keys() & {"DIFFERENT", "NOT SETTLED in time"}
        return bool(loads) and not wrong and len(checked) == len(tasks) - len(self.native.deaths)

    def run(self) -> bool:
        tasks = self.tasks()
        first = self.round(tasks, self.arguments.seconds)
        unequal = {task for run in first[2:] for task in run if run[task] != first[0][task]}
        again = [(*task[:-1], True) for task in tasks if task in unequal]
        second = self.round(again, SECOND_ROUND_SHARE * self.arguments.seconds)
        modes = range(len(self.arguments.bounds))
        return all([self.report(number, tasks, first, second) for number in modes])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--bounds", action="append", choices=["writes", "all"], help="default: both"
    )
    parser.add_argument("--dtype", action="append", help="such as float32; default: all")
    parser.add_argument("--op", action="append", help="such as linalg.qr; default: all")
    parser.add_argument(
        "--seconds", type=float, default=1800, help="for the native runs; later tasks are left out"
    )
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
