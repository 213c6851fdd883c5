"""Seeded warps before a judge, and a plain model of what it must do with them. See abi/bounds.h."""

import itertools
import re
import struct

from support.paths import ROOT
from support.sass import INSN, disassemble, elf, patch
from support.toolkit import nvcc
from support.warps import LOCAL_WINDOW, SHARED_WINDOW, WINDOW_BYTES, Lane, run_warp

TRAP, CONTINUE, SUPPRESS = 0, 0x544E4F43, 0x50505553
GLOBAL, SHARED, LOCAL, GENERIC = range(4)
STORES, SHADOW, LENIENT, CHECKED, FINAL, ROOT_SOUGHT, SOUGHT = (4 << i for i in range(7))
READ_ONLY, UNKNOWN, EMPTY = 1 << 63, (1 << 62, 0), (1 << 62, 1)
HEAP, TABLE, LATER, RECORDS, BANK = (0x7E00_FFFF_F000 + (i << 36) for i in range(5))
TOP, FRAME, SHARED_BYTES, LIMIT_PLACE, SHADOW_DEPTH = 0xFFFDC0, 0xFFFD00, 1500, 96, 160
OFFSET, BACK, LAUNCH, GRID, BLOCK = 0x1230, 0x40, 0x1122_3344_5566, (7, 6), (4, 5, 8)
# In constant bank 0: the stack's top, the grid's size, an address in that bank, and its slot.
SLOTS = {"sm_80": (0x28, 0xC, 0x40, 0), "sm_90": (0x28, 0xC, 0x198, 0x210)}
SLOTS["sm_120"] = (0x37C, 0x370, 0x348, 0x380)


def checked(arch, folder, bounds="all"):
    source = ROOT / "tests" / "verify" / "checked.cu"
    return patch(
        nvcc("checked.cubin", "-cubin", f"-arch={arch}", source), folder, "--bounds", bounds
    )


def words(start, layout, *values):
    data = struct.pack(layout, *values)
    return {
        start + 4 * i: word for i, word in enumerate(struct.unpack(f"<{len(data) // 4}I", data))
    }


def table(start, objects, later=0):
    return words(start, f"<IIQ{2 * len(objects)}Q", len(objects), 0, later, *sum(objects, ()))


class Judge:
    """That of a kernel's first stub. A stub's last argument is the frame."""

    def __init__(self, result, name):
        function = next(f for f in result.manifest["functions"] if f["name"] == name)
        self.arch, self.section = result.manifest["arch"], function["section"]
        self.private_slot = function["private_slot"]
        self.code = elf(result.patched.read_bytes()).get_section(self.section).data()
        self.lines = disassemble(self.code, self.arch)
        saves = next(i for i, line in enumerate(self.lines) if line.startswith("P2R"))
        self.window = int(re.search(r"\d+", self.lines[saves][3:])[0]) - 7
        frame = f"MOV R{self.window + 3}, R"
        branch = next(i for i in itertools.count(saves) if self.lines[i].startswith(frame)) + 1
        self.entry = int(self.lines[branch].split()[-1], 16)
        self.end = INSN * (self.lines.index("BPT.TRAP 0x1", self.entry // INSN) + 2)


class Trial:
    def __init__(self, judge, random, mode):
        self.judge, self.random, self.mode = judge, random, mode
        self.top_slot, self.grid_slot, self.bank_slot, first_slot = SLOTS[judge.arch]
        self.parameters = BANK, BANK + judge.private_slot - first_slot | READ_ONLY
        objects, end = [], HEAP
        for _ in range(random.randrange(14)):
            start = end + random.choice((0, 0, 3, 4096))
            end = start + random.choice((1, 6, 64, 1 << 32))
            objects.append((start, end | random.choice((0, 0, 0, READ_ONLY))))
        later = random.sample(objects, min(len(objects), random.randrange(3)))
        self.objects = objects
        self.memory = table(TABLE, [o for o in objects if o not in later], LATER * bool(later))
        self.memory |= table(LATER, later) | dict.fromkeys(
            range(RECORDS + 12, RECORDS + 16384, 64), 0
        )
        self.size = random.choice((1, 4, 16))
        self.kind = CHECKED | random.choice((0, STORES, STORES, STORES | FINAL))
        self.kind |= random.choice(
            [SHARED | SOUGHT, LOCAL | SOUGHT, GENERIC, GLOBAL | LIMIT_PLACE << 16]
            + [GENERIC | flags | SHADOW_DEPTH << 16 for flags in (SHADOW, SHADOW, SHADOW | LENIENT)]
        )
        self.limit = random.choice([UNKNOWN, EMPTY, *self.writable()[:2]])
        self.accesses = [self.draw() for _ in range(random.choice((1, 1, 4)))]

    def writable(self):
        return [o for o in self.objects if not o[1] & READ_ONLY]

    def draw(self):
        """A lane's address, or None, and the object that it starts with."""
        space, pick = self.kind & 3, self.random.choice
        spaces = (0, SHARED_BYTES), (FRAME, TOP)
        if space in (SHARED, LOCAL):
            aim = own = spaces[space == LOCAL]
        else:
            windows = self.find(SHARED_WINDOW), self.find(LOCAL_WINDOW)
            aim = pick([*self.objects, *self.objects, *windows, self.parameters, (0, 64)])
            own = self.limit if self.kind >> 16 else UNKNOWN
        if self.kind & SHADOW:
            root = pick([aim, aim, *self.objects[:1]])[0]
            own = pick([(root, 0), (root, 0), (0, 0), EMPTY, *self.writable()[:1]])
        aim = pick((aim, own)) if own[1] > 1 else aim
        first, last = aim[0], (aim[1] & ~READ_ONLY) - self.size
        address = pick((first, first, last, last, first - 1, last + 1)) % (1 << 64)
        if space in (SHARED, LOCAL):
            address = address % WINDOW_BYTES + (pick((0, 3 << 24)) if space == SHARED else 0)
        return (None if self.random.random() < 0.1 else address), own

    def find(self, key):
        if 0 <= key - SHARED_WINDOW < WINDOW_BYTES:
            return SHARED_WINDOW, SHARED_WINDOW + SHARED_BYTES
        if 0 <= key - LOCAL_WINDOW < WINDOW_BYTES:
            return LOCAL_WINDOW + FRAME, LOCAL_WINDOW + TOP
        for start, end in (*self.objects, self.parameters):
            if start <= key < end & ~READ_ONLY and not (end & READ_ONLY and self.kind & STORES):
                return start, end & ~READ_ONLY
        return None

    def object_of(self, address, own):
        """The object that an access is held against, or None."""
        if self.kind & LENIENT:
            return own if self.is_inside(address, own) else self.find(address)
        if own[1]:
            return own
        return (self.kind & SHADOW and self.find(own[0])) or self.find(address)

    def is_inside(self, address, bounds):
        address %= WINDOW_BYTES if self.kind & 3 in (SHARED, LOCAL) else 1 << 64
        return bool(bounds) and bounds[0] <= address and address + self.size <= bounds[1]

    def violations(self):
        return [
            address is not None and not self.is_inside(address, self.object_of(address, own))
            for address, own in self.accesses
        ]

    def lane(self, number):
        judge, (address, own) = self.judge, self.accesses[number]
        bank = words(self.top_slot, "<I", TOP) | words(self.grid_slot, "<2I", *GRID)
        bank |= words(self.bank_slot, "<Q", BANK)
        head = TABLE, RECORDS, SHARED_BYTES << 8, self.mode, LAUNCH
        bank |= words(judge.private_slot + 64, "<QQIIQQQ", *head, *self.limit)
        kind = 0 if address is None else self.kind
        arguments = address or 0, BACK, FRAME, kind, self.size, OFFSET, 0x55, 81, 82, 83, 84
        values = {
            f"R{judge.window + at // 4}": w for at, w in words(0, "<Q10I", *arguments).items()
        }
        values |= {f"P{i}": self.random.randrange(2) for i in range(7)}
        values |= {f"SR_CTAID.{axis}": n for axis, n in zip("XYZ", BLOCK, strict=True)}
        values |= {"SR_TID.X": number, "SR_TID.Y": 2, "SR_TID.Z": 3}
        return Lane(values, bank, self.memory, words(FRAME - SHADOW_DEPTH, "<2Q", *own))

    def run(self, lines=None):
        self.lanes = [self.lane(number) for number in range(len(self.accesses))]
        return run_warp(lines or self.judge.lines, self.judge.entry, self.lanes)
