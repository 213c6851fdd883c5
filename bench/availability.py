#!/usr/bin/env python3
"""Loads cached modules while commands work on the cache. It needs a build and strace, and no GPU.

bench/availability.py faults     stop or kill the commands at 500 seeded points; no load may fail
bench/availability.py latency    a load's time beside them, and beside the same work elsewhere

The reader is the shim on the stand-in driver. Under root it runs as a user who cannot write.
"""

import argparse
import collections
import contextlib
import ctypes
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = "add", "import", "verify", "prune"
CALLS = (
    "openat,mkdir,fcntl,pread64,write,pwrite64,sendfile,fsync,fdatasync,syncfs,ftruncate,rename,"
    "unlink,unlinkat,fchown,fchmod"
)
NOBODY = 65534
STALL_SECONDS = 10
MODULES_PER_SET = 20
PHASE_SECONDS = 2
PHASES = "alone", "commands on another cache", "commands on this cache"

Point = tuple[str, int]  # a system call, and which use of it


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True, timeout=600)


def write_modules(template: bytes, folder: Path, first: int) -> list[Path]:
    folder.mkdir(exist_ok=True)
    paths = [folder / str(number) for number in range(first, first + MODULES_PER_SET)]
    for path in paths:
        path.write_bytes(template.replace(b"STAMP-00000000", b"STAMP-%08d" % int(path.name)))
    return paths


class Operator:
    """Gives each of the four commands real work, on modules that no other operator uses."""

    def __init__(self, template: bytes, cache: Path, folder: Path, first: int) -> None:
        self.template, self.folder, self.first = template, folder, first
        self.cache = "--cache", cache
        self.modules = folder / "modules"
        folder.mkdir()
        self.key, self.bundle = folder / "signer", folder / "bundle"
        builder = "--cache", folder / "builder"
        write_modules(template, self.modules, first)
        run("warpguard", "add", *builder, "--arch", "sm_90", self.modules)
        run("warpguard", "keygen", "-o", self.key)
        run("warpguard", "export", *builder, "--sign", self.key, "-o", self.bundle)

    def prepare(self, name: str) -> list[object]:
        """Returns the command, ready to run."""
        add = ["warpguard", "add", *self.cache, "--jobs", 1, "--arch", "sm_90", self.modules]
        if name == "verify":
            return ["warpguard", "verify", *self.cache]
        # It fails if there is nothing to remove.
        remove = "warpguard", "remove", *self.cache, "--source", f"{self.modules}/*"
        subprocess.run(list(map(str, remove)), capture_output=True, timeout=600)
        write_modules(self.template, self.modules, self.first)
        if name == "add":
            return add
        if name == "import":
            return ["warpguard", "import", *self.cache, "--trust", f"{self.key}.pub", self.bundle]
        run(*add)
        shutil.rmtree(self.modules)
        return ["warpguard", "prune", *self.cache, "--orphans"]

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Runs the commands in turn, again and again."""
        done, failures = threading.Event(), []

        def work() -> None:
            try:
                while not done.is_set():
                    for name in COMMANDS:
                        run(*self.prepare(name))
            except subprocess.SubprocessError as failure:
                failures.append(failure)

        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        if failures:
            raise failures[0]

    def tracer(self, *flags: str) -> list[str]:
        return ["strace", "-qq", "-o", str(self.folder / "trace"), "-e", f"trace={CALLS}", *flags]

    def points(self, name: str) -> dict[str, list[Point]]:
        """The command's calls by kind, from its first touch of the cache on."""
        run(*self.tracer(), *self.prepare(name))
        counts: collections.Counter[str] = collections.Counter()
        points = collections.defaultdict[str, list[Point]](list)
        for line in (self.folder / "trace").read_text().splitlines():
            call = line.split("(")[0]
            counts[call] += 1
            if points or str(self.cache[1]) in line:
                points[call].append((call, counts[call]))
        return points

    @contextlib.contextmanager
    def interrupted(self, name: str, point: Point, stop: bool) -> Iterator[bool]:
        """Holds the command stopped, or leaves it killed. False if it ended before the point."""
        command, trace = self.prepare(name), self.folder / "trace"
        inject = f"inject={point[0]}:signal={'STOP' if stop else 'KILL'}:when={point[1]}"
        trace.write_text("")
        words = [*self.tracer("-e", inject), *map(str, command)]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, start_new_session=True) as tracer:
            try:
                while tracer.poll() is None and "stopped by SIGSTOP" not in trace.read_text():
                    time.sleep(0.002)
                yield tracer.returncode in (None, -signal.SIGKILL)
            finally:
                if tracer.returncode is None:
                    os.killpg(tracer.pid, signal.SIGKILL)


class Reader:
    """A process that loads modules without end, and times each load."""

    def __init__(self, build: Path, cache: Path, modules: list[Path]) -> None:
        context = multiprocessing.get_context("fork")
        self.loads, self.failures, self.phase = (context.RawValue("q") for _ in range(3))
        self.round_size = len(modules)
        self.results, sender = context.Pipe(duplex=False)
        self.done = context.RawValue("b")

        def main() -> None:
            sender.send(self.read(build, cache, [path.read_bytes() for path in modules]))

        self.process = context.Process(target=main, daemon=True)
        self.process.start()

    def read(self, build: Path, cache: Path, images: list[bytes]) -> list[tuple[int, int, int]]:
        """For each load: the phase, its nanoseconds, and those spent queueing for a processor."""
        os.environ["WARPGUARD_CACHE"] = str(cache)
        os.environ["WARPGUARD_DRIVER"] = str(build / "tests/driver/libcuda.so.1")
        cuda, handle = ctypes.CDLL(str(build / "shim/libcuda.so.1")), ctypes.c_void_p()
        schedule = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        if (
            cuda.cuInit(0)
            or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0)
            or cuda.cuCtxSetCurrent(handle)
        ):
            raise SystemExit("the stand-in driver did not start")
        if os.geteuid() == 0:
            os.setgroups([])
            os.setgid(NOBODY)
            os.setuid(NOBODY)

        def queued() -> int:
            return int(os.pread(schedule, 100, 0).split()[1])

        samples = []
        while not self.done.value:
            image = images[self.loads.value % len(images)]
            phase, start, queued_before = self.phase.value, time.monotonic_ns(), queued()
            failed = cuda.cuModuleLoadData(ctypes.byref(handle), image) != 0
            queued_ns = queued() - queued_before
            samples.append((phase, time.monotonic_ns() - start, queued_ns))
            self.failures.value += failed or cuda.cuModuleUnload(handle) != 0
            self.loads.value += 1
            time.sleep(0.001)
        return samples

    def await_round(self) -> None:
        """Waits for a load of each module that starts after this call."""
        goal, deadline = self.loads.value + self.round_size + 1, time.monotonic() + STALL_SECONDS
        while self.loads.value < goal and time.monotonic() < deadline:
            time.sleep(0.002)
        if self.loads.value < goal or self.failures.value:
            self.process.kill()
            failed = self.failures.value
            raise SystemExit(f"{failed} loads failed" if failed else "the reader was held up")

    def finish(self) -> list[tuple[int, int, int]]:
        self.await_round()
        self.done.value = True
        samples: list[tuple[int, int, int]] = self.results.recv()
        self.process.join()
        return samples


def interruptions(victim: Operator, reader: Reader, seed: int) -> Iterator[tuple[str, bool]]:
    """Interrupts one command after another. Each kind of call is as likely, however rare it is."""
    chance = random.Random(seed)
    points = {name: list(victim.points(name).values()) for name in COMMANDS}
    while True:
        name, stop = chance.choice(COMMANDS), chance.random() < 0.5
        with victim.interrupted(name, chance.choice(chance.choice(points[name])), stop) as reached:
            reader.await_round()
        if reached:
            yield name, stop


def faults(operators: list[Operator], reader: Reader, count: int, seed: int) -> None:
    victim, bystander = operators[:2]
    with bystander.working():
        done = collections.Counter(itertools.islice(interruptions(victim, reader, seed), count))
    samples = reader.finish()
    run("warpguard", "verify", *victim.cache)
    for name in COMMANDS:
        print(f"{name}: stopped {done[name, True]} times, killed {done[name, False]} times")
    print(f"{done.total()} points, {len(samples)} loads, {reader.failures.value} failed")


def latency(operators: list[Operator], reader: Reader, rounds: int, seed: int) -> None:
    """The other cache is the control: the same load on processors and disk, and no shared file."""
    crews = {1: operators[2:], 2: operators[:2]}
    faults = {phase: interruptions(crew[0], reader, seed) for phase, crew in crews.items()}
    for _ in range(rounds):
        reader.phase.value = 0
        time.sleep(PHASE_SECONDS)
        for phase, (_, bystander) in crews.items():
            reader.phase.value, deadline = phase, time.monotonic() + PHASE_SECONDS
            with bystander.working():
                while time.monotonic() < deadline:
                    next(faults[phase])
    samples = reader.finish()
    print(f"{'ms':26}{'loads':>7}{'median':>8}{'99.9%':>8}{'most':>8}  most, less queueing")
    for phase, name in enumerate(PHASES):
        times = sorted(total / 1e6 for when, total, _ in samples if when == phase)
        own = max((total - queued) / 1e6 for when, total, queued in samples if when == phase)
        figures = statistics.median(times), times[len(times) * 999 // 1000], times[-1], own
        print(f"{name:26}{len(times):7}" + "".join(f"{figure:8.2f}" for figure in figures))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["faults", "latency"])
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--points", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample", type=Path, help="tests/tools/sample.cu, compiled for sm_90")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    folders = build / "tools", ROOT / ".toolchain/cuda13/nvidia/cu13/bin", os.environ["PATH"]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        sample = arguments.sample or work / "sample"
        if not arguments.sample:
            run("nvcc", "-cubin", "-arch=sm_90", "-o", sample, ROOT / "tests/tools/sample.cu")
        template = sample.read_bytes()
        served = write_modules(template, work / "served", 1)
        caches = [work / "cache"] + [work / "control"] * (arguments.measure == "latency")
        for cache in caches:
            run("warpguard", "add", "--cache", cache, "--arch", "sm_90", *served)
        if os.geteuid() == 0:
            run("chgrp", "-R", NOBODY, work)
            run("chmod", "-R", "g+rX", work)
        operators = [
            Operator(template, caches[number // 2], work / f"operator{number}", 100 * (number + 1))
            for number in range(2 * len(caches))
        ]
        reader = Reader(build, caches[0], served)
        if arguments.measure == "faults":
            faults(operators, reader, arguments.points, arguments.seed)
        else:
            latency(operators, reader, arguments.rounds, arguments.seed)


if __name__ == "__main__":
    main()
