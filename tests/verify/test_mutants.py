"""Flips single bits of patched cubins. Whatever the verifier still accepts must act the same."""

import dataclasses
import os
import random

import pytest

from support.checks import Check, read_code, rebase
from support.kernels import cubin
from support.samples import is_sanitized
from support.sass import INSN, disassemble, elf, patch
from support.verifier import verdicts

SEED = int(os.environ.get("WARPGUARD_TEST_SEED", "1"))
FLIPS = int(os.environ.get("WARPGUARD_TEST_FLIPS", "150" if is_sanitized() else "1500"))
FIXTURES = [
    ("hijack_recursion", "whole", "sm_90"),
    ("hijack_recursion", "rdc", "sm_80"),
    ("hijack_forward", "rdc", "sm_90"),
    ("hijack_forward", "whole", "sm_120"),
    ("busy_switch", "rdc", "sm_90"),
    ("big_sets", "whole", "sm_90"),
]


def bits(start, size):
    return range(8 * start, 8 * (start + size))


def meaning(content):
    """Everything in a cubin but its layout and its padding."""
    file = elf(content)
    sections = [
        (section.name, {**section.header, "sh_offset": 0, "sh_name": 0}, section.data())
        for section in file.iter_sections()
    ]
    segments = [
        {**segment.header, "p_offset": segment["p_filesz"] and segment["p_offset"]}
        for segment in file.iter_segments()
    ]
    return dict(file.header), sections, segments


class Subject:
    def __init__(self, name, build, arch, folder):
        self.patch, self.folder = patch(cubin(name, build, arch), folder), folder
        self.content = self.patch.patched.read_bytes()
        self.file, self.code = elf(self.content), read_code(self.patch)
        self.random = random.Random(SEED)
        original = elf(self.patch.original.read_bytes())
        self.old_sizes = {i: original.get_section(i)["sh_size"] for i in self.code}
        self.starts = {i: self.file.get_section(i)["sh_offset"] for i in self.code}
        self.owners = {i: self.find_owners(i) for i in self.code}

    def accepted(self, population):
        flips = self.random.sample(population, min(FLIPS, len(population)))
        first, *rest = verdicts(self.patch, self.folder, flips)
        assert first == "accepted"
        assert {verdict.split()[0] for verdict in rest} <= {"accepted", "verify-failed"}
        survivors = [bit for bit, v in zip(flips, rest, strict=True) if v == "accepted"]
        print(f"{len(flips)} mutants, {len(survivors)} accepted")
        return survivors

    def mutate(self, bit):
        mutant = bytearray(self.content)
        mutant[bit // 8] ^= 1 << bit % 8
        return bytes(mutant)

    def check_of(self, bit):
        """The section, the instruction's offset and the site, if any, whose check holds a bit."""
        section = max((i for i in self.code if self.starts[i] <= bit // 8), key=self.starts.get)
        offset = (bit // 8 - self.starts[section]) // INSN * INSN
        return section, offset, self.owners[section].get(offset)

    def find_owners(self, section):
        """By offset, the site whose check can run that instruction."""
        lines, owners = self.code[section].lines, {}
        for site in (site for site in self.patch.rewritten() if site["section"] == section):
            check = Check(self.patch.manifest["arch"], self.code[section], site)
            pending = list(range(check.entry, check.own + INSN, INSN))
            while pending:
                offset = pending.pop()
                if offset < self.old_sizes[section] or offset in owners:
                    continue
                owners[offset], line = site, lines[offset // INSN]
                if "BRA" in line:
                    pending.append(int(line.split()[-1], 16))
                if offset != check.own and not line.startswith("BRA"):
                    pending.append(offset + INSN)
        return owners


@pytest.fixture(params=FIXTURES, ids="-".join)
def subject(request, tmp_path):
    return Subject(*request.param, tmp_path)


def test_mutants_of_the_original_code_and_its_new_branches(subject):
    branches = [subject.starts[s["section"]] + s["offset"] for s in subject.patch.rewritten()]
    assert not subject.accepted([bit for start in branches for bit in bits(start, INSN)])
    old_code = [bit for i in subject.code for bit in bits(subject.starts[i], subject.old_sizes[i])]
    assert not subject.accepted(old_code)


def test_mutants_of_checks(subject):
    population = [
        bit
        for i, code in subject.code.items()
        for bit in bits(subject.starts[i], len(code.data))[8 * subject.old_sizes[i] :]
    ]
    assert_survivors_act_the_same(subject, population)


@pytest.mark.parametrize("name", ["hijack_recursion", "big_sets"])
def test_mutants_of_searches(name, tmp_path):
    """Most of a check is its report, so this aims at the instructions that decide."""
    subject = Subject(name, "whole", "sm_90", tmp_path)
    population = []
    for site in subject.patch.rewritten():
        check = Check("sm_90", subject.code[site["section"]], site)
        if len(site["targets"]) > 1:
            start = subject.starts[site["section"]] + check.entry
            population += bits(start, check.own - check.entry)
    assert_survivors_act_the_same(subject, population)


def assert_survivors_act_the_same(subject, population):
    survivors = subject.accepted(population)
    assert survivors, "waiting longer is harmless, so some mutants should pass"
    if is_sanitized():
        return

    arch = subject.patch.manifest["arch"]
    places = [subject.check_of(bit) for bit in survivors]
    mutants = [
        subject.mutate(bit)[subject.starts[section] + offset :][:INSN]
        for bit, (section, offset, _) in zip(survivors, places, strict=True)
    ]
    texts = disassemble(b"".join(mutants), arch)
    for number, (section, offset, site) in enumerate(places):
        if not site:
            continue
        code = subject.code[section]
        lines = list(code.lines)
        lines[offset // INSN] = rebase(texts[number], offset - number * INSN)
        data = code.data[:offset] + mutants[number] + code.data[offset + INSN :]
        Check(arch, dataclasses.replace(code, data=data, lines=lines), site).exercise()


def test_mutants_of_metadata(subject):
    everything, end = [], 0
    for start, size in sorted((subject.starts[i], len(c.data)) for i, c in subject.code.items()):
        everything += bits(end, start - end)
        end = start + size
    everything += bits(end, len(subject.content) - end)
    edited = [
        bit
        for section in subject.file.iter_sections()
        if section.name.startswith((".nv.info", ".rel", ".symtab"))
        for bit in bits(section["sh_offset"], section["sh_size"])
    ]
    assert not subject.accepted(edited)
    expected = meaning(subject.content)
    for bit in subject.accepted(everything):
        assert meaning(subject.mutate(bit)) == expected, f"byte {bit // 8:#x}"
