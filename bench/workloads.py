"""Times real workloads natively and in strict mode, in alternating runs. It needs a GPU.

python3 bench/workloads.py [--pairs N] [--build FOLDER]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SCRIPT = Path(__file__).resolve().with_name("torch_workloads.py")


def measure(*launcher: object) -> Any:
    command = [*map(str, launcher), sys.executable, "-W", "ignore", str(SCRIPT)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=3, help="how many runs of each kind")
    parser.add_argument("--build", type=Path, default=SCRIPT.parents[1] / "build")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as cache:
        guard = arguments.build / "tools" / "warpguard", "run", "--cache", cache, "--mode"
        measure(*guard, "auto", "--")
        pairs = [(measure(), measure(*guard, "strict", "--")) for _ in range(arguments.pairs)]

    print("| Workload | Native, ms | Ratio | Range | Launches with checks |\n|---|--:|--:|---|--:|")
    medians = []
    for name, last in pairs[-1][1].items():
        time = 1000 * statistics.median(native[name]["seconds"] for native, _ in pairs)
        ratios = [strict[name]["seconds"] / native[name]["seconds"] for native, strict in pairs]
        medians.append(statistics.median(ratios))
        spread = f"{min(ratios):.3f} to {max(ratios):.3f}"
        print(f"| {name} | {time:.2f} | {medians[-1]:.3f} | {spread} | {last['patched']:.0%} |")
    print(f"geometric mean {statistics.geometric_mean(medians):.3f}, largest {max(medians):.3f}")


if __name__ == "__main__":
    main()
