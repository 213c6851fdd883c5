"""Holds a moved function's copy against its original, by nvdisasm's text and the bits."""

import re
from dataclasses import dataclass

from support.process import run
from support.sass import INSN, LINE, elf
from support.toolkit import tool

SECTION = re.compile(r"\s*\.section\s+([^,]+),")
LABEL = re.compile(r"`\(([^)]*)\)")
SCHEDULE = (1 << 17) - 1 << 105
NO_SCOREBOARD, STACK_SCOREBOARD = 7, 5
TRAP = "BPT.TRAP 0x1"


@dataclass
class Line:
    text: str  # with each label of its own section as @offset, and no flag for reuse
    source: str
    reuses: bool
    bits: int = 0

    def stall(self):
        return self.bits >> 105 & 15

    def target(self):
        """Where lanes go. A return, an indirect transfer and LEPC name a base or an address."""
        match = re.search(r"@(\d+)$", self.text)
        names_address = re.search(r"RET|LEPC|CALL\S* U?R\d|MOV|CALL.ABS", self.text)
        return int(match[1]) if match and not names_address else None


def read_sections(path, *options):
    """Each code section's lines, and nvdisasm's warnings without their places."""
    result = run(tool("nvdisasm"), "-c", *options, path)
    sections, labels, source, is_new = {}, {}, "", True
    for text in result.stdout.splitlines():
        if match := SECTION.match(text):
            name, lines, source = match[1], sections.setdefault(match[1], []), ""
        elif "//##" in text:
            source, is_new = text.strip() if is_new else source + text.strip(), False
        elif match := LINE.search(text):
            lines.append(Line(match[2].replace(".reuse", ""), source, ".reuse" in text))
            is_new = True
        elif sections and text.endswith(":"):
            labels[text[:-1]] = name, len(lines) * INSN
    file = elf(path.read_bytes())
    code = {section.name: section.data() for section in file.iter_sections("SHT_PROGBITS")}
    for name, lines in sections.items():
        for number, line in enumerate(lines):
            line.bits = int.from_bytes(code[name][number * INSN :][:INSN], "little")
            line.text = resolve(line.text, name, number * INSN, labels)
    return sections, sorted(re.sub(r"0x\w+", "", result.stderr).splitlines())


def resolve(text, section, offset, labels):
    def place(match):
        home, at = labels.get(match[1], (None, 0))
        return f"@{at}" if home == section else match[0]

    text = re.sub(r"\s*\(\*.*\*\)", "", text)
    text = re.sub(r"(\.L_x_\d+)@srel", lambda match: str(labels[match[1]][1]), text)
    # nvdisasm prints the base of an indirect branch as its distance.
    if match := re.fullmatch(r"(.*BRXU? \w+) (-?0x\w+)", text):
        return f"{match[1]} base {int(match[2], 16) + offset + INSN}"
    return LABEL.sub(place, text)


def without_target(line):
    return line.text if line.target() is None else line.text.rpartition("@")[0]


def is_pinned(line):
    return re.fullmatch(r"U?LEPC \w+", line.text)


class Section:
    """`starts` maps each moved instruction to where control must arrive, and `own` to itself.

    `hops` has the place of the hop before an instruction, and `taken` the slots of all copies.
    """

    def __init__(self, old, new, ranges, sites):
        self.old, self.new, self.sites = old, new, sites
        self.starts, self.own, self.hops, self.taken = {}, {}, {}, set()
        for start, end in ranges:
            at = start
            for offset in range(start, end, INSN):
                at = self.find(offset, self.skip_to_start(offset, at)) + INSN
            assert new[at // INSN].text == TRAP
        self.end = at + INSN

    def take(self, at):
        assert at not in self.taken
        self.taken.add(at)
        return at + INSN

    def skip_to_start(self, offset, at):
        old, line = self.old[offset // INSN], self.new[at // INSN]
        if line.text.startswith("BRA @") and line.stall() == 9 + (old.stall() == 9):
            self.hops[offset] = self.take(at) - INSN
            return line.target()
        while old.text != "NOP" == line.text and line.bits >> 105 & 31 == 1:
            at = self.take(at)
            line = self.new[at // INSN]
        return at

    def is_copy(self, offset, at):
        old, new = self.old[offset // INSN], self.new[at // INSN]
        if offset in self.sites or (is_pinned(old) and at != offset):
            return "BRA" in new.text
        bits = old.bits
        if offset == 0 and old.text.startswith("LDC R1,") and bits >> 110 & 7 == NO_SCOREBOARD:
            bits ^= (NO_SCOREBOARD ^ STACK_SCOREBOARD) << 110
        return without_target(old) == without_target(new) and not (bits ^ new.bits) & SCHEDULE

    def find(self, offset, at):
        self.starts[offset] = at
        while not self.is_copy(offset, at):
            at = self.take(at)
        self.own[offset] = self.take(at) - INSN
        return at

    def check(self):
        for offset, own in self.own.items():
            old, copy = self.old[offset // INSN], self.new[own // INSN]
            slot = self.new[offset // INSN]
            assert copy.source == old.source, (offset, old, copy)
            for inline in self.new[self.starts[offset] // INSN : own // INSN]:
                assert inline.source == old.source, old
                assert inline.target() is None or inline.target() >= self.end
            assert not copy.reuses or self.own[offset + INSN] == own + INSN
            if offset in self.sites:
                assert copy.target() >= self.end
            elif old.target() is not None:
                assert copy.target() == self.starts.get(old.target(), old.target()), (old, copy)
            if is_pinned(old):
                assert slot.text == old.text and (own == offset or copy.target() == offset)
                assert self.lands(offset + INSN)
            elif offset not in self.taken:
                assert slot.text == TRAP or self.lands(offset), (offset, slot)
        for line in self.new[self.end // INSN :]:
            # No check goes by way of a landing.
            assert line.target() not in self.starts or line.target() in self.taken

    def lands(self, offset):
        slot, start = self.new[offset // INSN], self.starts.get(offset, offset)
        return start == offset or slot.text == f"BRA @{start}"


def function_starts(file):
    starts = {}
    for symbol in file.get_section_by_name(".symtab").iter_symbols():
        if symbol["st_info"]["type"] == "STT_FUNC":
            starts.setdefault(symbol["st_shndx"], set()).add(symbol["st_value"])
    return starts


def compare(patch, *options):
    """Checks every copy, and returns its Section by index. `options` go to nvdisasm."""
    file, manifest = elf(patch.original.read_bytes()), patch.manifest
    (old, warned), (new, warns) = (
        read_sections(p, *options) for p in (patch.original, patch.patched)
    )
    assert warns == warned
    starts, moves, sites, sections = function_starts(file), {}, {}, {}
    for function in manifest["functions"]:
        starts[function["section"]].add(function["offset"])
        if any({"bounded", "confined"} & set(counts) for counts in function["counts"].values()):
            moves.setdefault(function["section"], []).append(function)
    for site in patch.rewritten():
        sites.setdefault(site["section"], set()).add(site["offset"])
    for index, moved in moves.items():
        name = file.get_section(index).name
        bounds = sorted(starts[index] | {len(old[name]) * INSN})
        ranges = [(m["offset"], bounds[bounds.index(m["offset"]) + 1]) for m in moved]
        sections[index] = Section(old[name], new[name], ranges, sites.get(index, set()))
        sections[index].check()
        assert all(sections[index].lands(start) for start, _ in ranges)
    for site in manifest["sites"]:
        for target in site["targets"]:
            section = sections.get(target["section"])
            assert not section or section.lands(target["offset"]), (site, target)
    return sections
