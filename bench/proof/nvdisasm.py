"""What nvdisasm says of instructions: their text, and the registers in its chart of life ranges."""

import re
import struct
import subprocess
import tempfile
from pathlib import Path

from proof.table import FILES, pack

NOP = 0x000FC000000000000000000000007918
EXIT = 0x000FEA0003800000000000000000794D
CHART_BATCH = 8000
COLUMNS = {"GPR": "R", "UGPR": "UR", "PRED": "P", "UPRED": "UP"}
INSTRUCTION = re.compile(r"^\s*/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;", re.MULTILINE)
MALFORMED = re.compile(r"INVALID|\?\?\?|__HIR")

Marks = tuple[set[int], set[int]]  # read, written


def cubin(sm: int, code: bytes) -> bytes:
    """The least that nvdisasm takes for a kernel, since it charts no raw code."""
    names = b"\0.strtab\0.symtab\0.text.k\0k\0.nv.compat\0"
    symbols = bytes(24) + struct.pack(
        "<IBBHQQ", names.index(b"\0k") + 1, 0x12, 0x10, 3, 0, len(code)
    )
    exact_target = bytes([2, 9, sm >= 90, 0])
    body = b"".join(part.ljust(64, b"\0") for part in (names, symbols, exact_target)) + code
    sections = [  # name, type, flags, offset, size, link, info, alignment, entry size
        (b".strtab", 3, 0, 64, len(names), 0, 0, 1, 0),
        (b".symtab", 2, 0, 128, len(symbols), 1, 1, 8, 24),
        (b".text.k", 1, 6, 256, len(code), 2, 1 | (255 << 24 if sm < 90 else 0), 128, 0),
        (b".nv.compat", 0x70000086, 0, 192, len(exact_target), 0, 0, 4, 0),
    ]
    headers = bytes(64) + b"".join(
        struct.pack("<IIQQQQIIQQ", names.index(title), kind, flags, 0, *rest)
        for title, kind, flags, *rest in sections
    )
    identity = b"\x7fELF\2\1\1\x41\x08".ljust(16, b"\0")
    fields = 2, 190, 1, 0, 0, 64 + len(body), 0x06000004 | sm << 8, 64, 56, 0, 64, 5, 1
    return identity + struct.pack("<HHIQQQIHHHHHH", *fields) + body + headers


def chart_columns(heading: list[str]) -> dict[int, int]:
    """The heading names each file, and below that spells each register's number downwards."""
    columns, start = {}, 0
    for title in heading[0].split("|"):
        for at in range(start, start + len(title)):
            if heading[-1][at].isdigit():
                number = int("".join(line[at] for line in heading[1:]))
                columns[at] = FILES[COLUMNS[title.strip()]] + number
        start += len(title) + 1
    return columns


def read_chart(listing: str) -> dict[int, Marks]:
    heading: list[str] = []
    columns = None
    marks = {}
    for line in listing.splitlines():
        chart = line.partition("// |")[2]
        if chart and columns is None:
            heading.append(chart)
            columns = chart_columns(heading) if "#" in chart else None
        elif columns and (match := INSTRUCTION.match(line)):
            found = [(columns[mark.start()], mark[0]) for mark in re.finditer("[vx^]", chart)]
            marks[int(match[1], 16) // 16] = (
                {number for number, mark in found if mark != "^"},
                {number for number, mark in found if mark != "v"},
            )
    return marks


class Disassembler:
    def __init__(self, program: Path) -> None:
        self.program = program

    def run(self, content: bytes, *options: str) -> subprocess.CompletedProcess[str]:
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            command = [str(self.program), *options, file.name]
            return subprocess.run(command, capture_output=True, text=True, errors="replace")

    def texts(self, sm: int, words: list[int]) -> list[str | None]:
        """None for what it rejects. It prints nothing until all of those are taken out."""
        options = "--binary", f"SM{sm}a" if sm >= 90 else f"SM{sm}", "--no-dataflow"
        rejected: set[int] = set()
        while True:
            done = self.run(
                pack(NOP if i in rejected else w for i, w in enumerate(words)), *options
            )
            if done.returncode == 0:
                break
            more = {int(at, 16) // 16 for at in re.findall(r"at address 0x(\w+)", done.stderr)}
            if more <= rejected:
                raise RuntimeError(f"nvdisasm failed on sm_{sm}: {done.stderr[:500]}")
            rejected |= more
        found = {int(at, 16) // 16: text for at, text in INSTRUCTION.findall(done.stdout)}
        return [
            None if i in rejected or MALFORMED.search(found.get(i, "???")) else found[i]
            for i in range(len(words))
        ]

    def marks(self, sm: int, words: list[int]) -> list[Marks]:
        """For instructions that it accepts and that transfer no control."""
        result = []
        for start in range(0, len(words), CHART_BATCH):
            batch = words[start : start + CHART_BATCH]
            options = "--print-code", "--life-range-mode", "narrow"
            done = self.run(cubin(sm, pack([*batch, EXIT])), *options)
            if done.returncode != 0:
                raise RuntimeError(f"nvdisasm failed on sm_{sm}: {done.stderr[:500]}")
            chart = read_chart(done.stdout)
            result += [chart[i] for i in range(len(batch))]
        return result
