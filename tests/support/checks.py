"""Holds one site's check to what docs/checks.md promises, by running it on good and bad values."""

import random
import re
import struct

from support.evaluator import WORD, Code, Thread, evaluate
from support.sass import INSN, address, disassemble, elf, relocated_immediates

RECORD = 0x7FAB_0000_1230
CONTINUE = 0x544E4F43
KEY = struct.unpack("<4I", bytes.fromhex("00112233445566778899aabbccddeeff"))
NONCE = 0x9E3779B9
BLOCK_SIZE, GRID_SIZE = (5, 4, 3), (7, 6, 9)
SPECIALS = {
    **{"SR_TID.X": 2, "SR_TID.Y": 3, "SR_TID.Z": 1, "SR_TID": 2 | 3 << 16 | 1 << 26},
    **{"SR_CTAID.X": 4, "SR_CTAID.Y": 5, "SR_CTAID.Z": 8},
}
REGISTERS = [f"R{i}" for i in range(255)]
RELATIVE = re.compile(r"((?:@\S+ )?(?:BRA|CALL\.REL|RET\.REL)\b.*?)(-?0x[0-9a-f]+)")
THREAD, BLOCK = 2 + 5 * (3 + 4 * 1), 4 + 7 * (5 + 6 * 8)


def subkey(key):
    doubled = sum(word << 32 * i for i, word in enumerate(key)) << 1
    doubled ^= 0x87 * (doubled >> 128)
    return [doubled >> 32 * i & WORD for i in range(4)]


def chaskey_12(key, block):
    """The tag of one whole block, as four words."""

    def turn(x, n):
        return (x << n | x >> 32 - n) & WORD

    a, b, c, d = (m ^ k ^ k1 for m, k, k1 in zip(block, key, subkey(key), strict=True))
    for _ in range(12):
        a, c = (a + b) & WORD, (c + d) & WORD
        b, d, a = turn(b, 5) ^ a, turn(d, 8) ^ c, turn(a, 16)
        a, c = (a + d) & WORD, (c + b) & WORD
        d, b, c = turn(d, 13) ^ a, turn(b, 7) ^ c, turn(c, 16)
    return [word ^ k1 for word, k1 in zip((a, b, c, d), subkey(key), strict=True)]


def token(path, previous):
    return chaskey_12(KEY, (path, previous, SPECIALS["SR_TID"], NONCE ^ SPECIALS["SR_CTAID.X"]))[0]


def read_code(patch):
    """Each patched section's Code, from one run of nvdisasm."""
    file = elf(patch.patched.read_bytes())
    sections = sorted({site["section"] for site in patch.rewritten()})
    contents = [file.get_section(index).data() for index in sections]
    lines = disassemble(b"".join(contents), patch.manifest["arch"])
    code, start = {}, 0
    for index, data in zip(sections, contents, strict=True):
        own = [rebase(line, -start) for line in lines[start // INSN : (start + len(data)) // INSN]]
        code[index] = Code(data, own, relocated_immediates(file, index))
        start += len(data)
    return code


def rebase(line, distance):
    """An instruction's text as it would be `distance` bytes further on."""
    match = RELATIVE.fullmatch(line)
    return match[1] + hex(int(match[2], 16) + distance) if match else line


class Check:
    def __init__(self, arch, code, site):
        self.code, self.site, self.rewrite = code, site, site["rewrite"]
        self.sizes_slot = 0x360 if int(arch[3:]) >= 100 else 0
        self.grid_slot = 0x370 if int(arch[3:]) >= 100 else 0xC
        self.random = random.Random(site["id"])
        self.violations = 0
        self.number, self.tail, self.table = site["id"], (), {}
        self.entry = int(code.lines[site["offset"] // INSN].split()[-1], 16)
        self.window = int.from_bytes(bytes.fromhex(site["window"]), "little")
        self.own = next(
            at for at in range(self.entry, len(code.data), INSN) if self.is_own_instruction(at)
        )
        self.transfer = code.lines[self.own // INSN]
        self.operand = re.search(r" (U?R)(\d+)", self.transfer)
        self.bits, self.base = (self.rewrite.get(name, 0) for name in ("path_bits", "path_base"))
        self.compact = self.rewrite.get("path_compact", False)
        first = self.rewrite.get("path_register", 300)
        self.path, self.token = f"R{first}", f"R{first + (1 if self.compact else 2)}"

    def bits_at(self, offset):
        return int.from_bytes(self.code.data[offset : offset + INSN], "little")

    def is_own_instruction(self, offset):
        opcode, unguarded = 1 << 91 | 0xFFF, 0x7000
        return self.bits_at(offset) & (opcode | 0xF000) == self.window & opcode | unguarded

    def loading_operand(self):
        """The operand may be on its way until the check has waited as the site did."""
        waits = (self.window & ~self.bits_at(self.site["offset"])) >> 116 & 0x3F
        return dict.fromkeys(self.pair(0), waits.bit_length() - 1) if waits and self.operand else {}

    def assert_stands_in(self, name, place, thread):
        """A direct branch must do what the site's own instruction would have done."""
        names = ("JMP", "CALL.ABS.NOINC") if ".ABS" in self.transfer else ("BRA", "CALL.REL.NOINC")
        assert name == names["CALL" in self.transfer]
        if self.operand:
            assert self.pair(place).items() <= thread.values.items()
        else:
            assert [place] == [self.value_of(target) for target in self.site["targets"]]

    def value_of(self, target):
        absolute = ".ABS" in self.transfer
        return address(target["section"], target["offset"]) if absolute else target["offset"]

    def pair(self, value, first=None):
        kind, number = ("R", first) if first is not None else self.operand.groups()
        return {f"{kind}{int(number) + i}": value >> 32 * i & WORD for i in range(2)}

    def run(self, given, mode=0, record=RECORD, earlier=0, nonce=NONCE):
        """Returns the thread's values at the start, the thread, and whether it went on."""
        values = dict(
            zip(REGISTERS, struct.unpack("255I", self.random.randbytes(1020)), strict=True)
        )
        values |= {f"P{i}": self.random.getrandbits(1) for i in range(7)}
        values |= SPECIALS | {"R1": 0xFFF000} | given
        bank = {self.sizes_slot + 4 * i: size for i, size in enumerate(BLOCK_SIZE)}
        bank |= {self.grid_slot + 4 * i: size for i, size in enumerate(GRID_SIZE)}
        if "private_slot" in self.rewrite:
            words = (*KEY, *subkey(KEY), record & WORD, record >> 32, nonce, mode)
            words += (given["identity"],) if "identity" in given else self.tail
            bank |= {self.rewrite["private_slot"] + 4 * i: word for i, word in enumerate(words)}
        thread = Thread(dict(values), bank, {RECORD + 4 * i: earlier for i in range(4)}, cycle=5)
        thread.loading, thread.table = self.loading_operand(), self.table
        reached = evaluate(self.code, self.entry, self.own, thread)
        if reached and reached[1] != self.own:
            self.assert_stands_in(*reached, thread)
        assert all(0xFFF000 - 32 <= slot < 0xFFF000 for slot in thread.stack)
        return values, thread, reached is not None

    def assert_intact(self, before, thread, changes):
        rewrite = self.rewrite
        counts = {"path": 1, "chain": 2} if self.compact else {"path": 2, "chain": 6}
        reserved = counts.get(rewrite["form"], 0)
        free = {f"R{rewrite['path_register'] + i}" for i in range(reserved)}
        free |= {f"R{rewrite['dead_register'] + i}" for i in range(rewrite.get("dead_count", 0))}
        if not rewrite.get("scratch_saved"):
            free |= {f"R{rewrite['scratch'] + i}" for i in range(rewrite.get("scratch_count", 0))}
        if not rewrite.get("predicate_saved"):
            free.add(f"P{rewrite.get('predicate')}")
        free |= {f"P{i}" for i in range(7) if rewrite.get("spare_predicates", 0) >> i & 1}
        for name, _ in (before | changes).items() - thread.values.items():
            assert name in free and name not in changes, name
        left = {*thread.values.values(), *thread.stack.values()} - set(before.values())
        assert not left & {*KEY, *subkey(KEY)}

    def expect_pass(self, given, changes):
        before, thread, went_on = self.run(given)
        assert went_on, "a good value was refused"
        assert not any(thread.host.values())
        self.assert_intact(before, thread, changes)

    def expect_violation(self, value, given):
        given = self.pair(value) | given
        site_thread = (self.number + 1) << 10 | THREAD
        record = [value & WORD, value >> 32, BLOCK, site_thread]
        # Violations share one report, so a few are enough to try all its cases.
        self.violations += 1
        thorough = self.violations <= 3
        for mode in (0, CONTINUE ^ 1, CONTINUE) if thorough else (0,):
            before, thread, went_on = self.run(given, mode)
            assert went_on == (mode == CONTINUE and self.rewrite.get("resumable", False))
            assert list(thread.host.values()) == (
                record if "private_slot" in self.rewrite else [0] * 4
            )
            if went_on and "spill_bits" not in self.rewrite:
                self.assert_intact(before, thread, {})
        for options, left in (({"record": 0}, 0), ({"earlier": 7}, 7)) if thorough else ():
            _, thread, went_on = self.run(given, **options)
            assert not went_on
            assert set(thread.host.values()) == {left}

    def exercise_call(self, given):
        """A call adds its index to the path, and spills a full path under a token."""
        index, limit = self.rewrite["path_index"], self.rewrite.get("spill_bits", 32)
        longest = (1 << limit) - 1 - index >> self.bits
        for older in (0, 1, longest, longest + 1, (1 << limit) - 1):
            path = index if self.rewrite.get("path_starts") else (older << self.bits) + index & WORD
            changes = {self.path: path} | ({self.token: 77} if limit < 32 else {})
            if path >> limit:
                changes = {self.path: 0, self.token: token(path, 77)}
                changes |= self.pair(77 << 32 | path, self.rewrite["link_register"])
            self.expect_pass(
                given | {self.path: older, self.token: 77}
                if limit < 32
                else given | {self.path: older},
                changes,
            )

    def path_to(self, target):
        """A path that ends in the target's call, and what a return must leave of it."""
        index = target["path_index"]
        if index < self.base:
            return index, {}
        return (0x135 << self.bits) + index, {self.path: 0x135}

    def exercise_return(self, target, other):
        """A return goes only to the path's newest call site."""
        good, (path, rest) = self.value_of(target), self.path_to(target)
        self.expect_pass(self.pair(good) | {self.path: path}, rest)
        if other is not target:
            self.expect_violation(self.value_of(other), {self.path: path})
        self.expect_violation(good ^ 1 << 31, {self.path: path})
        # The same lowest bits, in a path that was started where this was extended or the reverse.
        alike = path % (1 << self.bits) if rest else path + (self.base << self.bits)
        if 0 < alike < self.base or not rest:
            self.expect_violation(good, {self.path: alike})

    def exercise_spilled_return(self, target):
        good, (path, rest) = self.value_of(target), self.path_to(target)
        record, spilled = 77 << 32 | path, {self.path: 0, self.token: token(path, 77)}
        self.expect_pass(self.pair(record) | spilled, self.pair(good) | rest | {self.token: 77})
        for forged in (good, record ^ 1, record ^ 1 << 20, record ^ 1 << 32):
            self.expect_violation(forged, spilled)
        self.expect_violation(record, spilled | {self.path: 0x100 << self.bits})  # not this frame's
        assert not self.run(self.pair(record) | spilled, nonce=NONCE + 1)[2], "another launch's"

    def exercise_identities(self):
        """A return goes only to the call site in the kernel that is running."""
        targets = self.site["targets"]
        for number, target in enumerate(targets):
            good, running = self.value_of(target), {"identity": target["path_index"]}
            self.expect_pass(self.pair(good) | running, {})
            self.expect_violation(self.value_of(targets[number - 1]), running)
            self.expect_violation(good ^ 1 << 32, running)
            self.expect_violation(good, {"identity": 0})

    def exercise(self):
        if self.rewrite["form"] == "kernel":
            return self.exercise_identities()
        targets = self.site["targets"]
        pops = self.base and self.site["class"] == "return"
        for number, target in enumerate(targets):
            given = self.pair(self.value_of(target)) if self.operand else {}
            if pops:
                self.exercise_return(target, targets[number - 1])
            elif self.base and number == 0:
                self.exercise_call(given)
            else:
                self.expect_pass(given | {self.path: 1} if self.base else given, {})
        if pops and self.rewrite["form"] == "chain":
            nested = [target for target in targets if target["path_index"] >= self.base]
            for target in nested[:1] + nested[1:][-1:]:
                self.exercise_spilled_return(target)
        if self.site["outcome"] != "protected":
            return
        legal = {self.value_of(target) for target in targets}
        near = self.value_of(targets[-1]) if targets else 0x100
        path = {self.path: targets[-1]["path_index"]} if pops and targets else {}
        around = {value + step for value in sorted(legal)[:4] + [near] for step in (-16, 4, 16)}
        for bad in {0, near + 1, near ^ 1 << 32, near ^ 1 << 63, *around} - legal:
            self.expect_violation(bad % (1 << 64), path)
