"""Mutants of moved code: single bits, faults that one bit cannot make, and manifests that lie."""

import copy
import random
import re

import pytest
from verify.test_mutants import FLIPS, SEED, bits, meaning

from support.copies import compare
from support.sass import INSN, elf, patch
from support.trial import places, start_trial
from support.verifier import verdicts

STALL, WAITS, REUSE = range(105, 109), range(116, 122), range(122, 125)
SCHEDULE = range(105, 122)


class Moved:
    def __init__(self, build, arch, insertion, folder, monkeypatch):
        start_trial(monkeypatch, folder, insertion)
        self.patch, self.folder = patch(places(build, arch), folder), folder
        self.content = self.patch.patched.read_bytes()
        self.file, self.original = elf(self.content), elf(self.patch.original.read_bytes())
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

    def accepted(self, positions, size=INSN):
        population = [bit for position in positions for bit in bits(position, size)]
        flips = random.Random(SEED).sample(population, min(FLIPS, len(population)))
        first, *rest = verdicts(self.patch, self.folder, flips)
        assert first == "accepted"
        assert {verdict.split()[0] for verdict in rest} <= {"accepted", "verify-failed"}
        return [bit for bit, verdict in zip(flips, rest, strict=True) if verdict == "accepted"]

    def verdict_with(self, position, word):
        mutant = bytearray(self.content)
        mutant[position : position + INSN] = word.to_bytes(INSN, "little")
        return verdicts(self.patch, self.folder, patched=bytes(mutant))[0]


@pytest.mark.parametrize(
    "fixture", [("whole", "sm_80", "read"), ("rdc", "sm_90", "detour")], ids="-".join
)
def test_single_bits(fixture, tmp_path, monkeypatch):
    moved = Moved(*fixture, tmp_path, monkeypatch)
    every = list(moved.instructions())
    copies = [
        own for section, offset, _, own in every if "LEPC" not in section.old[offset // INSN].text
    ]
    for bit in moved.accepted(copies):
        assert bit % 128 in REUSE and moved.content[bit // 8] >> bit % 8 & 1, "only a hint may go"
    assert all(bit % 128 in SCHEDULE for bit in moved.accepted(slot for _, _, slot, _ in every))

    inserted = [
        own - distance
        for section, offset, _, own in every
        for distance in range(INSN, section.own[offset] - section.starts[offset][0] + 1, INSN)
    ]
    survivors = moved.accepted(inserted)
    assert survivors, "waiting longer is harmless, so some mutants should pass"
    for bit in survivors:
        # A comparison whose result is dropped may name another of the anchor's registers or number.
        is_read = moved.word(bit // 128 * INSN) & 0xFFF == 0x80C
        assert bit % 128 in SCHEDULE or (is_read and bit % 128 in (*range(24, 64), 74))

    described = [
        position
        for section in moved.file.iter_sections()
        if re.match(r"\.(nv\.info|rel|symtab|debug_line|debug_frame|nv_debug_line)", section.name)
        for position in range(section["sh_offset"], section["sh_offset"] + section["sh_size"])
    ]
    for bit in moved.accepted(described, 1):
        mutant = bytearray(moved.content)
        mutant[bit // 8] ^= 1 << bit % 8
        assert meaning(bytes(mutant)) == meaning(moved.content), f"byte {bit // 8:#x}"


def aimed(word, distance):
    """An sm_80 branch that goes `distance` bytes further."""
    field = (1 << 50) - 1 << 32
    return word & ~field | word + (distance << 32) & field


def test_faults(tmp_path, monkeypatch):
    moved = Moved("whole", "sm_80", "read", tmp_path, monkeypatch)
    every, faults = list(moved.instructions()), {}
    trap = next(moved.word(slot) for s, at, slot, _ in every if "TRAP" in s.new[at // INSN].text)
    for section, offset, slot, own in every:
        old, start = section.old[offset // INSN], section.starts[offset][0]
        gap, target = section.own[offset] - start, old.target()
        if section.new[offset // INSN].text.startswith("BRA"):
            faults["a trap for a landing"] = slot, trap, "it is no landing"
            if gap:
                word = aimed(moved.word(slot), gap)
                faults["a landing past an insertion"] = slot, word, "it is no landing"
        elif "LEPC" not in old.text:
            faults["an old instruction left"] = slot, moved.word(own), "its old slot does not trap"
        if "BRA" in old.text and offset not in section.sites:
            reached = section.new[section.own[offset] // INSN].target()
            word = aimed(moved.word(own), target - reached)
            faults["a branch to an old slot"] = own, word, "its copy differs"
            if section.own[target] > reached:
                word = aimed(moved.word(own), section.own[target] - reached)
                faults["a branch past an insertion"] = own, word, "its copy differs"
        if offset in section.sites:
            faults["a site without its check"] = own, trap, "does not branch to its own check"
        if old.reuses and not section.new[section.own[offset] // INSN].reuses:
            index = next(i for i, s in moved.sections.items() if s is section)
            code = moved.original.get_section(index).data()
            word = int.from_bytes(code[offset : offset + INSN], "little")
            faults["reuse across an insertion"] = own, word, "kept for reuse"
        if gap and "RZ" not in section.new[section.own[offset] // INSN - 1].text:
            first = moved.word(own - gap)
            if first >> WAITS[0] & 0x3F:
                word = first & ~(0x3F << WAITS[0])
                faults["a read without the wait"] = own - gap, word, "may not be ready"
            if gap == 2 * INSN and first >> STALL[0] & 0xF > 2:
                word = first - (1 << STALL[0])
                faults["a read too soon"] = own - gap, word, "may not be ready"
            word = moved.word(own - INSN) & ~(7 << 81)
            faults["a read into P0"] = own - INSN, word, "has an effect"
    assert len(faults) == 10, list(faults)
    for name, (position, word, complaint) in faults.items():
        assert complaint in moved.verdict_with(position, word), name


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda moves: moves.pop(), ""),
        (lambda moves: moves.reverse(), "out of order"),
        (lambda moves: moves[0].update(offset=INSN), "no function starts there"),
        (lambda moves: moves[0].update(reason="it stays"), ""),
        (lambda moves: moves[0].update(insertion="nothing"), "moves[0]"),
        (lambda moves: moves[0].update(spaces=moves[0]["spaces"] - 32), "moves[0]"),
    ],
)
def test_a_manifest_that_lies_about_moves(change, complaint, tmp_path, monkeypatch):
    start_trial(monkeypatch, tmp_path)
    result = patch(places(), tmp_path)
    manifest = copy.deepcopy(result.manifest)
    change(manifest["moves"])
    [verdict] = verdicts(result, tmp_path, manifest=manifest)
    assert verdict.startswith("verify-failed") and complaint in verdict


def test_an_insertion_that_is_claimed_must_be_there(tmp_path, monkeypatch):
    start_trial(monkeypatch, tmp_path, spaces=["shared"])
    result = patch(places(), tmp_path)
    for move in result.manifest["moves"]:
        move["spaces"] += 2
    assert verdicts(result, tmp_path)[0].startswith("verify-failed moves[")
