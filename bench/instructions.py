"""Proves the instruction table against nvdisasm, and prints the table of docs/instructions.md.

python3 bench/instructions.py [--keep FOLDER] [--mutants] [--arch sm_NN]... INPUT...

An input is a file with device code, a folder of them, or a wheel. Exits with 1 on any difference.
"""

import argparse
import functools
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from proof.corpus import Corpus, collect
from proof.nvdisasm import Disassembler
from proof.prover import Prover, Result, prove
from proof.table import Table

ROOT = Path(__file__).resolve().parents[1]
ARCHITECTURES = (75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120, 121)
COLUMNS = ("Instructions", "Forms", "Unlisted", "Mutants", "Rows", "Differences", "Reads in time")


def parse_options() -> argparse.Namespace:
    bundled = ROOT / ".toolchain" / "cuda13" / "nvidia" / "cu13" / "bin"
    nvdisasm = shutil.which("nvdisasm", path=f"{bundled}{os.pathsep}{os.environ['PATH']}")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", type=Path, metavar="INPUT")
    parser.add_argument("--arch", action="append", help="only these architectures")
    parser.add_argument("--mutants", action="store_true", help="also flip bits, and try every row")
    parser.add_argument("--keep", type=Path, help="keep each input's forms here, by its name")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--nvdisasm", type=Path, default=nvdisasm, required=not nvdisasm)
    return parser.parse_args()


def note_unconfirmed_rows(results: list[Result]) -> None:
    for result in results:
        family = [other for other in results if other.all_rows == result.all_rows]
        for row in sorted(
            result.all_rows.difference(result.unlisted, *(other.rows for other in family))
        ):
            result.faults.append(f"sm_{result.sm}: no instruction confirms the row {row}")


def report(results: list[Result], corpus: Corpus) -> None:
    print(f"| Architecture | {' | '.join(COLUMNS)} |")
    print("|---|" + "--:|" * len(COLUMNS))
    for result in results:
        numbers = (
            result.instructions,
            result.forms,
            len(result.unlisted),
            result.mutants,
            len(result.rows),
        )
        cells = " | ".join(f"{number:,}" for number in (*numbers, len(result.faults)))
        share = corpus.covered_reads(result.sm)
        print(f"| sm_{result.sm} | {cells} | {'' if share is None else f'{share:.3%}'} |")
        for fault in result.faults:
            print(fault, file=sys.stderr)


def main() -> int:
    options = parse_options()
    table, nvdisasm, corpus = Table(options.build), Disassembler(options.nvdisasm), Corpus()
    chosen = [int(arch.removeprefix("sm_")) for arch in options.arch or ()]
    with ProcessPoolExecutor(options.jobs) as pool:
        for lines in pool.map(functools.partial(collect, table, keep=options.keep), options.inputs):
            corpus.add(lines)
        seeds = corpus.seeds() if options.mutants else None
        jobs = [
            pool.submit(prove, Prover(table, nvdisasm, sm), [*corpus.forms[sm].values()], seeds)
            for sm in chosen or (ARCHITECTURES if options.mutants else sorted(corpus.forms))
        ]
        results = [job.result() for job in jobs]
    note_unconfirmed_rows(results)
    report(results, corpus)
    return any(result.faults for result in results)


if __name__ == "__main__":
    sys.exit(main())
