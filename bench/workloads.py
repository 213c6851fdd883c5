"""Times real workloads natively and under WarpGuard. It needs nvcc, and a GPU with 70 GB of memory.

    python3 bench/workloads.py [--bounds MODE]... [--quick] [--only WORKLOAD]... [--cache FOLDER]

Groups of processes stay alive together: native, one for each mode of bounds, and native again as a
control. They take turns at short bursts, in a shuffled order, so that all of them see the same
machine. Several in each group even out the luck of one process, such as where its memory lies.
"""

import argparse
import functools
import operator
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from commands import BUILD, Adder, events, explain_gaps, output, problems, scout
from ratios import Ratio, mean_ratio
from workers import Crew, Worker, WorkerError, side_by_side

SCRIPT = Path(__file__).resolve().with_name("torch_workloads.py")
NATIVE, CONTROL, SCOUT, SANITIZER = "native", "control", "scout", "compute-sanitizer"
MIN_ROUNDS = 3
SLICE_SECONDS = 0.2
SCOUTS, SANITIZERS = 5, 4
LONG_SECONDS = 2
MAX_RESTARTS = 2
PROFILE_ROWS, PROFILE_SHARE = 5, 0.002
Groups = dict[str, list[Worker]]
Profile = dict[str, tuple[float, float]]  # microseconds and runs in a step, by kernel


class Rounds:
    """One workload's bursts. In a round, every worker runs one."""

    def __init__(self, name: str, groups: Groups) -> None:
        self.name, self.groups = name, groups
        self.seconds: list[dict[str, float]] = []  # by round and group
        self.bursts: dict[str, list[Any]] = defaultdict(list)
        while len(self.seconds) < MIN_ROUNDS:
            self.take_turns()

    def burst(self, label: str, worker: Worker) -> None:
        try:
            self.bursts[label].append(worker.ask("burst", self.name, seconds=20))
        except WorkerError as error:
            print(f"FAILED while timing {self.name} with {label}: {error}", flush=True)
            side_by_side(Worker.kill, self.groups[label])
            self.groups[label].clear()  # for every workload
            if label in (NATIVE, CONTROL):
                raise

    def take_turns(self) -> None:
        """A group that loses a worker keeps its times so far, and the others go on."""
        turns = [(label, worker) for label, group in self.groups.items() for worker in group]
        end = time.perf_counter() + SLICE_SECONDS
        while time.perf_counter() < end:
            random.shuffle(turns)
            for label, worker in turns:
                if self.groups[label]:
                    self.burst(label, worker)
            self.seconds.append(
                {
                    label: statistics.geometric_mean(
                        burst["seconds"] for burst in self.bursts[label][-len(group) :]
                    )
                    for label, group in self.groups.items()
                    if group
                }
            )

    def has(self, label: str) -> bool:
        return sum(label in times for times in self.seconds) > 1

    def native_seconds(self) -> float:
        return statistics.median(times[NATIVE] for times in self.seconds)

    def ratio(self, label: str) -> Ratio:
        return mean_ratio(
            [times[label] / times[NATIVE] for times in self.seconds if label in times]
        )

    def host_seconds(self, label: str) -> float:
        """Until the step's last call returns."""
        return float(statistics.median(burst["host_seconds"] for burst in self.bursts[label]))

    def noise(self) -> float:
        return max(self.ratio(label).error for label, group in self.groups.items() if group)

    def checked_share(self, label: str) -> float | None:
        """Of the timed launches, how many carried the private parameter. A replay has none."""
        bursts = self.bursts[label]
        launches = sum(burst["launches"] for burst in bursts)
        return sum(burst["patched"] for burst in bursts) / launches if launches else None


def measure(groups: dict[str, Groups], seconds: float) -> list[Rounds]:
    """The time that is left goes to whichever workload is the noisiest. Every burst counts."""
    end = time.perf_counter() + seconds
    workloads = [Rounds(name, able) for name, able in groups.items()]
    while time.perf_counter() < end:
        max(workloads, key=Rounds.noise).take_turns()
    return workloads


def print_means(label: str, ratios: list[float]) -> None:
    if ratios:
        means = f"geometric mean {statistics.geometric_mean(ratios):.3f}"
        means += f", arithmetic mean {statistics.mean(ratios):.3f}"
        print(f"{label}: {means}, largest {max(ratios):.3f}, of {len(ratios)}", flush=True)


def print_table(workloads: list[Rounds], modes: list[str], sanitized: dict[str, float]) -> None:
    labels = [*modes, CONTROL]
    slowed = {
        r.name: sanitized[r.name] / r.native_seconds() for r in workloads if r.name in sanitized
    }
    heads = ["Native, ms", *labels, *[SANITIZER] * bool(slowed), "Launches with checks"]
    print(f"| Workload | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
    for rounds in workloads:
        cells = [rounds.name, f"{1000 * rounds.native_seconds():.2f}"]
        cells += [str(rounds.ratio(g)) if rounds.has(g) else "FAILED" for g in labels]
        if slowed:
            cells.append(f"{slowed[rounds.name]:.1f}" if rounds.name in slowed else "FAILED")
        share = rounds.checked_share(modes[0])
        print(f"| {' | '.join(cells)} | {'' if share is None else f'{share:.0%}'} |")
    for label in labels:
        able = [rounds for rounds in workloads if rounds.has(label)]
        print_means(label, [rounds.ratio(label).mean for rounds in able])
    print_means(SANITIZER, list(slowed.values()))


def take_profiles(workloads: list[Rounds], labels: list[str]) -> dict[str, dict[str, Profile]]:
    """By group and workload. The profiler slows launches for good, so this comes last."""
    firsts = {g: rounds for rounds in workloads[::-1] for g in labels if g in rounds.groups}
    workers = {label: rounds.groups[label][0] for label, rounds in firsts.items()}
    # A profiler takes seconds to start, and to sum up. Only the traces need the GPU to themselves.
    side_by_side(lambda label: workers[label].ask("trace", firsts[label].name), workers)
    for rounds in workloads:
        for label in workers.keys() & rounds.groups.keys():
            workers[label].ask("trace", rounds.name)
    profiles = side_by_side(lambda worker: worker.ask("profiles"), workers.values())
    return dict(zip(workers, profiles, strict=True))


def print_profile(rounds: Rounds, mode: str, before: Profile, after: Profile) -> None:
    """Each percentage is of the native step. Where the GPU idles, the rest can be negative."""
    step = 1e6 * rounds.native_seconds()
    rows = [
        (*before.get(kernel, (0, 0)), *after.get(kernel, (0, 0)), kernel)
        for kernel in before.keys() | after.keys()
    ]
    busy, runs = map(sum, zip(*before.values(), strict=True))
    new_busy, new_runs = map(sum, zip(*after.values(), strict=True))
    grown, by_kernels = rounds.ratio(mode).mean - 1, (new_busy - busy) / step
    host, new_host = (1e6 * rounds.host_seconds(label) / step for label in (NATIVE, mode))
    print(
        f"{rounds.name}, {mode}: {grown:+.1%} = kernels {by_kernels:+.1%}, rest "
        f"{grown - by_kernels:+.1%}. GPU busy {busy / step:.0%}, {runs:.0f} runs "
        f"{new_runs - runs:+.0f}. Host busy {host:.0%} {new_host - host:+.1%}"
    )
    for was, _, now, count, kernel in sorted(rows, key=lambda row: row[0] - row[2])[:PROFILE_ROWS]:
        if (added := (now - was) / step) > PROFILE_SHARE:
            ratio = f"{now / was:5.2f}" if was else "  new"
            name = re.sub(r"^void |at::native::|\(anonymous namespace\)::", "", kernel)
            print(f"  {added:+6.1%} {ratio} {was:8.1f} {count:4.0f}  {name[:150]}", flush=True)


def print_unresolved(log: Path) -> None:
    """Pointers whose object the launch did not tell. Each of their accesses searches the table."""
    kernels: dict[str, dict[str, None]] = defaultdict(dict)
    for event in events(log, "unresolved"):
        words = re.sub(r"offset |, no object", "", event["words"])
        kernels[f"{event['digest'][:12]} {event['kernel_symbol'][:100]}"][words] = None
    for kernel, found in kernels.items():
        print(f"unresolved with {log.stem}: {kernel}: {'; '.join(found)}")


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
            launcher = [self.warpguard, "run", "-q", "--mode", self.arguments.mode]
            launcher += ["--cache", self.cache, "--bounds", label]
            launcher += ["--on-gap", "record", "--log", self.work / f"{label}.jsonl", "--"]
        env = {"NAIVE_KERNELS": str(self.kernels)}
        self.everyone.append(worker := Worker(SCRIPT, *launcher, env=env))
        return worker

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

    def ask_each(self, worker: Worker, names: list[str], *request: object) -> dict[str, Any]:
        """The answers that a worker under the sanitizer gives before patience runs out."""
        end = time.monotonic() + self.arguments.patience
        answers = {}
        try:
            for name in names:
                seconds = end - time.monotonic()
                answers[name] = worker.ask(request[0], name, *request[1:], seconds=seconds)
        except WorkerError as error:
            print(f"{SANITIZER} failed in {name}: {error}", flush=True)
        return answers

    def warm_sanitizers(self, workers: list[Worker], names: list[str]) -> None:
        shares = [(worker, names[n :: len(workers)]) for n, worker in enumerate(workers)]
        side_by_side(lambda share: self.ask_each(*share, "warm", 1), shares)

    def time_sanitizers(self, workers: list[Worker], names: list[str]) -> dict[str, float]:
        """One step each, and one worker at a time. They then leave their memory to the others."""
        seconds: dict[str, float] = {}
        for number, worker in enumerate(workers):
            bursts = self.ask_each(worker, names[number :: len(workers)], "burst")
            seconds |= {name: burst["seconds"] for name, burst in bursts.items()}
            worker.kill()
        return seconds

    def prepare(self, sanitizers: list[Worker]) -> tuple[list[str], Groups]:
        """Fills the cache. The timed workers start meanwhile, but run nothing."""
        scouts = Crew(SCOUTS, functools.partial(self.start, SCOUT))
        options = "-arch=native", "-shared", "-Xcompiler=-fPIC", "-o", self.kernels
        output("nvcc", *options, SCRIPT.with_name("naive_kernels.cu"))
        only, patience = tuple(self.arguments.only), self.arguments.patience
        names = [name for name in scouts.workers[0].ask("names") if name.startswith(only)]
        self.say("PyTorch has started")
        groups: Groups = defaultdict(list)
        with ThreadPoolExecutor() as threads:
            threads.submit(self.warm_sanitizers, sanitizers, names)
            with Adder(self.work, self.cache, self.modes, self.warpguard):
                requests = [("warm", name, 1) for name in names]
                scouts.share(requests, time.monotonic() + patience, patience)
                scouts.kill()
                self.say("the modules are known")
                # In turn, so that no group gets all the memory that is handed out first.
                for label in [NATIVE, *self.modes, CONTROL] * self.arguments.workers:
                    groups[label].append(self.start(label))
                side_by_side(lambda worker: worker.ask("import_all"), sum(groups.values(), []))
            self.say("the cache is filled")
        return names, groups

    def explain(self, workloads: list[Rounds], modes: list[str]) -> None:
        self.say("profiling")
        profiles = take_profiles(workloads, [CONTROL, *modes])
        for mode in modes:
            print(
                "\nBelow each workload: a kernel's part, its own ratio, native µs, runs in a step"
            )
            for rounds in (rounds for rounds in workloads if mode in rounds.groups):
                print_profile(rounds, mode, *(profiles[g][rounds.name] for g in (CONTROL, mode)))
            print_unresolved(self.work / f"{mode}.jsonl")

    def run(self) -> bool:
        arguments = self.arguments
        sanitizers = [self.start(SANITIZER) for _ in range(0 if arguments.quick else SANITIZERS)]
        names, groups = self.prepare(sanitizers)
        if sanitizers:
            self.say(f"timing {SANITIZER}")
        sanitized = self.time_sanitizers(sanitizers, names)
        warmed = side_by_side(lambda label: self.warm(label, groups[label], names), groups)
        working = dict(zip(groups, warmed, strict=True))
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
        print_table(workloads, self.modes, sanitized)
        whole = [mode for mode in self.modes if working[mode] == names and groups[mode]]
        print_memory(groups, whole)
        if arguments.quick or arguments.profile:
            self.explain(workloads, [mode for mode in self.modes if groups[mode]])
        self.say("done")
        for mode in whole:
            if not statistics.median_low(each.checked_share(mode) or 0 for each in workloads):
                sys.exit(
                    f"most workloads ran no patched code with {mode}, so this measured nothing"
                )
        is_sanitized = not sanitizers or len(sanitized) == len(names)
        return whole == self.modes and is_sanitized


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    modes = "off", "writes", "all"
    parser.add_argument("--bounds", action="append", choices=modes, help="default: writes and all")
    parser.add_argument(
        "--mode", default="auto", help="with diagnostic, a module that was not added runs unchecked"
    )
    parser.add_argument("--quick", action="store_true", help="rough times, and --profile")
    parser.add_argument("--profile", action="store_true", help="say where each workload loses time")
    parser.add_argument("--only", action="append", help="a workload, by the start of its name")
    parser.add_argument("--workers", type=int, help="processes in each group; default: 2")
    parser.add_argument("--seconds", type=float, help="for timing all workloads; default: 20")
    parser.add_argument(
        "--patience", type=float, default=300, help="seconds for a workload's first step"
    )
    parser.add_argument("--cache", type=Path, help="default: a new one")
    parser.add_argument("--build", type=Path, default=BUILD)
    arguments = parser.parse_args()
    arguments.bounds = arguments.bounds or ["writes", "all"]
    arguments.only = arguments.only or [""]
    arguments.workers = arguments.workers or (1 if arguments.quick else 2)
    arguments.seconds = arguments.seconds or (11 if arguments.quick else 20)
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
