"""The distinct forms in libraries and wheels, and how long their code waits for results."""

import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from proof.table import Table, sets_scoreboard

CODE_FILES = ("*.so", "*.so.*", "*.a", "*.cubin", "*.fatbin")


class Wait(NamedTuple):
    least: int
    latency: int
    reads: int


def code_files(path: Path) -> list[Path]:
    found = {file.resolve() for pattern in CODE_FILES for file in path.rglob(pattern)}
    return sorted(filter(Path.is_file, found)) if path.is_dir() else [path]


def collect(table: Table, path: Path, keep: Path | None) -> list[str]:
    kept = keep / f"{path.resolve().name}.forms" if keep else None
    if kept and kept.exists():
        return kept.read_text().splitlines()
    with tempfile.TemporaryDirectory() as folder:
        if path.suffix == ".whl":
            with zipfile.ZipFile(path) as wheel:
                wheel.extractall(folder)
            path = Path(folder)
        lines = table.collect(code_files(path))
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text("\n".join(lines))
    return lines


class Corpus:
    def __init__(self) -> None:
        # By architecture and form: a sample, and how many there are.
        self.forms: dict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
        # By architecture, writer and the reader's unit.
        self.waits: dict[tuple[int, str, str], Wait] = {}

    def add(self, lines: list[str]) -> None:
        for kind, sm, *rest in map(str.split, lines):
            (self.add_form if kind == "form" else self.add_wait)(int(sm), rest)

    def add_form(self, sm: int, fields: list[str]) -> None:
        form, word, count = fields[0], int(fields[1], 16), int(fields[2])
        sample, before = self.forms[sm].get(form, (word, 0))
        self.forms[sm][form] = word if sets_scoreboard(word) else sample, before + count

    def add_wait(self, sm: int, fields: list[str]) -> None:
        key, (latency, least, reads) = (sm, fields[0], fields[1]), map(int, fields[2:])
        before = self.waits.get(key, Wait(least, latency, 0))
        self.waits[key] = Wait(*min(before[:2], (least, latency)), before.reads + reads)

    def seeds(self) -> list[int]:
        """A few of each operation, on which to try the architectures that have no such code."""
        words = ((sm, word) for sm in self.forms for word, _ in self.forms[sm].values())
        return [*{(sm, word & 0xFFF, word >> 87 & 0x1F): word for sm, word in words}.values()]

    def covered_reads(self, sm: int) -> float | None:
        """The share of reads whose kind the compiler was seen to allow within the latency."""
        waits = [wait for key, wait in self.waits.items() if key[0] == sm]
        covered = sum(wait.reads for wait in waits if wait.least <= wait.latency)
        return covered / sum(wait.reads for wait in waits) if waits else None
