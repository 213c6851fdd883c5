"""Holds a moved function's copy against its original, by nvdisasm's text alone."""

import re
from dataclasses import dataclass

from support.process import run
from support.sass import INSN, LINE, elf
from support.toolkit import tool

SECTION = re.compile(r"\s*\.section\s+([^,]+),")
LABEL = re.compile(r"`\(([^)]*)\)")
ACCESS = re.compile(r"(@\S+ )?(LD|ST|U?LDCU?|(LD|ST)[GSL]|LDGSTS|(LD|ST)SM|ATOM[GS]?|RED[G]?)[. ]")
READ = re.compile(r"ISETP.NE.U32.AND PT, PT, (R\w+), 0x0, PT")
TRAP = "BPT.TRAP 0x1"


@dataclass
class Line:
    text: str  # with each label of its own section as @offset, and no flag for reuse
    source: str
    reuses: bool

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
    for name, lines in sections.items():
        for number, line in enumerate(lines):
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


class Section:
    """`starts` maps each moved instruction to where control must arrive, and `own` to itself."""

    def __init__(self, old, new, ranges, sites):
        self.old, self.new, self.sites = old, new, sites
        self.starts, self.own, self.inserted = {}, {}, 0
        at = len(old)
        for start, end in ranges:
            for index in range(start // INSN, end // INSN):
                at = self.find(index, at) + 1
            assert new[at].text == TRAP
            at += 1
        self.end = at * INSN

    def is_copy(self, index, at):
        old, new = self.old[index], self.new[at]
        if index * INSN in self.sites or re.fullmatch(r"U?LEPC \w+", old.text):
            return "BRA" in new.text
        return without_target(old) == without_target(new)

    def find(self, index, at):
        self.starts[index * INSN] = [at * INSN]
        while not self.is_copy(index, at):
            line = self.new[at]
            if line.text == "NOP":
                self.starts[index * INSN].append((at + 1) * INSN)
            elif read := READ.fullmatch(line.text):
                assert read[1] == "RZ" or re.search(rf"\b{read[1]}\b", self.old[index].text)
            else:
                assert line.text.startswith("BRA"), (self.old[index], line)
                assert self.new[line.target() // INSN].text == f"BRA @{(at + 1) * INSN}"
            at += 1
        self.own[index * INSN] = at * INSN
        return at

    def arrives(self, target, offset):
        """Whether a branch to `target` runs an old instruction, and what was put before it."""
        if offset not in self.starts:
            return target == offset
        return target in self.starts[offset] and (
            target < self.own[offset] or not self.must_have_insertion(offset)
        )

    def must_have_insertion(self, offset):
        return self.inserts and ACCESS.match(self.old[offset // INSN].text)

    def check(self, inserts):
        self.inserts = inserts
        for offset, own in self.own.items():
            old, copy = self.old[offset // INSN], self.new[own // INSN]
            slot, first = self.new[offset // INSN], self.starts[offset][0]
            assert copy.source == old.source == slot.source, (offset, old, copy)
            if self.must_have_insertion(offset):
                assert first < own and self.new[own // INSN - 1].source == old.source, old
                self.inserted += 1
            assert first == own or not self.new[first // INSN - 1].reuses
            if offset in self.sites:
                assert copy.target() >= self.end
            elif old.target() is not None:
                assert self.arrives(copy.target(), old.target()), (offset, old, copy)
            if "LEPC" in slot.text:
                assert (slot.text, copy.target()) == (old.text, offset)
                assert self.lands(offset + INSN)
            else:
                assert slot.text == TRAP or self.lands(offset), (offset, slot)
        for line in self.new[self.end // INSN :]:
            assert line.target() not in self.starts, "a check goes straight to the new place"

    def lands(self, offset):
        slot = self.new[offset // INSN]
        return offset not in self.starts or (
            slot.text.startswith("BRA") and self.arrives(slot.target(), offset)
        )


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
    for move in manifest["moves"]:
        starts[move["section"]].add(move["offset"])
        if "reason" not in move:
            moves.setdefault(move["section"], []).append(move)
    for site in patch.rewritten():
        sites.setdefault(site["section"], set()).add(site["offset"])
    for index, moved in moves.items():
        name = file.get_section(index).name
        bounds = sorted(starts[index] | {len(old[name]) * INSN})
        ranges = [(m["offset"], bounds[bounds.index(m["offset"]) + 1]) for m in moved]
        sections[index] = Section(old[name], new[name], ranges, sites.get(index, set()))
        sections[index].check(moved[0]["insertion"] != "nothing")
        assert all(sections[index].lands(start) for start, _ in ranges)
    for site in manifest["sites"]:
        for target in site["targets"]:
            section = sections.get(target["section"])
            assert not section or section.lands(target["offset"]), (site, target)
    return sections
