"""Times real workloads natively and under WarpGuard. It needs nvcc, and a GPU with 70 GB of memory.

    python3 bench/workloads.py [--bounds MODE]... [--quick] [--only WORKLOAD]... [--cache FOLDER]

Groups of processes stay alive together: native, one for each mode of bounds, and native again as a
control. They take turns at short bursts, in a shuffled order, so that all of them see the same
machine. Several in each group even out the luck of one process, such as where its memory lies.
"""

import argparse
import functools
import itertools
import operator
import os
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from commands import BUILD, add_scouted, events, explain_gaps, output, problems, scout
from ratios import Ratio, mean_ratio
from workers import Crew, Worker, WorkerError, side_by_side

SCRIPT = Path(__file__).resolve().with_name("torch_workloads.py")
NATIVE, CONTROL, SCOUT, SANITIZER = "native", "control", "scout", "compute-sanitizer"
MIN_ROUNDS = 3
SLICE_SECONDS = 0.2
SCOUTS, SANITIZERS = 3, 4
LONG_SECONDS = 2
MAX_RESTARTS = 2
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
            workloads.append(rounds := Rounds(name, able))
            ratios = (
                f"{label} {rounds.ratio(label).mean:.3f}" for label in able if label != NATIVE
            )
            print(f"so far, {name}: {', '.join(ratios)}", flush=True)
        while time.perf_counter() < end:
            max(workloads, key=Rounds.noise).take_turns()
    except WorkerError as error:
        print(f"FAILED while timing: {error}")
    return workloads


def print_means(label: str, ratios: list[float]) -> None:
    if ratios:
        means = f"geometric mean {statistics.geometric_mean(ratios):.3f}"
        means += f", arithmetic mean {statistics.mean(ratios):.3f}"
        print(f"{label}: {means}, largest {max(ratios):.3f}, of {len(ratios)}", flush=True)


def print_table(workloads: list[Rounds], modes: list[str]) -> None:
    labels = [*modes, CONTROL]
    print(f"| Workload | Native, ms | {' | '.join(labels)} | Launches with checks |")
    print(f"|---|{'--:|' * (len(labels) + 2)}")
    for rounds in workloads:
        cells = [rounds.name, f"{1000 * rounds.native_seconds():.2f}"]
        cells += [str(rounds.ratio(g)) if g in rounds.groups else "FAILED" for g in labels]
        share = rounds.checked_share(modes[0])
        print(f"| {' | '.join(cells)} | {'' if share is None else f'{share:.0%}'} |")
    for label in labels:
        able = [rounds for rounds in workloads if label in rounds.groups]
        print_means(label, [rounds.ratio(label).mean for rounds in able])


def print_sanitizer(workloads: list[Rounds], seconds: dict[str, float]) -> None:
    ratios = {r.name: seconds[r.name] / r.native_seconds() for r in workloads if r.name in seconds}
    print(f"| Workload | {SANITIZER} |\n|---|--:|")
    print(*(f"| {name} | {ratio:.1f} |" for name, ratio in ratios.items()), sep="\n")
    print_means(SANITIZER, list(ratios.values()))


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


def print_unresolved(log: Path) -> None:
    """Pointers whose object the launch did not tell. Each of their accesses searches the table."""
    for event in events(log, "unresolved"):
        kernel = f"{event['digest'][:12]} {event['kernel_symbol'][:160]}"
        print(f"unresolved with {log.stem}: {kernel}: {event['access']} by {event['words']}")


def print_slow_loads(log: Path) -> None:
    for load in events(log, "load"):
        if (seconds := load["microseconds"] / 1e6) > LONG_SECONDS / 2:
            module = f"{load['digest'][:12]} of {Path(load.get('source', 'the heap')).name}"
            print(f"{log.stem}: {seconds:.1f} s to admit {module}, {load['bytes'] >> 20} MiB")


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
        self.warpguard = arguments.build / "tools" / "warpguard"
        self.cache = arguments.cache or work / "cache"

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.started:3.0f} s] {text}", flush=True)

    def start(self, label: str) -> Worker:
        launcher: list[object] = []
        if label == SANITIZER:
            launcher = [SANITIZER, "--log-file", self.work / "sanitizer-%p"]
        if label == SCOUT:
            launcher = scout(self.work, self.warpguard)
        if label in self.modes:
            launcher = [
                self.warpguard,
                "run",
                "-q",
                "--mode",
                self.arguments.mode,
                "--cache",
                self.cache,
            ]
            launcher += ["--bounds", label]
            launcher += ["--on-gap", "record", "--log", self.work / f"{label}.jsonl", "--"]
        env = {"NAIVE_KERNELS": str(self.kernels)}
        self.everyone.append(worker := Worker(SCRIPT, *launcher, env=env))
        return worker

    def fill_cache(self, scouts: Crew, names: list[str]) -> None:
        seconds = self.arguments.patience
        scouts.share([("warm", name, 1) for name in names], time.monotonic() + seconds, seconds)
        scouts.kill()
        self.say("the modules are known")
        add_scouted(self.work, self.cache, self.modes, self.warpguard)
        self.say("the cache is filled")

    def warm(self, label: str, group: list[Worker], names: list[str]) -> list[str]:
        """The workloads that the group can run. It starts again without one that fails."""
        for attempt in range(MAX_RESTARTS + 1):
            if attempt:
                side_by_side(Worker.kill, group)
                group[:] = [self.start(label) for _ in group]
            try:
                for name in names:
                    ask = operator.methodcaller(
                        "ask", "warm", name, 2, seconds=self.arguments.patience
                    )
                    start = time.monotonic()
                    side_by_side(ask, group)
                    if (seconds := time.monotonic() - start) > LONG_SECONDS:
                        self.say(f"{name} took {seconds:.0f} s to start with {label}")
                return names
            except WorkerError as error:
                print(f"FAILED with {label}: {name}: {error}", flush=True)
                names = [other for other in names if other != name]
        return []

    def ask_each(
        self, worker: Worker, names: list[str], method: str, *more: object
    ) -> dict[str, Any]:
        """The answers that a worker under the sanitizer gives before patience runs out."""
        end = time.monotonic() + self.arguments.patience / 2
        answers = {}
        try:
            for name in itertools.takewhile(lambda _: time.monotonic() < end, names):
                answers[name] = worker.ask(method, name, *more, seconds=self.arguments.patience / 2)
        except WorkerError as error:
            print(f"{SANITIZER} failed in {name}: {error}", flush=True)
        return answers

    def sanitize(self, shares: list[tuple[Worker, list[str]]]) -> dict[str, float]:
        """One step each, after one that loaded its modules. Only one worker is timed at once."""
        bursts = [self.ask_each(worker, share, "burst") for worker, share in shares]
        return {name: burst["seconds"] for some in bursts for name, burst in some.items()}

    def run(self) -> bool:
        arguments = self.arguments
        scouts = Crew(SCOUTS, functools.partial(self.start, SCOUT))
        sanitizers = [self.start(SANITIZER) for _ in range(0 if arguments.quick else SANITIZERS)]
        groups: Groups = defaultdict(list)
        # Started in turn, so that no group gets all the memory that is handed out first.
        for label in [NATIVE, *self.modes, CONTROL] * arguments.workers:
            groups[label].append(self.start(label))
        options = "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o", self.kernels
        output("nvcc", *options, SCRIPT.with_name("naive_kernels.cu"))
        names = [n for n in groups[NATIVE][0].ask("names") if n.startswith(tuple(arguments.only))]

        def prepare(label: str) -> list[str]:
            if label in self.modes:
                filled.result()
            return self.warm(label, groups[label], names)

        def prepare_sanitizer(number: int) -> tuple[Worker, list[str]]:
            share = names[number::SANITIZERS]
            return sanitizers[number], list(self.ask_each(sanitizers[number], share, "warm", 1))

        with ThreadPoolExecutor() as threads:
            filled = threads.submit(self.fill_cache, scouts, names)
            shares = threads.submit(side_by_side, prepare_sanitizer, range(len(sanitizers)))
            working = dict(zip(groups, side_by_side(prepare, groups), strict=True))
        self.say("all are warm")
        for mode in self.modes:
            print_slow_loads(self.work / f"{mode}.jsonl")
            explain_gaps(self.work / f"{mode}.jsonl", self.cache, mode, self.warpguard)
        if working[NATIVE] != names or working[CONTROL] != names:
            return False
        for worker in (worker for label in groups if working[label] for worker in groups[label]):
            worker.ask("pin", max(os.sched_getaffinity(0)))
        able = {name: {g: groups[g] for g in groups if name in working[g]} for name in names}
        workloads = measure(able, arguments.seconds)
        print_table(workloads, self.modes)
        whole = [mode for mode in self.modes if working[mode] == names]
        print_memory(groups, whole)
        if sanitizers:
            self.say(f"timing {SANITIZER}")
            print_sanitizer(workloads, self.sanitize(shares.result()))
        for mode in self.modes if arguments.quick else []:
            print_unresolved(self.work / f"{mode}.jsonl")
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
    parser.add_argument(
        "--mode", default="auto", help="with diagnostic, a module that was not added runs unchecked"
    )
    parser.add_argument("--quick", action="store_true", help="rough times, and the slowest kernels")
    parser.add_argument("--only", action="append", help="a workload, by the start of its name")
    parser.add_argument("--workers", type=int, help="processes in each group; default: 2")
    parser.add_argument("--seconds", type=float, help="for timing all workloads; default: 25")
    parser.add_argument(
        "--patience", type=float, default=300, help="seconds for a workload's first step"
    )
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
