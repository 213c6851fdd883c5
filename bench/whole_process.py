"""Times a program from start to exit, natively and in strict mode with a warm cache.

    python3 bench/whole_process.py [--pairs N] -- PROGRAM [ARGUMENT...]

The runs alternate, after one in auto mode that fills a cache of their own.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

WARPGUARD = Path(__file__).resolve().parents[1] / "build" / "tools" / "warpguard"


class Sample(NamedTuple):
    seconds: float
    peak_megabytes: float


def measure(command: list[str]) -> Sample:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        sys.exit(f"{' '.join(command)} gave status {child.returncode}")
    return Sample(time.perf_counter() - start, usage.ru_maxrss / 1024)


def describe(values: list[float], digits: int) -> str:
    middle, low, high = statistics.median(values), min(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=5, help="how many runs of each kind")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    native: list[Sample] = []
    strict: list[Sample] = []

    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        guard = [str(WARPGUARD), "run", "--quiet", "--cache", f"{folder}/cache", "--log", str(log)]
        measure([*guard, "--mode", "auto", "--", *arguments.command])
        for _ in range(arguments.pairs):
            native.append(measure(arguments.command))
            log.unlink(missing_ok=True)
            strict.append(measure([*guard, "--mode", "strict", "--", *arguments.command]))
            print(f"{native[-1].seconds:.2f} s, then {strict[-1].seconds:.2f} s", flush=True)
            events = [json.loads(line) for line in log.read_text().splitlines()]
            if not any(event.get("patched_launches") for event in events):
                sys.exit("the program launched no patched kernel, so this would measure nothing")

    for name, samples in (("native", native), ("strict", strict)):
        seconds = describe([sample.seconds for sample in samples], 2)
        memory = describe([sample.peak_megabytes for sample in samples], 0)
        print(f"{name}: {seconds} s, peak resident {memory} MB")
    ratios = [after.seconds / before.seconds for before, after in zip(native, strict, strict=True)]
    print(f"ratio: {describe(ratios, 3)}")


if __name__ == "__main__":
    main()
