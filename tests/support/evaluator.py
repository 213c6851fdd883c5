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
BANK_SLOT = re.compile(r"c\[0x0\]\[(\w+)\]")


@dataclass
class Code:
    """A code section: its bytes, nvdisasm's lines, and its relocated immediates by offset."""

    data: bytes
    lines: list
    immediates: dict

    @functools.cached_property
    def steps(self):
        """The instructions that have run, decoded, by offset."""
        return {}


@functools.cache
def constant(name):
    return name == "PT" if name in ("RZ", "URZ", "PT") else int(name, 0) & WORD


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
        if name not in self.values:
            return not self.read(name[1:], cycles) if name[0] == "!" else constant(name)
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


@functools.cache
def rows_of(table):
    """For each row that is set, the masks that invert the inputs that are clear in it."""
    return [[(row >> i & 1) - 1 for i in (2, 1, 0)] for row in range(8) if table >> row & 1]


def look_up(table, a, b, c):
    """LOP3: each bit of the result is the table's entry for that bit of the three inputs."""
    result = 0
    for x, y, z in rows_of(table):
        result |= (a ^ x) & (b ^ y) & (c ^ z)
    return result


def access_memory(thread, name, operands):
    first, second = operands
    if name == "LDC":
        slot = BANK_SLOT.fullmatch(second)[1]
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
        raise AssertionError(f"unknown instruction {name}")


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
    for pending in (thread.loading, thread.storing):
        for name in [name for name, scoreboard in pending.items() if mask >> scoreboard & 1]:
            del pending[name]


class Step:
    """What can be known of an instruction before it runs. Checks run thousands of times."""

    def __init__(self, code, offset):
        text = code.lines[offset // INSN]
        control = int.from_bytes(code.data[offset : offset + INSN], "little") >> 105
        self.stall, self.waits = control & 15, control >> 11 & 0x3F
        self.guard, name, self.rest = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", text).groups()
        self.name, self.transfers = name, name.startswith(TRANSFERS)
        self.operands = self.rest.split(", ") if self.rest else []
        if offset in code.immediates and not self.transfers:
            self.operands[self.operands.index("0x0")] = hex(code.immediates[offset])
        self.compute = name in ARITHMETIC and self.operands[0][0] != "P" and ARITHMETIC[name]
        self.inputs = [operand for operand in self.operands[1:] if "PT" not in operand]
        self.loads = name.startswith(LATE) and not name.startswith("ST")
        self.holds = name.startswith(LATE) and name != "S2R"
        self.load_scoreboard, self.hold_scoreboard = control >> 5 & 7, control >> 8 & 7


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
    offset, steps, read = entry, code.steps, thread.read
    for _ in code.lines:
        step = steps.get(offset) or steps.setdefault(offset, Step(code, offset))
        name = step.name
        if step.waits:
            wait(thread, step.waits)
        here, offset = offset, offset + INSN
        if not step.guard or read(step.guard, GUARD_CYCLES):
            thread.reads = []
            if step.compute:
                thread.write(step.operands[0], step.compute(*map(read, step.inputs)))
            elif name == "BPT.TRAP":
                return None
            elif step.transfers:
                if here == own or name in ABSOLUTE:
                    offset = own if here == own else code.immediates[here]
                else:
                    offset = destination(thread, name, step.rest)
                if here == own or name in ABSOLUTE or offset < entry:
                    assert not thread.loading and not thread.storing, "a load or store is left open"
                    return name, offset
            else:
                execute(thread, name, step.operands)
            if step.loads:
                thread.loading[step.operands[0]] = step.load_scoreboard
                del thread.written[step.operands[0]]
            if step.holds:
                thread.storing |= dict.fromkeys(thread.reads, step.hold_scoreboard)
        thread.cycle += step.stall
    raise AssertionError("the check loops")
