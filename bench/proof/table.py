"""What WarpGuard's table says of instructions, which are integers of 128 bits here."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

# The numbering of sass/instruction.h.
FILES = {"R": 0, "UR": 256, "P": 368, "UP": 376}
NONE = 384
FIRST_SCHEDULE_BIT = 105
SPACES = ("none", "global", "shared", "local", "generic", "constant", "other")
TERM_KINDS = ("register", "immediate", "bank", "loaded", "code low", "code high", "special")

Description = dict[str, Any]


class Access(NamedTuple):
    space: int
    loads: int
    stores: int
    size: int
    base: int
    base_words: int
    scale: int
    uniform: int
    uniform_words: int
    bank: int
    offset: int


def name(number: int) -> str:
    prefix = max((prefix for prefix in FILES if FILES[prefix] <= number), key=FILES.__getitem__)
    return f"{prefix}{number - FILES[prefix]}"


def pack(words: Iterable[int]) -> bytes:
    return b"".join(word.to_bytes(16, "little") for word in words)


def with_field(word: int, first: int, width: int, value: int) -> int:
    mask = (1 << width) - 1
    return word & ~(mask << first) | (value & mask) << first


def unscheduled(word: int) -> int:
    """With a stall of 1, and no scoreboards."""
    return with_field(word, FIRST_SCHEDULE_BIT, 23, 0x7F1)


def sets_scoreboard(word: int) -> bool:
    return word >> 110 & 0x3F != 0x3F


class Table:
    def __init__(self, build: Path) -> None:
        self.tools = build / "tests" / "sass"

    def run(self, tool: str, *arguments: object, given: bytes = b"") -> list[str]:
        command = [str(self.tools / tool), *map(str, arguments)]
        done = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True)
        return done.stdout.decode().splitlines()

    def collect(self, files: Iterable[Path]) -> list[str]:
        return self.run("collect_forms", given=b"".join(bytes(file) + b"\n" for file in files))

    def describe(self, sm: int, words: list[int]) -> list[Description | None]:
        return [json.loads(line) for line in self.run("describe_forms", sm, given=pack(words))]

    def rows(self, sm: int) -> list[tuple[str, int]]:
        """Each shape of each row, as its name and its bare bits."""
        lines = map(str.split, self.run("describe_forms", sm, "rows"))
        return [(f"{text} {int(code):#x}/{row}", int(bits, 16)) for code, row, text, bits in lines]


def row_name(description: Description) -> str:
    code, row = description["row"]
    return f"{description['mnemonic']} {code:#x}/{row}"


def spread(word: int, description: Description) -> int:
    """Give each operand registers of its own, with room between, so that none hides another."""
    free = {"R": 4, "UR": 4, "P": 1, "UP": 1}
    done = set()
    for first, width, number, count in description["fields"]:
        if number == NONE or first in done:
            continue
        done.add(first)
        file = name(number).rstrip("0123456789")
        if file == "R" and free[file] + count > 248:
            free[file] = 4
        word = with_field(word, first, width, free[file])
        free[file] += {"R": (count + 7) // 4 * 4, "UR": 8}.get(file, 1)
    return word
