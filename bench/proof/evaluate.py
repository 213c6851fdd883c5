"""Runs nvdisasm's text of an instruction on chosen values, to test what the table says it means."""

import random
import re
import struct
from collections.abc import Callable, Iterator

from proof.compare import BRACKETS, address_in, size_in
from proof.table import FILES, NONE, TERM_KINDS, Description
from proof.text import Text, registers

WORD = (1 << 32) - 1
CODE_BASE = 0x7F12_0000_0000
PREDICATE = re.compile(r"!?U?P[T\d]")
TRIALS = 4
LARGEST_CARRY = 3

Cell = tuple[object, ...]  # a register, a word of a bank, a word loaded, or a special register


class State(dict[Cell, int]):
    """Gives each cell a value when it is first read."""

    def __init__(self, fill: Callable[[], int]) -> None:
        self.fill = fill

    def __missing__(self, cell: Cell) -> int:
        self[cell] = self.fill()
        return self[cell]


def signed(value: int, bits: int = 32) -> int:
    return value - (value >> (bits - 1) << bits)


class Machine:
    """Each method gives the whole result of the instruction of its name, or None."""

    def __init__(self, text: Text, state: State, offset: int) -> None:
        self.text, self.state, self.offset = text, state, offset
        self.target, *self.sources = [o for o in text.operands if not PREDICATE.fullmatch(o)]
        last = text.operands.index(self.sources[-1] if self.sources else self.target)
        self.conditions = [o for o in text.operands[last + 1 :] if PREDICATE.fullmatch(o)]
        self.words = 2 if text.has("64") or text.name == "MOV64IUR" else 1

    def truth(self, operand: str) -> int:
        value = self.state["register", registers(operand)[0]] & 1 if registers(operand) else 1
        return value ^ operand.startswith("!")

    def carry(self) -> int:
        return sum(map(self.truth, self.conditions)) if self.text.has("X") else 0

    def cells(self, operand: str, words: int) -> list[Cell]:
        if match := re.match(r"c\[(\w+)\]\[(.*)\]", operand):
            base, _, uniform, offset = address_in(match[2])
            index = min(base, uniform)
            if index == NONE:
                offset &= 0x1FFFF if self.text.name == "LDCU" else 0xFFFF
            return [("bank", index, int(match[1], 16), offset + 4 * i) for i in range(words)]
        return [("register", first + i) for first in registers(operand) for i in range(words)]

    def value(self, operand: str, words: int = 1) -> int:
        bare = operand.lstrip("-~")
        if bare.startswith("0x"):
            value = int(bare, 16)
        else:
            value = sum(self.state[c] << 32 * i for i, c in enumerate(self.cells(bare, words)))
        value = {"-": -value, "~": ~value}.get(operand[0], value)
        return value & (1 << 32 * words) - 1

    def mov(self) -> int | None:
        return self.value(self.sources[0], self.words) if len(self.sources) == 1 else None

    mov64iur = r2ur = mov

    def sel(self) -> int | None:
        return self.value(self.sources[not self.truth(self.conditions[0])], self.words)

    def fsel(self) -> int | None:
        if self.text.modifiers or any(re.match(r"\||-[|URc]", o) for o in self.sources):
            return None
        chosen = self.sources[not self.truth(self.conditions[0])]
        return self.value(chosen) if re.match(r"U?R|c\[", chosen) else float_bits(chosen, "f")

    def hfma2(self) -> int | None:
        if self.sources[:2] != ["-RZ", "RZ"] or len(self.sources) != 4:
            return None
        if set(self.text.modifiers) - {"MMA"}:
            return None
        return float_bits(self.sources[2], "e") << 16 | float_bits(self.sources[3], "e")

    def iadd3(self) -> int | None:
        if set(self.text.modifiers) - {"X", "64", "32"}:
            return None
        return sum(self.value(source, self.words) for source in self.sources) + self.carry()

    iadd = viadd = iadd3

    def lea(self) -> int | None:
        a, b, *upper, shift = self.sources
        if not self.text.has("HI"):
            return (self.value(a) << int(shift, 16)) + self.value(b) + self.carry()
        low = self.value(a.lstrip("-~"))
        pair = self.value(upper[0]) << 32 | low if upper else signed(low)
        pair = {"-": -pair, "~": ~pair}.get(a[0], pair)
        return (pair << int(shift, 16) >> 32) + self.value(b) + self.carry()

    def imad(self) -> int | None:
        a, b = (self.value(source) for source in self.sources[:2])
        product = a * b if self.text.has("U32") else signed(a) * signed(b)
        addend = self.value(self.sources[2], 2 if self.text.has("WIDE", "HI") else 1)
        return product + addend + self.carry() >> 32 * self.text.has("HI")

    def shf(self) -> int | None:
        low, count, high = map(self.value, self.sources)
        bits = 64 if self.text.has("U64", "S64") else 32
        count = count % bits if self.text.has("W") else min(count, bits)
        pair = high << 32 | low
        if self.text.has("L"):
            return pair << count >> 32 * self.text.has("HI")
        pair = signed(pair, 64) if self.text.has("S32", "S64") else pair
        return pair >> count >> 32 * self.text.has("HI")

    def lop3(self) -> int | None:
        a, b, c, table = map(self.value, self.sources)
        result = 0
        for row in range(8):
            if table >> row & 1:
                result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result

    def prmt(self) -> int | None:
        low, selector, high = map(self.value, self.sources)
        result = 0
        for i in range(4):
            byte = (high << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xFF
            result |= (0xFF * (byte >> 7) if selector >> 4 * i & 8 else byte) << 8 * i
        return None if self.text.modifiers else result

    def cs2r(self) -> int | None:
        if self.sources[0] == "SRZ":
            return 0
        return self.state["special", 0] | self.state["special", 1] << 32

    s2r = s2ur = cs2ur = cs2r

    def lepc(self) -> int | None:
        return CODE_BASE + (int(self.sources[0], 16) if self.sources else self.offset)

    def ld(self) -> int | None:
        words = size_in(self.text) // 4
        if not words or self.text.has("256") or set(self.conditions) - {"PT", "UPT"}:
            return None
        if (match := BRACKETS.match(self.sources[0])) and match[1] == "c":
            return self.value(self.sources[0], words)
        return sum(self.state["loaded", 4 * i] << 32 * i for i in range(words))

    ldg = lds = ldl = ldc = ldcu = ld

    def result(self, register: int) -> int | None:
        method = getattr(self, self.text.name.lower().removeprefix("u"))
        whole: int | None = method()
        if whole is None:
            return None
        return whole >> 32 * (register - registers(self.target)[0]) & WORD


class Unprintable(Exception):
    """nvdisasm prints no payload of a NaN."""


def float_bits(number: str, form: str) -> int:
    if "NAN" in number:
        raise Unprintable
    return int.from_bytes(struct.pack(f"<{form}", float(number)), "little")


def term_cell(term: list[int], word: int) -> Cell | None:
    kind, register, bank, value, _ = term
    cells: dict[str, Cell] = {
        "register": ("register", register),
        "bank": ("bank", register, bank, value),
        "loaded": ("loaded", value),
        "special": ("special", word),
    }
    return cells.get(TERM_KINDS[kind])


def term_value(term: list[int], word: int, state: State) -> int:
    kind, _, _, value, factor = term
    if cell := term_cell(term, word):
        value = state[cell]
    elif TERM_KINDS[kind].startswith("code"):
        value = CODE_BASE + value >> 32 * (TERM_KINDS[kind] == "code high")
    return value * factor & WORD


def holds(text: Text, offset: int, word: int, meaning: list[object], seed: int) -> bool:
    register, is_choice, has_rest, terms = meaning
    assert isinstance(register, int) and isinstance(terms, list)
    draw = random.Random(seed)

    def rest(state: State) -> int | None:
        result = Machine(text, state, offset).result(register)
        values = [term_value(term, word, state) for term in terms]
        if result is None or is_choice:
            return 0 if result in values else None
        return signed(result - sum(values) & WORD)

    state = State(lambda: draw.getrandbits(32))
    first = rest(state)
    if not has_rest or first is None:
        return first == 0
    # The rest does not depend on the terms, and with all else zero it is no more than a carry.
    changed = {cell: draw.getrandbits(32) for term in terms if (cell := term_cell(term, word))}
    state.update(changed)
    alone = State(int)
    alone.update(changed)
    carry = rest(alone)
    return rest(state) == first and carry is not None and abs(carry) <= LARGEST_CARRY


def is_move(text: Text, offset: int, register: int) -> bool:
    """Whether the result is always one and the same of its inputs."""
    draw = random.Random(0)
    origins = []
    for _ in range(8 * TRIALS):
        state = State(lambda: draw.getrandbits(draw.choice((4, 32))))
        result = Machine(text, state, offset).result(register)
        origins.append({cell for cell, value in state.items() if value == result})
        if not set.intersection(*origins):
            return False
    return True


def differences(ours: Description, text: Text, offset: int) -> Iterator[str]:
    meanings = {meaning[0]: meaning for meaning in ours["meanings"]}
    if not hasattr(Machine, text.name.lower().removeprefix("u")):
        if meanings:
            yield "a meaning that cannot be tested"
        return
    results = [number for number in ours["writes"] if number < FILES["P"]]
    for word, register in enumerate(results):
        try:
            if register not in meanings:
                if is_move(text, offset, register):
                    yield "a move without a meaning"
            elif not all(holds(text, offset, word, meanings[register], i) for i in range(TRIALS)):
                yield f"meaning {meanings[register]}"
        except Unprintable:
            pass
        except (IndexError, ValueError) as error:
            yield f"text that the evaluator cannot read ({error})"
