"""Times real workloads natively and under WarpGuard. It needs nvcc, and a GPU with 70 GB of memory.

    python3 bench/workloads.py [--bounds MODE]... [--quick] [--only WORKLOAD]... [--cache FOLDER]

Groups of processes stay alive together: native, one for each mode of bounds, and a native control
with the allocator that bounds give PyTorch. They take turns at short bursts, in a shuffled order,
so that all of them see the same machine. Several in each group even out the luck of one process,
such as where its memory lies.
"""

import argparse
import functools
import os
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from commands import BUILD, output, problems
from ratios import Ratio, mean_ratio
from workers import EXACT_TENSORS, Crew, Worker, WorkerError, side_by_side

SCRIPT = Path(__file__).resolve().with_name("torch_workloads.py")
NATIVE, CONTROL, SANITIZER = "native", "control", "compute-sanitizer"
MIN_ROUNDS = 3
SLICE_SECONDS = 0.2
FILLERS, SANITIZERS = 4, 3
PROFILE_ROWS, PROFILE_SHARE = 25, 0.005
Groups = dict[str, list[Worker]]


class Rounds:
    """One workload's bursts. In a round, every worker runs one."""

    def __init__(self, name: str, groups: Groups) -> None:
        self.name, self.groups = name, groups
        self.seconds: list[dict[str, float]] = []  # by round and group
        self.bursts: dict[str, list[Any]] = defaultdict(list)
        while len(self.seconds) < MIN_ROUNDS:
            self.take_turns()

    def take_turns(self) -> None:
        workers = sum(self.groups.values(), [])
        end = time.perf_counter() + SLICE_SECONDS
        while time.perf_counter() < end:
            random.shuffle(workers)
            bursts = {worker: worker.ask("burst", self.name, seconds=20) for worker in workers}
            self.seconds.append({})
            for label, group in self.groups.items():
                times = (bursts[worker]["seconds"] for worker in group)
                self.seconds[-1][label] = statistics.geometric_mean(times)
                self.bursts[label] += [bursts[worker] for worker in group]

    def native_seconds(self) -> float:
        return statistics.median(times[NATIVE] for times in self.seconds)

    def ratio(self, label: str) -> Ratio:
        return mean_ratio([times[label] / times[NATIVE] for times in self.seconds])

    def noise(self) -> float:
        return max(self.ratio(label).error for label in self.groups)

    def checked_share(self, label: str) -> float | None:
        """Of the timed launches, how many carried the private parameter. A replay has none."""
        bursts = self.bursts[label]
        launches = sum(burst["launches"] for burst in bursts)
        return sum(burst["patched"] for burst in bursts) / launches if launches else None


def measure(groups: dict[str, Groups], seconds: float) -> list[Rounds]:
    """The time that is left goes to whichever workload is the noisiest. Every burst counts."""
    end = time.perf_counter() + seconds
    workloads = []
    try:
        for name, able in groups.items():
            workloads.append(Rounds(name, able))
        while time.perf_counter() < end:
            max(workloads, key=Rounds.noise).take_turns()
    except WorkerError as error:
        print(f"FAILED while timing: {error}")
    return workloads


def print_table(workloads: list[Rounds], modes: list[str], sanitized: dict[str, float]) -> None:
    labels = [*modes, CONTROL]
    columns = ["Native, ms", *(f"`{mode}`" for mode in modes), "Control", SANITIZER]
    print(f"| Workload | {' | '.join(columns)} | Launches with checks |")
    print(f"|---|{'--:|' * (len(columns) + 1)}")
    ratios: dict[str, list[float]] = defaultdict(list)
    for rounds in workloads:
        cells = [rounds.name, f"{1000 * rounds.native_seconds():.2f}"]
        for label in labels:
            cells.append(str(rounds.ratio(label)) if label in rounds.groups else "FAILED")
            ratios[label] += [rounds.ratio(label).mean] if label in rounds.groups else []
        if rounds.name in sanitized:
            ratios[SANITIZER].append(sanitized[rounds.name] / rounds.native_seconds())
        cells.append(f"{ratios[SANITIZER][-1]:.1f}" if rounds.name in sanitized else "")
        share = rounds.checked_share(modes[0])
        print(f"| {' | '.join(cells)} | {'' if share is None else f'{share:.0%}'} |")
    for label, found in ratios.items():
        if found:
            means = f"geometric mean {statistics.geometric_mean(found):.3f}"
            means += f", arithmetic mean {statistics.mean(found):.3f}"
            print(f"{label}: {means}, largest {max(found):.3f}, of {len(found)} workloads")


def print_profile(workloads: list[Rounds], mode: str) -> None:
    """Each kernel's time on the GPU, if it is a real part of its workload."""
    rows = []
    for rounds in workloads:
        if mode in rounds.groups:
            before, after = (
                rounds.groups[g][0].ask("profile", rounds.name) for g in (CONTROL, mode)
            )
            for kernel in before.keys() & after.keys():
                added = (after[kernel] - before[kernel]) / sum(before.values())
                if added > PROFILE_SHARE:
                    ratio = after[kernel] / before[kernel]
                    rows.append((ratio, added, before[kernel], rounds.name, kernel))
    print(f"\n{mode}: ratio, share added to the workload's kernels, native µs in a step")
    for ratio, added, before, name, kernel in sorted(rows, key=lambda row: -row[1])[:PROFILE_ROWS]:
        print(f"{ratio:5.2f} {added:+6.1%} {before:8.1f}  {name}: {kernel[:200]}", flush=True)


def print_memory(groups: Groups, modes: list[str]) -> None:
    """What the driver says that each process holds, less what lies idle in PyTorch's pool."""
    query = "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"
    held = dict(line.split(", ") for line in output("nvidia-smi", *query).splitlines())

    def mebibytes(worker: Worker) -> float:
        pid, idle_bytes = worker.ask("pool")
        return float(held[str(pid)]) - float(idle_bytes) / 2**20

    native = statistics.mean(map(mebibytes, groups[CONTROL]))
    for mode in modes:
        grown = max(map(mebibytes, groups[mode])) - native
        print(f"{mode}: GPU memory grows by {grown:.0f} MiB, from {native:,.0f}", flush=True)


class Bench:
    def __init__(self, arguments: argparse.Namespace, work: Path) -> None:
        self.arguments, self.work = arguments, work
        self.modes: list[str] = arguments.bounds
        self.everyone: list[Worker] = []
        self.kernels = work / "naive_kernels.so"
        self.started = time.monotonic()

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.started:3.0f} s] {text}", flush=True)

    def start(self, label: str) -> Worker:
        launcher: list[object] = []
        if label == SANITIZER:
            launcher = [SANITIZER, "--log-file", self.work / "sanitizer-%p"]
        if label in self.modes:
            launcher = [self.arguments.build / "tools" / "warpguard", "run", "-q", "--mode", "auto"]
            launcher += ["--cache", self.arguments.cache or self.work / "cache", "--bounds", label]
            launcher += ["--on-gap", "record", "--log", self.work / f"{label}.jsonl", "--"]
        is_exact = label in ("writes", "all") or (label == CONTROL and self.modes != ["off"])
        env = {"NAIVE_KERNELS": str(self.kernels)} | (EXACT_TENSORS if is_exact else {})
        self.everyone.append(worker := Worker(SCRIPT, *launcher, env=env))
        return worker

    def fill_cache(self, mode: str, fillers: Crew, names: list[str]) -> list[str]:
        """Runs each workload once, and returns those that work."""
        seconds = self.arguments.patience
        done = fillers.share([("warm", n, 1) for n in names], time.monotonic() + seconds, seconds)
        fillers.kill()
        for (_, name, _), words in fillers.deaths.items():
            print(f"FAILED with {mode}: {name}: {words}")
        self.say(f"{len(done)} of {len(names)} workloads ran with {mode}")
        return [name for name in names if ("warm", name, 1) in done]

    def sanitize(self, workers: list[Worker], names: list[str]) -> dict[str, float]:
        """One step each, after one that loads its modules. Only one worker is timed at once."""
        shares = [(worker, names[i :: len(workers)]) for i, worker in enumerate(workers)]
        seconds = {}
        for worker, share in shares:
            try:
                for name in share:
                    seconds[name] = worker.ask("burst", name, seconds=20)["seconds"]
            except WorkerError as error:
                print(f"{SANITIZER} gave no time for {name}: {error}")
        return seconds

    def run(self) -> bool:
        arguments = self.arguments
        fillers = {m: Crew(FILLERS, functools.partial(self.start, m)) for m in self.modes}
        sanitizers = [self.start(SANITIZER) for _ in range(0 if arguments.quick else SANITIZERS)]
        groups: Groups = defaultdict(list)
        # Started in turn, so that no group gets all the memory that is handed out first.
        for label in [NATIVE, *self.modes, CONTROL] * arguments.workers:
            groups[label].append(self.start(label))
        options = "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o", self.kernels
        output("nvcc", *options, SCRIPT.with_name("naive_kernels.cu"))
        names = [n for n in groups[NATIVE][0].ask("names") if n.startswith(tuple(arguments.only))]
        working = {NATIVE: names, CONTROL: names}

        def warm(worker: Worker, names: list[str], steps: int) -> None:
            for name in names:
                worker.ask("warm", name, steps, seconds=arguments.patience)

        def prepare(label: str) -> None:
            if label in fillers:
                working[label] = self.fill_cache(label, fillers[label], names)
            try:
                side_by_side(lambda worker: warm(worker, working[label], 2), groups[label])
            except WorkerError as error:
                print(f"FAILED with {label}: {error}")
                working[label] = []

        def prepare_sanitizer(number: int) -> None:
            try:
                warm(sanitizers[number], names[number::SANITIZERS], 1)
            except WorkerError as error:
                print(f"{SANITIZER} failed: {error}")

        steps = [functools.partial(prepare, label) for label in groups]
        steps += [functools.partial(prepare_sanitizer, n) for n in range(len(sanitizers))]
        side_by_side(lambda step: step(), steps)
        self.say("all are warm")
        if not all(working[label] for label in (NATIVE, CONTROL)) or not any(
            map(working.get, self.modes)
        ):
            return False
        for worker in (worker for label in groups if working[label] for worker in groups[label]):
            worker.ask("pin", max(os.sched_getaffinity(0)))
        able = {name: {g: groups[g] for g in groups if name in working[g]} for name in names}
        workloads = measure(able, arguments.seconds)
        print_table(workloads, self.modes, self.sanitize(sanitizers, names))
        whole = [mode for mode in self.modes if working[mode] == names]
        print_memory(groups, whole)
        for mode in self.modes if arguments.quick else []:
            print_profile(workloads, mode)
        self.say("done")
        for mode in whole:
            if not statistics.median_low(each.checked_share(mode) or 0 for each in workloads):
                sys.exit(
                    f"most workloads ran no patched code with {mode}, so this measured nothing"
                )
        return whole == self.modes and len(workloads) == len(names)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    modes = "off", "writes", "all"
    parser.add_argument("--bounds", action="append", choices=modes, help="default: writes and all")
    parser.add_argument("--quick", action="store_true", help="rough times, and the slowest kernels")
    parser.add_argument("--only", action="append", help="a workload, by the start of its name")
    parser.add_argument("--workers", type=int, help="processes in each group; default: 2")
    parser.add_argument("--seconds", type=float, help="for timing all workloads; default: 25")
    parser.add_argument("--patience", type=float, default=300, help="seconds for filling the cache")
    parser.add_argument("--cache", type=Path, help="default: a new one")
    parser.add_argument("--build", type=Path, default=BUILD)
    arguments = parser.parse_args()
    arguments.bounds = arguments.bounds or ["writes", "all"]
    arguments.only = arguments.only or [""]
    arguments.workers = arguments.workers or (1 if arguments.quick else 2)
    arguments.seconds = arguments.seconds or (5 if arguments.quick else 25)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(arguments, Path(work))
        try:
            is_whole = bench.run()
        finally:
            side_by_side(Worker.kill, bench.everyone)
            found = [f"{m}: {p}" for m in bench.modes for p in problems(Path(work, f"{m}.jsonl"))]
            print(f"{len(found)} findings", *found, sep="\n")
    return 0 if is_whole and not found else 1


if __name__ == "__main__":
    sys.exit(main())
