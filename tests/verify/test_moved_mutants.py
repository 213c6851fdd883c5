"""Mutants of moved code: single bits, and faults that one bit cannot make."""

import random
import re

import pytest
from verify.test_mutants import FLIPS, SEED, bits, meaning

from support.copies import TRAP, compare
from support.places import places
from support.sass import INSN, elf, patch
from support.verifier import verdicts

REUSE, SCHEDULE = range(122, 125), range(105, 122)


class Moved:
    def __init__(self, build, arch, folder):
        self.patch, self.folder = patch(places(build, arch), folder, "--bounds", "all"), folder
        self.content = self.patch.patched.read_bytes()
        self.file = elf(self.content)
        self.sections = compare(self.patch)

    def position(self, section, offset):
        return self.file.get_section(section)["sh_offset"] + offset

    def word(self, position):
        return int.from_bytes(self.content[position : position + INSN], "little")

    def instructions(self):
        """Each moved one's Section and old offset, and the positions of its old slot and copy."""
        for index, section in self.sections.items():
            base = self.position(index, 0)
            for offset, own in section.own.items():
                yield section, offset, base + offset, base + own

    def accepted(self, positions, size=INSN, count=FLIPS // 8):
        population = [bit for position in positions for bit in bits(position, size)]
        flips = random.Random(SEED).sample(population, min(count, len(population)))
        first, *rest = verdicts(self.patch, self.folder, flips)
        assert first == "accepted"
        assert {verdict.split()[0] for verdict in rest} <= {"accepted", "verify-failed"}
        return [bit for bit, verdict in zip(flips, rest, strict=True) if verdict == "accepted"]

    def verdict_with(self, position, word):
        mutant = bytearray(self.content)
        mutant[position : position + INSN] = word.to_bytes(INSN, "little")
        return verdicts(self.patch, self.folder, patched=bytes(mutant))[0]


@pytest.mark.parametrize("fixture", [("whole", "sm_80"), ("rdc", "sm_90")], ids="-".join)
def test_single_bits(fixture, tmp_path):
    moved = Moved(*fixture, tmp_path)
    every = list(moved.instructions())
    copies = [
        own for section, offset, _, own in every if "LEPC" not in section.old[offset // INSN].text
    ]
    for bit in moved.accepted(copies):
        assert bit % 128 in REUSE and moved.content[bit // 8] >> bit % 8 & 1, "only a hint may go"
    left = [
        slot
        for section, offset, slot, _ in every
        if offset not in section.taken or offset in section.hops.values()
    ]
    assert all(bit % 128 in SCHEDULE for bit in moved.accepted(left))

    described = [
        position
        for section in moved.file.iter_sections()
        if re.match(r"\.(nv\.info|rel|symtab|debug_line|debug_frame|nv_debug_line)", section.name)
        for position in range(section["sh_offset"], section["sh_offset"] + section["sh_size"])
    ]
    # The verifier comes to these last, after the proofs of the judges.
    for bit in moved.accepted(described, 1, FLIPS // 16):
        mutant = bytearray(moved.content)
        mutant[bit // 8] ^= 1 << bit % 8
        assert meaning(bytes(mutant)) == meaning(moved.content), f"byte {bit // 8:#x}"


def aimed(word, distance):
    """An sm_80 branch that goes `distance` bytes further."""
    field = (1 << 50) - 1 << 32
    return word & ~field | word + (distance << 32) & field


def faults_at(moved, section, offset, slot, own):
    """Each fault's name, the position and word that make it, and the verifier's complaint."""
    old, found = section.old[offset // INSN], section.new[offset // INSN]
    start, target, base = section.starts[offset], old.target(), slot - offset
    gap, trap = section.own[offset] - start, section.new[section.end // INSN - 1].bits
    if offset not in section.taken and found.text.startswith("BRA"):
        yield "a trap for a landing", slot, trap, "it is no landing"
        yield "a landing that misses", slot, aimed(found.bits, gap or INSN), "it is no landing"
    if offset not in section.taken and found.text == TRAP:
        yield "an old instruction left", slot, old.bits, "has left does not trap"
    if "BRA" in old.text and offset not in section.sites and section.starts[target] != target:
        word = aimed(moved.word(own), target - section.starts[target])
        yield "a branch to an old slot", own, word, "its copy differs"
        if skipped := section.own[target] - section.starts[target]:
            yield "a branch past a test", own, aimed(moved.word(own), skipped), "its copy differs"
    if offset in section.sites:
        yield "a site without its check", own, trap, "does not branch to its own check"
    if old.reuses and not section.new[section.own[offset] // INSN].reuses:
        yield "reuse across inline code", own, old.bits, "kept for reuse"
    if hop := section.hops.get(offset):
        word, last = moved.word(base + hop), (len(section.old) - 1) * INSN
        yield "a hop backwards", base + hop, aimed(word, hop - start), "may not hop"
        if offset < max(section.hops):
            yield "a hop to another's slot", base + hop, aimed(word, last - start), "may not hop"


def test_faults(tmp_path):
    moved = Moved("whole", "sm_80", tmp_path)
    faults = {
        name: fault for each in moved.instructions() for name, *fault in faults_at(moved, *each)
    }
    assert len(faults) == 9, list(faults)
    for name, (position, word, complaint) in faults.items():
        assert complaint in moved.verdict_with(position, word), name
