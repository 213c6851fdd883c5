"""Compares the table with nvdisasm on one architecture."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field

from proof import compare, evaluate
from proof.nvdisasm import Disassembler
from proof.table import (
    FIRST_SCHEDULE_BIT,
    NONE,
    Table,
    row_name,
    sets_scoreboard,
    spread,
    unscheduled,
    with_field,
)
from proof.text import Text

GUESSES = 48


@dataclass
class Result:
    sm: int
    instructions: int = 0
    forms: int = 0
    mutants: int = 0
    rows: set[str] = field(default_factory=set)
    unlisted: list[str] = field(default_factory=list)  # rows of real forms that nvdisasm rejects
    all_rows: frozenset[str] = frozenset()
    faults: list[str] = field(default_factory=list)


class Prover:
    def __init__(self, table: Table, nvdisasm: Disassembler, sm: int) -> None:
        self.table, self.nvdisasm, self.sm = table, nvdisasm, sm
        self.result = Result(sm)

    def fault(self, what: str, word: int, text: str | None, ours: str = "") -> None:
        self.result.faults.append(
            f"sm_{self.sm} {word:#034x} {text}: {what}{ours and f' ({ours})'}"
        )

    def spread(self, words: list[int]) -> list[int]:
        described = zip(words, self.table.describe(self.sm, words), strict=True)
        return [*dict.fromkeys(spread(word, ours) for word, ours in described if ours)]

    def compare(self, words: list[int]) -> list[int]:
        """Compares those that both know, and returns them."""
        texts = self.nvdisasm.texts(self.sm, words)
        both = [
            (16 * i, words[i], ours, Text.parse(whole))
            for i, ours in enumerate(self.table.describe(self.sm, words))
            if ours and (whole := texts[i])
        ]
        charted = [word for _, word, ours, _ in both if compare.is_charted(ours)]
        marks = dict(zip(charted, self.nvdisasm.marks(self.sm, charted), strict=True))
        for offset, word, ours, text in both:
            self.result.rows.add(row_name(ours))
            theirs = compare.corrected(
                self.sm, text, marks.get(word) or compare.marks_in_text(text)
            )
            found = compare.differences(ours, text, theirs, offset)
            for what in found or evaluate.differences(ours, text, offset):
                self.fault(what, word, text.whole, ours["text"])
        return [word for _, word, _, _ in both]

    def prove_forms(self, words: list[int]) -> list[int]:
        texts = self.nvdisasm.texts(self.sm, words)
        described = self.table.describe(self.sm, [unscheduled(word) for word in words])
        for word, ours, text in zip(words, described, texts, strict=True):
            if not ours:
                self.fault("unknown", word, text)
                continue
            if not text:
                self.result.unlisted.append(row_name(ours))
            if sets_scoreboard(word) and not ours["late"]:
                self.fault("it has a scoreboard, but its row is not late", word, text)
            for what in compare.compare_names(ours, Text.parse(text)) if text else ():
                self.fault(what, word, text, ours["text"])
        spread_out = self.spread([word for word, text in zip(words, texts, strict=True) if text])
        compared = self.compare(spread_out)
        for word in set(spread_out) - set(compared):
            self.fault("an operand's field is wrong", word, None)
        self.result.forms = sum(map(bool, texts))
        return compared

    def guesses(self, foreign: list[int]) -> Iterator[int]:
        """Each row with the modifiers of real code, and with random ones."""
        draw = random.Random(self.sm)
        for _, bare in self.table.rows(self.sm):
            for word in foreign:
                if (word ^ bare) & 0x1FF == 0:
                    yield with_field(with_field(word, 0, 12, bare), 91, 1, bare >> 91)
            for attempt in range(GUESSES):
                word = unscheduled(bare | 7 << 12)
                for bit in draw.sample([*range(70, 91), *range(59, 64), 32, 33, 47], attempt // 6):
                    word |= 1 << bit
                yield word

    def prove_mutants(self, real: list[int], foreign: list[int]) -> None:
        """Flips each bit of some forms. Whatever the table still knows must still be right."""
        guesses = self.spread([*dict.fromkeys(self.guesses(foreign))])
        texts = self.nvdisasm.texts(self.sm, guesses)
        words = real + [word for word, text in zip(guesses, texts, strict=True) if text]
        seeds, mutants = set(), {}
        for word, ours in zip(words, self.table.describe(self.sm, words), strict=True):
            assert ours
            if (kind := (row_name(ours), word & 0xFFF, word >> 91 & 1)) in seeds:
                continue
            seeds.add(kind)
            word = unscheduled(word)
            mutants[word] = mutants[with_field(word, 12, 4, 0)] = True
            inner = {  # of an operand's field, only the ends can be in doubt
                bit
                for first, width, number, _ in ours["fields"]
                for bit in range(first + (number == NONE), first + width - (number == NONE))
                if number != NONE or width > 8
            }
            for bit in set(range(16, FIRST_SCHEDULE_BIT)) - inner:
                mutants[word ^ 1 << bit] = True
        self.result.mutants = len(self.compare(self.spread([*mutants])))
        self.result.all_rows = frozenset(row for row, _ in self.table.rows(self.sm))


def prove(prover: Prover, forms: list[tuple[int, int]], foreign: list[int] | None) -> Result:
    """With mutants, unless `foreign` is None: the forms of other architectures, as seeds."""
    prover.result.instructions = sum(count for _, count in forms)
    real = prover.prove_forms([word for word, _ in forms]) if forms else []
    if foreign is not None:
        prover.prove_mutants(real, foreign)
    return prover.result
