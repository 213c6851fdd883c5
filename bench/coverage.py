"""Prints the coverage tables of docs/coverage.md for the libraries in a toolkit's folder.

python3 bench/coverage.py [--arch sm_NN]... [--bounds writes|all] FOLDER

With --bounds it counts accesses, and fails if one is unchecked.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from commands import judge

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
SPACES = "global", "shared", "local", "generic"
OUTCOMES = "bounded", "proved", "confined", "unchecked"
Accesses = dict[str, Counter[str]]


def inspect(paths: list[Path], options: list[str]) -> Any:
    report = judge("inspect", *options, *paths)
    if report["failures"]:
        sys.exit(f"inspect failed: {report['failures']}")
    return report


def print_heading(columns: str) -> None:
    print(f"| {columns} |\n|---|{'--:|' * columns.count('|')}")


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


def print_sites(files: dict[str, list[Path]], options: list[str]) -> None:
    print_heading(COLUMNS)
    for name, paths in files.items():
        print(row(name, inspect(paths, options)), flush=True)
    everything = inspect([path for paths in files.values() for path in paths], options)
    print(row("All", everything))
    for reason, count in everything["gap_reasons"].items():
        print(f"{count} gaps: {reason}")


def exact_share(counts: Counter[str]) -> str:
    return f"{(counts['bounded'] + counts['proved']) / counts.total():.1%}" if +counts else ""


def access_row(name: str, accesses: Accesses) -> str:
    cells = [f"{accesses[space].total():,}" for space in SPACES]
    unchecked = sum(counts["unchecked"] for counts in accesses.values())
    return f"| {name} | {' | '.join(cells)} | {exact_share(accesses['global'])} | {unchecked:,} |"


def print_accesses(files: dict[str, list[Path]], options: list[str]) -> bool:
    totals: Accesses = {space: Counter() for space in SPACES}
    gaps: Counter[str] = Counter()
    print_heading(
        "Library | Global | Shared | Local | Generic | Global, bounded or proved | Unchecked"
    )
    for name, paths in files.items():
        report = inspect(paths, options)
        accesses = {space: Counter(report["accesses"][space]) for space in SPACES}
        print(access_row(name, accesses), flush=True)
        for space in SPACES:
            totals[space].update(accesses[space])
        gaps.update({f"{reason} in {name}": n for reason, n in report["gap_reasons"].items()})
    print(access_row("All", totals), end="\n\n")
    print_heading(f"Space | {' | '.join(f'`{outcome}`' for outcome in OUTCOMES)}")
    for space, counts in totals.items():
        print(f"| {space} | {' | '.join(f'{counts[outcome]:,}' for outcome in OUTCOMES)} |")
    for reason, count in gaps.items():
        print(f"{count} gaps: {reason}")
    return not gaps and not any(counts["unchecked"] for counts in totals.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arch", action="append", help="default: sm_75, 80, 86, 89 and 90")
    parser.add_argument("--bounds", choices=["writes", "all"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    archs = arguments.arch or [f"sm_{number}" for number in (75, 80, 86, 89, 90)]
    options = [word for arch in archs for word in ("--arch", arch)]
    files = {
        name: sorted({path.resolve() for path in arguments.folder.glob(pattern)})
        for name, pattern in LIBRARIES.items()
    }
    for name in [name for name, paths in files.items() if not paths]:
        print(f"{name} was not found, and is left out", file=sys.stderr)
        del files[name]
    if arguments.bounds:
        return 0 if print_accesses(files, [*options, "--bounds", arguments.bounds]) else 1
    print_sites(files, options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
