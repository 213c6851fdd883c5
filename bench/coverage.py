"""Prints the coverage tables of docs/coverage.md for the libraries in a toolkit's folder.

python3 bench/coverage.py [--arch sm_NN]... FOLDER
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

WARPGUARD = Path(__file__).resolve().parents[1] / "build" / "tools" / "warpguard"
LIBRARIES = {
    "cuBLAS": "libcublas.so.*",
    "cuBLASLt": "libcublasLt.so.*",
    "cuFFT": "libcufft.so.*",
    "cuRAND": "libcurand.so.*",
    "cuSOLVER": "libcusolver*.so.*",
    "cuSPARSE": "libcusparse.so.*",
    "cuDNN": "libcudnn*.so.*",
    "NCCL": "libnccl.so.*",
}
CLASSES = ("return", "indirect-call", "indirect-branch")
COLUMNS = (
    "Library | Cubins | Returns | Indirect calls | Indirect branches | Protected | Fixed | Gaps | "
    "`set` returns | Median set | Largest set | Not linked"
)


def inspect(paths: list[Path], archs: list[str]) -> Any:
    options = [word for arch in archs for word in ("--arch", arch)]
    command = [
        str(WARPGUARD),
        "inspect",
        "--json",
        "--no-libraries",
        "--no-ptx",
        *options,
        *map(str, paths),
    ]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def row(name: str, report: Any) -> str:
    totals, sets = report["totals"], report["forward_sets"]
    numbers = [
        report["module_count"],
        *(sum(totals[kind].values()) for kind in CLASSES),
        *(
            sum(totals[kind][outcome] for kind in CLASSES)
            for outcome in ("protected", "fixed-edge")
        ),
        report["gap_count"],
        report["return_precision"]["set"],
        sets["median"],
        sets["largest"],
        sum(sum(report["relocatable"]["totals"][kind].values()) for kind in CLASSES),
    ]
    return f"| {name} | {' | '.join('' if n is None else f'{n:,.0f}' for n in numbers)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arch", action="append", help="default: sm_75, 80, 86, 89 and 90")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    archs = arguments.arch or [f"sm_{number}" for number in (75, 80, 86, 89, 90)]
    files = {
        name: sorted({path.resolve() for path in arguments.folder.glob(pattern)})
        for name, pattern in LIBRARIES.items()
    }

    print(f"| {COLUMNS} |\n|---|{'--:|' * COLUMNS.count('|')}")
    for name, paths in files.items():
        print(row(name, inspect(paths, archs)) if paths else f"| {name} | not found |", flush=True)
    everything = inspect([path for paths in files.values() for path in paths], archs)
    print(row("All", everything))
    for reason, count in everything["gap_reasons"].items():
        print(f"{count} gaps: {reason}")


if __name__ == "__main__":
    main()
