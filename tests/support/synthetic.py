"""Writes sm_90 cubins of any size and shape, which a compiler would take hours over.

They have just what WarpGuard reads, and are not meant to run.
"""

import struct
from dataclasses import dataclass, field

from support.sass import HIGH_32, INSN, LOW_32

SECTION = struct.Struct("<IIQQQQIIQQ")
PROGBITS, SYMTAB, STRTAB, RELA, INFO, CALLGRAPH = 1, 2, 3, 4, 0x70000000, 0x70000001
ALLOC, CODE = 2, 6
ADDRESS, CALL_TARGET = 0x02, 0x4B
LINK = 20  # the register pair that holds a continuation
POINTER = 4  # and the one that holds a function pointer or a branch target
PARAM_BASE = 0x210


def insn(opcode, low=0, high=0, guard=7):
    schedule = 5 | 7 << 5 | 7 << 8  # five cycles, and no scoreboard
    return (opcode | guard << 12 | low | high << 64 | schedule << 105).to_bytes(INSN, "little")


def transfer(opcode, register=0, absolute=False, guard=7, distance=0):
    words = distance >> 2 & (1 << 56) - 1
    fields = (words & 0xFF) << 16 | register << 24 | words >> 8 << 34
    return insn(opcode, fields, 7 << 23 | absolute << 21, guard)


def move(register, value):
    return insn(0x802, register << 16 | value << 32, 0xF00)


def load(register):
    """A pair from global memory, about which nothing can be known."""
    return insn(0x381, register << 16 | 2 << 24, 0x1E0B00)


def record(attribute, payload):
    return struct.pack("<BBH", 4, attribute, len(payload)) + payload


@dataclass
class Unit:
    """A code section, which is a kernel or a function of a separately compiled program."""

    section: int
    symbol: int
    code: bytearray = field(default_factory=bytearray)
    records: bytearray = field(default_factory=bytearray)
    relocs: list = field(default_factory=list)

    def relative(self, opcode, target=0, **options):
        self.code += transfer(opcode, distance=target - len(self.code) - INSN, **options)

    def relocated(self, instruction, kind, symbol, addend=0):
        self.relocs.append((len(self.code), kind, symbol, addend))
        self.code += instruction

    def pass_continuation(self):
        after = len(self.code) + 3 * INSN
        self.relocated(move(LINK, 0), LOW_32, self.symbol, after)
        self.relocated(move(LINK + 1, 0), HIGH_32, self.symbol, after)

    def call(self, callee):
        self.pass_continuation()
        self.relocated(transfer(0x943), CALL_TARGET, callee.symbol)

    def call_pointer(self):
        self.code += load(POINTER)
        self.pass_continuation()
        self.code += transfer(0x343, POINTER)

    def pass_offset(self):
        self.code += move(LINK + 1, 0) + move(LINK, len(self.code) + 3 * INSN)

    def call_local(self, target):
        self.pass_offset()
        self.relative(0x944, target)

    def call_local_pointer(self):
        self.code += load(POINTER)
        self.pass_offset()
        self.relative(0x344, register=POINTER)

    def switch(self, count):
        """An indirect branch to the `count` instructions after it."""
        self.code += load(POINTER)
        site = len(self.code)
        self.relative(0x949, register=POINTER)
        targets = range(site + INSN, site + (count + 1) * INSN, INSN)
        self.records += record(0x34, struct.pack(f"<{count + 3}I", site, 0, count, *targets))
        self.code += move(6, 1) * count

    def save_link(self):
        self.code += insn(0x387, 1 << 24 | LINK << 32, 0x100A00)

    def restore_link(self):
        self.code += insn(0x983, LINK << 16 | 1 << 24, 0x100A00)

    def copy_slot(self, source, destination):
        """Copies one word of the stack to another, through the link register."""
        self.code += insn(0x983, LINK << 16 | 1 << 24 | 4 * source << 40, 0x100800)
        self.code += insn(0x387, 1 << 24 | LINK << 32 | 4 * destination << 40, 0x100800)

    def ret(self, guard=7):
        self.code += transfer(0x950, LINK, absolute=True, guard=guard)

    def ret_local(self):
        self.relative(0x950, register=LINK)

    def exit(self):
        self.code += transfer(0x94D)


@dataclass
class Section:
    name: int
    kind: int
    flags: int
    data: bytes
    link: int = 0
    info: int = 0
    alignment: int = 8


class Cubin:
    def __init__(self):
        self.names = bytearray(1)
        self.symbols = bytearray(24)
        self.records = bytearray()
        self.sections = [Section(0, 0, 0, b"", alignment=0)]
        self.units = []
        self.add(".strtab", STRTAB, 0, self.names)
        self.add(".symtab", SYMTAB, 0, self.symbols, link=1)
        self.add(".nv.info", INFO, 0, self.records, link=2)

    def name(self, text):
        """The offset of a new string. A number stands for one that is there already."""
        if isinstance(text, int):
            return text
        self.names += text.encode() + b"\0"
        return len(self.names) - len(text) - 1

    def add(self, name, *fields, **options):
        self.sections.append(Section(self.name(name), *fields, **options))
        return len(self.sections) - 1

    def symbol(self, name, section, offset=0, kind=0x12, other=0):
        self.symbols += struct.pack("<IBBHQQ", self.name(name), kind, other, section, offset, 0)
        return len(self.symbols) // 24 - 1

    def function(self, name=None, other=0):
        section = len(self.sections)
        unit = Unit(section, self.symbol(name or f"f{section}", section, other=other))
        self.add(f".text.f{section}", PROGBITS, CODE, unit.code, 2, unit.symbol, 128)
        self.add(f".nv.info.f{section}", INFO, 0, unit.records, 2, section)
        self.records += record(0x2F, struct.pack("<II", unit.symbol, 32))
        self.records += record(0x12, struct.pack("<II", unit.symbol, 16))
        self.units.append(unit)
        return unit

    def kernel(self):
        unit = self.function(other=0x10)
        name = f".nv.constant0.f{unit.section}"
        self.symbol(
            name, self.add(name, PROGBITS, ALLOC, bytes(PARAM_BASE), 0, unit.section), kind=3
        )
        unit.code += insn(0xB82, 1 << 16 | 0xFF << 24 | 0x28 << 38, 0x800)  # the stack pointer
        return unit

    def local_function(self, unit):
        """Starts a function at the end of a kernel's section, and returns its offset."""
        self.symbol(f"$f{unit.section}$g{len(unit.code)}", unit.section, len(unit.code))
        return len(unit.code)

    def add_relocs(self, section, relocs):
        entries = b"".join(struct.pack("<QIIq", *reloc) for reloc in relocs)
        self.add(f".rela.{section}", RELA, 0, entries, 2, section)

    def take_addresses(self, functions):
        table = self.add(".nv.global.init", PROGBITS, ALLOC, bytes(8 * len(functions)))
        self.add_relocs(table, [(8 * i, ADDRESS, f.symbol, 0) for i, f in enumerate(functions)])

    def write(self, path, segments=0, sm=90):
        for unit in self.units:
            if unit.relocs:
                self.add_relocs(unit.section, unit.relocs)
        body, table = bytearray(64), bytearray(SECTION.size)
        for section in self.sections[1:]:
            body += bytes(-len(body) % 8)
            entry_bytes = 24 if section.kind in (SYMTAB, RELA) else 0
            table += SECTION.pack(
                section.name, section.kind, section.flags, 0, len(body), len(section.data),
                section.link, section.info, section.alignment, entry_bytes,
            )  # fmt: skip
            body += section.data
        body += bytes(-len(body) % 8)
        count = len(self.sections)
        if count >= 0xFF00:
            struct.pack_into("<Q", table, 32, count)
        body[:64] = struct.pack(
            "<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1\x41\x08", 2, 190, 1, 0,
            (len(body) + len(table)) * (segments > 0), len(body), sm << 8, 64, 56, segments, 64,
            count * (count < 0xFF00), 1,
        )  # fmt: skip
        path.write_bytes(body + table + bytes(56 * segments))
        return path
