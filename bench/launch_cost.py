"""Times the host's side of a launch, in strict mode and straight into the driver. It needs a GPU.

python3 bench/launch_cost.py [--bounds] [--trials N] [--build FOLDER]
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from commands import output
from ratios import mean_ratio

SOURCE = Path(__file__).resolve().with_suffix(".cu")
OBJECTS = 3000


def print_table(trials: list[list[str]]) -> None:
    rows = defaultdict(list)
    for name, threads, native, ratio in trials:
        rows[f"{name} | {threads}"].append((float(native), float(ratio)))
    print("| Launch | Threads | Native, ns | Ratio |\n|---|--:|--:|--:|")
    for row, samples in rows.items():
        times, ratios = zip(*samples, strict=True)
        print(f"| {row} | {statistics.median(times):,.0f} | {mean_ratio(ratios)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=64, help="on one thread; 16 or more")
    parser.add_argument("--bounds", action="store_true", help="check writes, among many objects")
    parser.add_argument("--build", type=Path, default=SOURCE.parents[1] / "build")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        program, cubin, log = (Path(folder, name) for name in ("program", "cubin", "log"))
        warpguard, cache = arguments.build / "tools" / "warpguard", ("--cache", f"{folder}/cache")
        output("nvcc", "-arch=native", "-O2", SOURCE, "-o", program, "-lcuda")
        output("nvcc", "-arch=native", "-cubin", SOURCE, "-o", cubin)
        flags = *cache, "--bounds", "writes" if arguments.bounds else "off"
        output(warpguard, "add", *flags, cubin)
        guard = warpguard, "run", "--quiet", "--mode", "strict", *flags, "--log", log, "--"
        objects = OBJECTS if arguments.bounds else 0
        lines = output(*guard, program, cubin, arguments.trials, objects).splitlines()
        counts = json.loads(log.read_text().splitlines()[-1])
    kinds = 4 if arguments.bounds else 3
    if kinds * counts["patched_launches"] != (kinds - 1) * counts["launches"]:
        sys.exit("of the kinds of launch through the shim, all but one must be patched")
    print_table([line.split("|") for line in lines])


if __name__ == "__main__":
    main()
