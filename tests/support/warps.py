"""Runs a warp's lanes in step through a judge, from nvdisasm's text of it."""

import functools
import operator
import re
from dataclasses import dataclass, field

from support.evaluator import ARITHMETIC, WORD, look_up
from support.sass import INSN

ORDERS = {name: getattr(operator, name.lower()) for name in ("EQ", "NE", "LT", "LE", "GT", "GE")}
SHARED_WINDOW, LOCAL_WINDOW, WINDOW_BYTES = 0x7F10_0000_0000, 0x7F12_0000_0000, 1 << 24
MOST_STEPS = 5000


@dataclass
class Lane:
    values: dict  # by name: registers, predicates and special registers
    bank: dict  # words, like the two memories
    memory: dict
    stack: dict = field(default_factory=dict)

    def read(self, name):
        if name.startswith("!"):
            return not self.read(name[1:])
        if name.startswith("-R"):
            return -self.read(name[1:]) & WORD
        if name in ("RZ", "PT"):
            return int(name == "PT")
        if name.startswith("c["):
            return self.bank[self.locate(name[6:])]
        return int(name, 16) & WORD if "0x" in name else self.values[name]

    def words(self, name, count):
        return [0] * count if name == "RZ" else [self.values[n] for n in row(name, count)]

    def write(self, name, *words):
        for own, word in zip(row(name, len(words)), words, strict=True):
            self.values[own] = int(word) & WORD

    def locate(self, operand, wide=False):
        base, _, offset = operand.strip("[]").replace(".64", "").partition("+")
        low, high = self.words(base, 2) if wide else (self.read(base), 0)
        return (high << 32 | low) + int(offset or "0", 16)


def row(name, count):
    return [name] if count == 1 else [f"R{int(name[1:]) + i}" for i in range(count)]


def access(lane, name, first, second):
    count = 4 if ".128" in name else 2 if ".64" in name else 1
    space = {"C": lane.bank, "L": lane.stack, "G": lane.memory}[name[2]]
    operand = (first if name.startswith("ST") else second).removeprefix("c[0x0]")
    start = lane.locate(operand, name[2] == "G")
    if name.startswith("LD"):
        lane.write(first, *(space[start + 4 * i] for i in range(count)))
    else:
        space.update({start + 4 * i: word for i, word in enumerate(lane.words(second, count))})


def compare(lane, name, operands):
    _, order, _, combination, *extended = name.split(".")
    a, b, other, *chain = map(lane.read, operands[2:])
    result = chain[0] if extended and a == b else ORDERS[order](a, b)
    lane.write(operands[0], result & other if combination == "AND" else result | other)


def add(lane, name, operands):
    target, *rest = operands
    carries = [rest.pop(0) for _ in range(2) if rest[0].startswith("P")]
    total = sum(map(lane.read, rest))
    lane.write(target, total)
    if carries:
        lane.write(carries[0], total >> 32)


def execute(lane, name, operands):
    if name in ("NOP", "ERRBAR", "MEMBAR.SC.SYS"):
        return
    if name.startswith(("LD", "ST")):
        access(lane, name, *operands)
    elif name.startswith("ISETP"):
        compare(lane, name, operands)
    elif name.startswith("IADD3"):
        add(lane, name, operands)
    elif name.startswith("QSPC"):
        window = LOCAL_WINDOW if name.endswith(".L") else SHARED_WINDOW
        lane.write(operands[0], 0 <= lane.locate(operands[2], True) - window < WINDOW_BYTES)
    elif name == "LOP3.LUT" and operands[0].startswith("P"):
        a, b, c, table, other = map(lane.read, operands[2:])
        lane.write(operands[0], bool(look_up(table, a, b, c) & WORD or other))
    elif name == "SEL":
        lane.write(operands[0], lane.read(operands[1 if lane.read(operands[3]) else 2]))
    elif name == "R2P":
        lane.values |= {f"P{i}": lane.read(operands[1]) >> i & 1 for i in range(7)}
    else:
        inputs = [lane.read(operand) for operand in operands[1:] if "PT" not in operand]
        lane.write(operands[0], ARITHMETIC[name](*inputs))


@functools.cache
def split(text):
    guard, name, rest = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", text).groups()
    return guard or "PT", name, re.split(", | ", rest)


def run_warp(lines, offset, lanes):
    """The offset that the judge returns to, or None if it traps."""
    for _ in range(MOST_STEPS):
        guard, name, operands = split(lines[offset // INSN])
        running = [lane for lane in lanes if lane.read(guard)]
        offset += INSN
        if not running:
            continue
        if name == "BPT.TRAP":
            return None
        if name.startswith("RET"):
            (back,) = {lane.locate(operands[0], True) for lane in lanes}
            return back + int(operands[1], 16)
        if name.startswith("BRA"):
            assert "ANY" in name or len(running) == len(lanes), "the lanes part"
            offset = int(operands[-1], 16)
        elif name == "VOTE.ANY":
            verdict = any(lane.read(operands[-1]) for lane in running)
            for lane in running:
                lane.write(operands[-2], verdict)
        else:
            for lane in running:
                execute(lane, name, operands)
    raise AssertionError("the judge loops")
