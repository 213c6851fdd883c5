"""Random kernels are simulated with their captures, to see that each access gets its object."""

import operator
import random
import re
import struct
from collections import Counter, defaultdict

from flow.test_origins import describe

from support.sass import INSN
from support.synthetic import PARAM_BASE, Cubin, insn, move, record

ALWAYS, NOT, MASK = 7, 8, 0xFFFFFFFF
PAIRS, PARAMETERS, SLOTS = (4, 6, 16, 18, 24), 3, 2
FLAGS, PARAM_BYTES = 8 * PARAMETERS, 8 * PARAMETERS + 8  # two words follow the pointers
NUMBERS = 0, 0, 1, 2, 0x100, MASK
COMPARED, SAVED = 0, 20  # registers
COMBINATIONS = operator.and_, operator.or_, operator.xor


def signed(word):
    return (word ^ 1 << 31) - (1 << 31)


class RandomKernel:
    """Moves pointers about. Each instruction has a guard, and a meaning for the simulation."""

    def __init__(self, cubin, callee, choose):
        self.unit, self.steps = cubin.kernel(), [(ALWAYS, "stack")]
        self.unit.records += record(0x0A, struct.pack("<IHH", 0, PARAM_BASE, PARAM_BYTES))
        self.unit.records += struct.pack("<BBH", 3, 0x19, PARAM_BYTES)
        self.emit(insn(0x810, 1 << 16 | 1 << 24 | (-16 & MASK) << 32, 0x7FFE0FF), ALWAYS, "stack")
        for pair in PAIRS:
            self.parameter(pair, choose.randrange(PARAMETERS), ALWAYS)
        for slot in range(SLOTS):
            self.spill(PAIRS[slot], slot, ALWAYS)
        self.emit(move(SAVED, 0), ALWAYS, "save", ALWAYS | NOT, 0)
        self.number(choose, ALWAYS)
        self.compare(choose, 0, ALWAYS, ALWAYS)
        self.number(choose, ALWAYS)
        self.compare(choose, 1, ALWAYS, ALWAYS)
        self.fill(callee, choose)

    def fill(self, callee, choose):
        starts, branches = [], []
        for _ in range(choose.randrange(10, 40)):
            starts.append(len(self.steps))
            guard = choose.choice([ALWAYS, ALWAYS, ALWAYS, 0, NOT, 1, NOT | 1])
            if choose.random() < 0.15:
                branches.append(len(self.steps))
                self.emit(bytes(INSN), choose.choice([0, NOT, 1]), "branch")
            elif choose.random() < 0.25:
                self.change_predicate(choose, choose.choice([ALWAYS, ALWAYS, guard]))
            elif choose.random() < 0.03:
                self.call(callee, choose)
            else:
                self.add(choose, guard)
        self.unit.exit()
        for at in branches:
            guard, target = self.steps[at][0], choose.choice(starts)
            rest = self.unit.code[(at + 1) * INSN :]
            del self.unit.code[at * INSN :]
            self.unit.relative(0x947, target * INSN, guard=guard)
            self.unit.code += rest
            self.steps[at] += (target,)

    def emit(self, code, guard, *meaning):
        self.unit.code += code[:1] + bytes([code[1] & 15 | guard << 4]) + code[2:]
        self.steps.append((guard, *meaning))

    def parameter(self, to, index, guard):
        code = insn(0xB82, to << 16 | 0xFF << 24 | PARAM_BASE + 8 * index << 38, 0xA00)
        self.emit(code, guard, "parameter", to, index)

    def spill(self, source, slot, guard):
        code = insn(0x387, 1 << 24 | source << 32 | 8 * slot << 40, 0x100A00)
        self.emit(code, guard, "copy", [(-2 - 2 * slot + h, source + h) for h in (0, 1)])

    def call(self, callee, choose):
        self.unit.call(callee)
        self.steps += [(ALWAYS, "idle"), (ALWAYS, "idle"), (ALWAYS, "call")]
        self.parameter(6, choose.randrange(PARAMETERS), ALWAYS)

    def number(self, choose, guard):
        """From memory, or some bytes of the parameters."""
        size = choose.randrange(5)
        where = FLAGS + (choose.randrange(8) & -(1 << size // 2))
        if choose.random() < 0.3:
            self.emit(insn(0x381, COMPARED << 16 | 2 << 24, 0x1E0900), guard, "number")
        else:
            code = insn(0xB82, COMPARED << 16 | 0xFF << 24 | PARAM_BASE + where << 38, size << 9)
            self.emit(code, guard, "flag", where, 1 << size // 2, size % 2)

    def compare(self, choose, to, other, guard, register=COMPARED):
        orders = choose.choice([2, 5, 2, 5, choose.randrange(8)])
        number, is_signed = choose.choice(NUMBERS) * (register == COMPARED), choose.randrange(2)
        combination = choose.randrange(3) * (other != ALWAYS)
        high = 0x700070 | is_signed << 9 | combination << 10 | orders << 12 | to << 17 | other << 23
        meaning = to, register, orders, number, is_signed, combination, other
        self.emit(insn(0x80C, register << 24 | number << 32, high), guard, "compare", *meaning)

    def change_predicate(self, choose, guard):
        to, kind = choose.randrange(2), choose.choice("NCCCBLSSSRR")
        inputs = [choose.choice([ALWAYS, ALWAYS, 0, NOT, 1, NOT | 1]) for _ in range(3)]
        if kind == "N":
            self.number(choose, guard)
        elif kind == "C":
            self.compare(choose, to, inputs[0], guard)
        elif kind == "R":
            self.compare(choose, to, ALWAYS, guard, SAVED)
        elif kind == "B":
            register, mask = choose.choice([COMPARED, SAVED]), choose.choice([1, 2, 0x100])
            code = insn(0x812, 0xFF << 16 | register << 24 | mask << 32, 0x780C0FF | to << 17)
            self.emit(code, guard, "bits", to, register, mask)
        elif kind == "L":
            table = choose.choice([0x80, 0x40, 0x08, choose.randrange(256)])
            fields = inputs[0] << 23 | inputs[1] << 13 | inputs[2] << 4 | 0x700000 | to << 17
            code = insn(0x81C, 0, fields | table & 7 | table >> 3 << 8)
            self.emit(code, guard, "logic", to, table, inputs)
        elif choose.random() < 0.5:
            code = insn(0x803, SAVED << 16 | 0xFF << 24 | 1 << to << 32)
            self.emit(code, guard, "save", to, 1 << to)
        else:
            code = insn(0x807, SAVED << 16 | 0xFF << 24 | 1 << 32, inputs[0] << 23)
            self.emit(code, guard, "save", inputs[0] ^ NOT, 1)

    def add(self, choose, guard):
        to, a, b = (choose.choice(PAIRS) for _ in range(3))
        predicate, slot = choose.randrange(2), choose.randrange(SLOTS)
        kind = choose.choice("PLLCCSSMMMNWRAAAA")
        if kind == "P":
            self.parameter(to, choose.randrange(PARAMETERS), guard)
        elif kind == "L":
            self.emit(insn(0x381, to << 16 | 2 << 24, 0x1E0B00), guard, "load", to)
        elif kind == "M":
            self.emit(insn(0x825, to << 16 | 4 << 32, a | 0x78E0200), guard, "move", to, a)
        elif kind == "W":
            self.spill(a, slot, guard)
        elif kind == "R":
            code = insn(0x983, to << 16 | 1 << 24 | 8 * slot << 40, 0x100A00)
            self.emit(code, guard, "copy", [(to + h, -2 - 2 * slot + h) for h in (0, 1)])
        elif kind == "A":
            self.emit(insn(0x386, a << 24, 0x100900), guard, "access", a)
        for h in choose.sample([0, 1], 2) if kind in "CSN" else ():
            if kind == "C":
                self.emit(
                    insn(0x202, to + h << 16 | a + h << 32, 0xF00), guard, "copy", [(to + h, a + h)]
                )
            elif kind == "N":
                self.emit(move(to + h, 0), guard, "null", to + h)
            else:
                code = insn(0x207, to + h << 16 | a + h << 24 | b + h << 32, predicate << 23)
                self.emit(code, guard, "select", to + h, a + h, b + h, predicate)


class GuardedKernel(RandomKernel):
    """It chooses pointers under guards, and uses them under others that may be made from those."""

    def fill(self, callee, choose):
        for _ in range(12):
            for _ in range(choose.randrange(4)):
                self.change_predicate(choose, ALWAYS)
            self.parameter(4, choose.randrange(PARAMETERS), choose.choice([0, NOT, 1, NOT | 1]))
            for _ in range(choose.randrange(1, 4)):
                self.change_predicate(choose, ALWAYS)
            for guard in (0, NOT, 1, NOT | 1):
                self.emit(insn(0x386, 4 << 24, 0x100900), guard, "access", 4)
            self.parameter(4, choose.randrange(PARAMETERS), ALWAYS)
        self.unit.exit()


class Thread:
    """A register holds (object, half, moved), and the null pointer's object is None."""

    def __init__(self, lines, choose, verdicts):
        self.choose, self.verdicts = choose, verdicts
        self.lines, self.registers, self.shadows = defaultdict(list), {}, {}
        self.predicates = [choose.random() < 0.5, choose.random() < 0.5] + [True] * 6
        self.parameters = bytes(FLAGS) + struct.pack("<2I", *choose.choices(NUMBERS, k=2))
        for words in lines:
            self.lines[words[1] // INSN].append(words)

    def holds(self, guard):
        return self.predicates[guard & 7] != bool(guard & NOT)

    def fill(self, to, name, moved=False):
        self.registers |= {to + half: (name, half, moved) for half in (0, 1)}

    def captured(self, kind, *details):
        if kind == "registers":
            low, high = (self.registers[int(register)] for register in details)
            if high[0] is None:
                return None
            return high[0] if (low, high) == ((high[0], 0, False), (high[0], 1, False)) else "wrong"
        return self.shadows[details[0]] if kind == "shadow" else " ".join(details) or None

    def capture(self, condition, shadow, kind, *details):
        if not self.holds(int(condition[-1]) | NOT * condition.startswith("!")):
            return
        if not kind.endswith("-if-empty") or self.shadows[shadow] is None:
            self.shadows[shadow] = self.captured(kind.removesuffix("-if-empty"), *details)
            self.verdicts[kind] += 1

    def is_true(self, fact):
        where, mask, first, last = re.fullmatch(r"p(\d+)&(\w+):(.*)\.\.(.*)", fact).groups()
        value = int.from_bytes(self.parameters[int(where) :][:4], "little") & int(mask, 16)
        return value - int(first) & MASK <= int(last) - int(first) & MASK

    def check_choice(self, name, details):
        cases = [case.split() for case in " ".join(details).split(" | ")[1:]]
        if cases and name is not None:
            still_open = {origin for origin, *facts in cases if all(map(self.is_true, facts))}
            assert (name if isinstance(name, str) else "other") in still_open
            self.verdicts["decided"] += len(still_open) == 1

    def compute(self, kind, *operands):
        """Numbers and predicates."""
        if kind == "number":
            self.registers[COMPARED] = self.choose.choice(NUMBERS)
        elif kind == "flag":
            where, size, is_signed = operands
            value = int.from_bytes(self.parameters[where:][:size], "little", signed=is_signed)
            self.registers[COMPARED] = value & MASK
        elif kind == "save":
            self.registers[SAVED] = operands[1] * self.holds(operands[0])
        elif kind == "bits":
            self.predicates[operands[0]] = bool(self.registers[operands[1]] & operands[2])
        elif kind == "logic":
            to, table, (a, b, c) = operands
            row = 4 * self.holds(a) + 2 * self.holds(b) + self.holds(c)
            self.predicates[to] = bool(table >> row & 1)
        elif kind == "compare":
            to, register, orders, number, is_signed, combination, other = operands
            left, right = map(signed if is_signed else int, (self.registers[register], number))
            result = bool(orders >> (left >= right) + (left > right) & 1)
            self.predicates[to] = COMBINATIONS[combination](result, self.holds(other))

    def check(self, pair, verdict, *details):
        name = self.registers[pair + 1][0]
        self.verdicts[verdict] += 1
        self.check_choice(name, details)
        if verdict == "lenient":
            assert self.shadows[details[0]] is None
        elif name is not None:
            assert name == (self.shadows[details[0]] if verdict == "shadow" else details[0])
        for fact in details[1:] if verdict == "sum" else ():
            assert self.is_true(fact)
            self.verdicts["fact"] += 1

    def step(self, at, guard, kind, *operands):
        """Returns the next instruction's index."""
        for words in self.lines[at]:
            if words[0] == "capture":
                self.capture(*words[2:])
        if not self.holds(guard):
            return at + 1
        to = operands[0] if operands else 4
        if kind == "access":
            self.check(to, *self.lines[at][-1][4:])
        elif kind == "parameter":
            self.fill(to, f"+p{8 * operands[1]}")
        elif kind in ("load", "call"):
            self.fill(to, object())
        elif kind == "move":
            self.fill(to, self.registers[operands[1] + 1][0], moved=True)
        elif kind == "copy":
            self.registers |= {new: self.registers[old] for new, old in to}
        elif kind == "select":
            self.registers[to] = self.registers[operands[1 if self.holds(operands[3]) else 2]]
        elif kind == "null":
            self.registers[to] = (None, to % 2, False)
        else:
            self.compute(kind, *operands)
        if kind in ("stack", "call"):
            self.shadows.clear()
        return to if kind == "branch" else at + 1


def test_in_random_kernels_each_access_gets_the_object_of_its_pointer(tmp_path):
    cubin, choose, verdicts = Cubin(), random.Random(1), Counter()
    callee = cubin.function("callee")
    callee.code += insn(0x386, 4 << 24, 0x100900) + move(4, 0) + move(5, 0) + move(6, 0)
    callee.ret()
    kernels = [RandomKernel(cubin, callee, choose) for _ in range(500)]
    kernels += [GuardedKernel(cubin, callee, choose) for _ in range(100)]
    functions = describe(cubin.write(tmp_path / "random.cubin"), "writes")
    for kernel in kernels:
        for _ in range(6):
            thread, at = Thread(functions[f"f{kernel.unit.section}"], choose, verdicts), 0
            for _ in range(150):
                if at < len(kernel.steps):
                    at = thread.step(at, *kernel.steps[at])
    kinds = "sum", "shadow", "registers", "registers-if-empty", "decided", "fact"
    assert min(verdicts[kind] for kind in kinds) > 30, verdicts
    assert verdicts["lenient"] < verdicts["shadow"] / 4, verdicts
