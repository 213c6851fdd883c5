"""Runs one thread through a check, from nvdisasm's text of it.

It knows only the instructions that checks use. It also keeps time, and fails where the hardware
would hand an instruction a stale value.
"""

import functools
import operator
import re
from dataclasses import dataclass, field

from support.sass import INSN

WORD = 0xFFFFFFFF
ALU_CYCLES, GUARD_CYCLES = 4, 12  # the least on any architecture
COMPARISONS = {"EQ": operator.eq, "NE": operator.ne, "LT": operator.lt, "GE": operator.ge}
TRANSFERS = ("RET", "CALL", "BRX", "BRA", "JMP")
ABSOLUTE = ("JMP", "CALL.ABS.NOINC")
LATE = ("LDC", "LDL", "LDG", "S2R", "STL", "STG")


@dataclass
class Code:
    """A code section: its bytes, nvdisasm's lines, and its relocated immediates by offset."""

    data: bytes
    lines: list
    immediates: dict


@dataclass
class Thread:
    values: dict  # by name: registers, uniform registers, predicates and special registers
    bank: dict
    host: dict  # words of mapped host memory, by address
    table: dict = field(default_factory=dict)  # words of the export table, which is read-only
    stack: dict = field(default_factory=dict)
    unfenced: dict = field(default_factory=dict)
    cycle: int = 0
    written: dict = field(default_factory=dict)
    loading: dict = field(default_factory=dict)
    storing: dict = field(default_factory=dict)
    reads: list = field(default_factory=list)

    def read(self, name, cycles=ALU_CYCLES):
        if name.startswith("!"):
            return not self.read(name[1:], cycles)
        if name in ("RZ", "URZ", "PT"):
            return name == "PT"
        if "0x" in name:
            return int(name, 16) & WORD
        assert name not in self.loading, f"{name} is read before its load has finished"
        assert self.cycle - self.written.get(name, -99) >= cycles, f"{name} is read too soon"
        self.reads.append(name)
        return self.values[name]

    def write(self, name, value):
        assert name not in self.loading and name not in self.storing, f"{name} is still in use"
        self.values[name] = value & WORD
        self.written[name] = self.cycle

    def words(self, name, count):
        return [self.read(f"R{int(name[1:]) + i}") for i in range(count)]

    def locate(self, operand, wide):
        base, _, offset = operand.strip("[]").partition("+")
        low, high = self.words(base, 2) if wide else (self.read(base), 0)
        return (high << 32 | low) + int(offset or "0", 16)


def look_up(table, *inputs):
    """LOP3: each bit of the result is the table's entry for that bit of the three inputs."""
    result = 0
    for row in range(8):
        if table >> row & 1:
            a, b, c = (x if row >> (2 - i) & 1 else ~int(x) for i, x in enumerate(inputs))
            result |= a & b & c
    return result


def access_memory(thread, name, operands):
    first, second = operands
    if name == "LDC":
        slot = re.fullmatch(r"c\[0x0\]\[(\w+)\]", second)[1]
        thread.write(first, thread.bank[int(thread.read(slot))])
    elif name == "LDL":
        thread.write(first, thread.stack[thread.locate(second, False)])
    elif name == "STL":
        assert thread.locate(first, False) >= thread.values["R1"], "below the stack pointer"
        thread.stack[thread.locate(first, False)] = thread.read(second)
    elif name == "LDG.E.STRONG.SYS":
        place = thread.locate(second, True)
        thread.write(first, (thread.host if place in thread.host else thread.table)[place])
    else:
        assert name == "STG.E.128.STRONG.SYS", f"unknown instruction {name}"
        start = thread.locate(first, True)
        thread.unfenced |= {start + 4 * i: word for i, word in enumerate(thread.words(second, 4))}


def execute(thread, name, operands):
    if name in ("NOP", "ERRBAR"):
        return
    if name == "MEMBAR.SC.SYS":
        thread.host |= thread.unfenced
    elif name.startswith(("LD", "ST")):
        access_memory(thread, name, operands)
    elif name.startswith("ISETP"):
        _, comparison, kind, combination = name.split(".")
        assert (kind, operands[1]) == ("U32", "PT")
        a, b, other = map(thread.read, operands[2:])
        result = COMPARISONS[comparison](a, b)
        thread.write(operands[0], result & other if combination == "AND" else result | other)
    elif name == "LOP3.LUT" and operands[0].startswith("P"):
        assert operands[1] == "RZ"
        a, b, c, table, other = map(thread.read, operands[2:])
        thread.write(operands[0], bool(look_up(table, a, b, c) & WORD or other))
    elif name == "P2R":
        assert operands[1:] == ["PR", "RZ", "0x7f"]
        thread.write(operands[0], sum(thread.read(f"P{i}", GUARD_CYCLES) << i for i in range(7)))
    elif name == "R2P":
        assert operands[2] == "0x7f"
        packed = thread.read(operands[1])
        for i in range(7):
            thread.write(f"P{i}", packed >> i & 1)
    else:
        inputs = [thread.read(operand) for operand in operands[1:] if "PT" not in operand]
        thread.write(operands[0], ARITHMETIC[name](*inputs))


ARITHMETIC = {
    "MOV": lambda a: a,
    "S2R": lambda a: a,
    "IADD3": lambda a, b, c: a + b + c,
    "IMAD": lambda a, b, c: a * b + c,
    "LEA": lambda a, b, shift: (a << shift) + b,
    "LOP3.LUT": lambda a, b, c, table: look_up(table, a, b, c),
    "SHF.R.U32.HI": lambda low, shift, high: high >> shift,
    "SHF.L.W.U32.HI": lambda low, shift, high: (high << 32 | low) << shift >> 32,
}


def wait(thread, mask):
    for pending in (thread.loading, thread.storing) if mask else ():
        for name in [name for name, scoreboard in pending.items() if mask >> scoreboard & 1]:
            del pending[name]


@functools.cache
def parse(text):
    return re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", text).groups()


def destination(thread, name, rest):
    """Where a branch, a direct call or a jump through a table of the check's own goes."""
    *index, base = rest.split()
    assert name in (("RET.REL.NODEC",) if index else ("BRA", "CALL.REL.NOINC"))
    low, high = thread.words(index[0], 2) if index else (0, 0)
    return int(base, 16) + (high << 32 | low)


def evaluate(code, entry, own, thread):
    """Run the check at `entry`, in which the site's own instruction lies at `own`.

    Gives None at a trap, and otherwise the last instruction's name and where it went: to `own`, or
    straight to an address or to an offset before the check.
    """
    offset = entry
    for _ in code.lines:
        text = code.lines[offset // INSN]
        control = int.from_bytes(code.data[offset : offset + INSN], "little") >> 105
        guard, name, rest = parse(text)
        operands = rest.split(", ") if rest else []
        if offset in code.immediates and not name.startswith(TRANSFERS):
            operands[operands.index("0x0")] = hex(code.immediates[offset])
        wait(thread, control >> 11 & 0x3F)
        here, offset = offset, offset + INSN
        if not guard or thread.read(guard, GUARD_CYCLES):
            if name == "BPT.TRAP":
                return None
            thread.reads = []
            if name.startswith(TRANSFERS):
                if here == own or name in ABSOLUTE:
                    offset = own if here == own else code.immediates[here]
                else:
                    offset = destination(thread, name, rest)
                if here == own or name in ABSOLUTE or offset < entry:
                    assert not thread.loading and not thread.storing, "a load or store is left open"
                    return name, offset
            else:
                execute(thread, name, operands)
            if name.startswith(LATE) and not name.startswith("ST"):
                thread.loading[operands[0]] = control >> 5 & 7
                del thread.written[operands[0]]
            if name.startswith(LATE) and name != "S2R":
                thread.storing |= dict.fromkeys(thread.reads, control >> 8 & 7)
        thread.cycle += control & 15
    raise AssertionError("the check loops")
