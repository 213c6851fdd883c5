#!/usr/bin/env python3
"""Measures `warpguard add` and cache lookups. It needs a finished build, and no GPU.

bench/cache.py speed LIBRARY     add, beside nvdisasm only listing the same cubins
bench/cache.py jobs LIBRARY      add, with more and more jobs
bench/cache.py memory LIBRARY    add's peak heap, beside the largest cubin
bench/cache.py lookup            a load among 100,000 entries, beside one among 100

These two compare with --earlier, the build folder of a release that wrote format 1:

bench/cache.py size LIBRARY      a cache and a bundle, and the time to convert and to import
bench/cache.py warm LIBRARY      loading each of its modules from the cache
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from commands import output

ROOT = Path(__file__).resolve().parents[1]
ARCH = "sm_90"
ROUNDS = 5
LOADS = 2000
MEGABYTE = 1_000_000


def run(*command: object, cwd: Path | None = None) -> float:
    """Returns the seconds that the command took."""
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def processor_seconds() -> float:
    """Of all commands so far. Unlike the time on the clock, other work hardly changes it."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def add_command(cache: Path, source: Path, jobs: int) -> list[str]:
    shutil.rmtree(cache, ignore_errors=True)
    options = ["--cache", str(cache), "--arch", ARCH, "--no-ptx", "--jobs", str(jobs)]
    return ["warpguard", "add", *options, str(source)]


def compare(rows: Mapping[str, Callable[[], float]], unit: str) -> list[float]:
    """Runs the rows in turn, prints each one's median and range, and returns the medians."""
    rounds = [[measure() for measure in rows.values()] for _ in range(ROUNDS)]
    columns = list(zip(*rounds, strict=True))
    for name, values in zip(rows, columns, strict=True):
        print(f"{name}: {statistics.median(values):.2f} {unit}", end=" ")
        print(f"({min(values):.2f} to {max(values):.2f})")
    return [statistics.median(values) for values in columns]


def extract_cubins(library: Path, work: Path) -> list[Path]:
    run("cuobjdump", "-xelf", f".{ARCH}", library, cwd=work)
    return sorted(work.glob("*.cubin"))


def time_add(library: Path, work: Path, jobs: int) -> float:
    return run(*add_command(work / "cache", library, jobs))


def speed(library: Path, work: Path) -> None:
    (serial,) = compare({"add --jobs 1": partial(time_add, library, work, 1)}, "s")
    listing = sum(run("nvdisasm", cubin) for cubin in extract_cubins(library, work))
    print(f"nvdisasm, once: {listing:.0f} s, which is {listing / serial:.0f} times --jobs 1")


def scaling(library: Path, work: Path) -> None:
    counts = [2**power for power in range(len(os.sched_getaffinity(0)).bit_length())]
    rows = {f"add --jobs {count}": partial(time_add, library, work, count) for count in counts}
    times = compare(rows, "s")
    print("speed-up:", ", ".join(f"{times[0] / seconds:.1f}" for seconds in times))


def memory(library: Path, work: Path) -> None:
    """Finds the lowest limit on private memory that add works under. It leaves out mapped input."""

    def fits(megabytes: int) -> bool:
        limit = megabytes * MEGABYTE
        result = subprocess.run(
            add_command(work / "cache", library, 1),
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
        )
        return result.returncode == 0

    largest = max(cubin.stat().st_size for cubin in extract_cubins(library, work)) / MEGABYTE
    low, high = 0, int(16 * largest) + 256
    if not fits(high):
        raise SystemExit(f"add fails even with {high} MB")
    while high - low > 8:
        middle = (low + high) // 2
        low, high = (low, middle) if fits(middle) else (middle, high)
    print(f"largest cubin: {largest:.0f} MB; add --jobs 1 works in {high} MB")


def lookup(build: Path, work: Path) -> None:
    run("nvcc", "-cubin", f"-arch={ARCH}", "-o", work / "sample", ROOT / "tests/tools/sample.cu")
    template = (work / "sample").read_bytes()

    def loader(count: int) -> Callable[[], float]:
        modules, cache = work / f"modules{count}", work / f"cache{count}"
        modules.mkdir()
        for number in range(count):
            stamped = template.replace(b"STAMP-00000000", b"STAMP-%08d" % number)
            (modules / str(number)).write_bytes(stamped)
        run(*add_command(cache, modules, os.cpu_count() or 1))
        loaded = [modules / str(number) for number in range(0, count, count // 100)]
        program = build / "tests/tools/load_modules", LOADS // len(loaded), *loaded
        return lambda: run("warpguard", "run", "-q", "--cache", cache, *program) / LOADS * 1e6

    os.environ["WARPGUARD_DRIVER"] = str(build / "tests/driver/libcuda.so.1")
    few, many = compare({"100 entries": loader(100), "100,000 entries": loader(100_000)}, "µs")
    print(f"ratio: {many / few:.2f}")


def fill_both(builds: Mapping[str, Path], arch: str, library: Path, work: Path) -> None:
    """Makes a cache for each build, named after it."""
    for name, build in builds.items():
        options = "--cache", work / name, "--arch", arch, "--no-ptx", "--jobs", 1
        seconds = run(build / "tools/warpguard", "add", *options, library)
        print(f"add --jobs 1, {name}: {seconds:.1f} s")


def size(builds: Mapping[str, Path], arch: str, library: Path, work: Path) -> None:
    fill_both(builds, arch, library, work)
    shutil.copytree(work / "earlier", work / "converted")
    print(f"converting: {run('warpguard', 'prune', '--cache', work / 'converted'):.1f} s")
    run("warpguard", "keygen", "-o", work / "signer")
    sizes = {}
    for name in "earlier", "converted", "now":
        command = builds.get(name, builds["now"]) / "tools/warpguard"
        bundle = work / f"{name}.wgb"
        run(command, "export", "--cache", work / name, "--sign", work / "signer", "-o", bundle)
        disk = sum(path.stat().st_blocks * 512 for path in (work / name).rglob("*"))
        sizes[name] = disk, bundle.stat().st_size
        cells = (
            f"{kind} {count / MEGABYTE:.1f} MB ({count / before:.0%})"
            for kind, count, before in zip(
                ("cache", "bundle"), sizes[name], sizes["earlier"], strict=True
            )
        )
        print(f"{name}:", ", ".join(cells))
    for jobs in 1, len(os.sched_getaffinity(0)):
        options = "--cache", work / f"node{jobs}", "--jobs", jobs, "--trust", work / "signer.pub"
        print(
            f"import --jobs {jobs}: {run('warpguard', 'import', *options, work / 'now.wgb'):.1f} s"
        )


def warm(builds: Mapping[str, Path], arch: str, library: Path, work: Path) -> None:
    """Both sides load the same patches. No load waits, so this counts processor time."""
    fill_both({"earlier": builds["earlier"]}, arch, library, work)
    shutil.copytree(work / "earlier", work / "now")
    run("warpguard", "prune", "--cache", work / "now")
    entries = json.loads(output("warpguard", "list", "--cache", work / "now", "--json"))["entries"]
    modules = [work / entry["digest"] for entry in entries if not entry["gap_count"]]
    for module in modules:
        run(
            "warpguard", "extract", "--cache", work / "now", "--original", module.name, "-o", module
        )
    rounds = max(
        1,
        min(LOADS // len(modules), 200 * MEGABYTE // sum(path.stat().st_size for path in modules)),
    )
    os.environ["WARPGUARD_DRIVER"] = str(builds["now"] / "tests/driver/libcuda.so.1")
    os.environ["STANDIN_GPUS"] = arch.removeprefix("sm_")

    def load(name: str) -> float:
        program = builds["now"] / "tests/tools/load_modules", rounds, *modules
        command = builds[name] / "tools/warpguard", "run", "-q", "--cache", work / name
        before = processor_seconds()
        run(*command, *program)
        return (processor_seconds() - before) / (rounds * len(modules)) * 1e6

    earlier, now = compare({name: partial(load, name) for name in builds}, "µs a module")
    print(f"ratio, over {len(modules)} modules: {now / earlier:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    measures = {"speed": speed, "jobs": scaling, "memory": memory}
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    comparisons = {"size": size, "warm": warm}
    parser.add_argument("--earlier", type=Path)
    parser.add_argument("--arch", default=ARCH, help="for size and warm")
    parser.add_argument("measure", choices=[*measures, *comparisons, "lookup"])
    parser.add_argument("library", nargs="?", type=Path)
    arguments = parser.parse_args()
    if (arguments.measure == "lookup") != (arguments.library is None):
        parser.error("lookup takes no library, and the others take one")
    if arguments.measure in comparisons and not arguments.earlier:
        parser.error(f"{arguments.measure} needs --earlier")
    build = arguments.build.resolve()
    folders = build / "tools", ROOT / ".toolchain/cuda13/nvidia/cu13/bin", os.environ["PATH"]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))
    with tempfile.TemporaryDirectory() as work:
        if arguments.measure == "lookup":
            lookup(build, Path(work))
        elif arguments.measure in comparisons:
            builds = {"earlier": arguments.earlier.resolve(), "now": build}
            library = arguments.library.resolve()
            comparisons[arguments.measure](builds, arguments.arch, library, Path(work))
        else:
            measures[arguments.measure](arguments.library.resolve(), Path(work))


if __name__ == "__main__":
    main()
