"""Lies about choices and guesses, and faults in the captures that rest on them."""

import copy
import re
from pathlib import Path

import jsonschema
import pytest
from tools.test_bounds import SCHEMA
from verify.test_bounds_mutants import ALWAYS, NEXT_PAIR, field, named

from support.sass import INSN, disassemble, elf, patch
from support.toolkit import nvcc
from support.verifier import verdicts

SOURCE = Path(__file__).with_name("chosen.cu")


def patched(folder, arch="sm_90"):
    original = nvcc("chosen.cubin", "-cubin", f"-arch={arch}", SOURCE)
    return patch(original, folder, "--bounds", "writes")


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_only_a_kernel_that_may_search_needs_the_table(arch, tmp_path):
    manifest = patched(tmp_path, arch).manifest
    jsonschema.validate(manifest, SCHEMA)
    layouts = {kernel["name"]: kernel["bounds"] for kernel in manifest["kernels"]}
    needy = {name for name, layout in layouts.items() if layout.get("needs_table")}
    assert needy == {"listed", "stepped"}
    assert [origin["is_guess"] for origin in layouts["listed"]["origins"]] == [True, True]


def origin(kernel, index, **fields):
    return lambda m: named(m, "kernels", kernel)["bounds"]["origins"][index].update(fields)


def fact(kernel, **fields):
    def edit(manifest):
        named(manifest, "kernels", kernel)["bounds"]["origins"][-1]["facts"][0].update(fields)

    return edit


def limit(kernel, **fields):
    return lambda m: named(m, "kernels", kernel)["bounds"]["limits"][0].update(fields)


OUTSIDE, WRONG = "verify-failed .*may be outside", "verify-failed .*wrong object"
NO_OBJECT = "verify-failed .*no object here"
LIES = {
    "no case for the table": (origin("batched", -2, has_next_case=False), OUTSIDE),
    "a table that is a parameter": (origin("batched", -1, words=[{"where": 0}]), OUTSIDE),
    "another flag": (fact("batched", where=7), OUTSIDE),
    "fewer bits": (fact("batched", mask=1), OUTSIDE),
    "a later first": (fact("split", first=3), OUTSIDE),
    "an earlier last": (fact("split", last=2), OUTSIDE),
    "a case that is read-only": (origin("split", -1, stores=False), OUTSIDE),
    "a case that is a guess": (origin("split", -1, is_guess=True), OUTSIDE),
    "a choice for a capture": (origin("split", 0, has_next_case=True), WRONG),
    "a guess for a capture": (origin("split", 0, is_guess=True), WRONG),
    "a guess that may span two objects": (origin("listed", 0, is_guess=False), NO_OBJECT),
    "a guess that is moved": (limit("listed", low=-4), NO_OBJECT),
    "a guess that is read-only": (origin("listed", 0, stores=False), "verify-failed .*origins"),
}


def test_a_manifest_that_lies(tmp_path):
    result, missed = patched(tmp_path), {}
    for name, (lie, expected) in LIES.items():
        manifest = copy.deepcopy(result.manifest)
        lie(manifest)
        (verdict,) = verdicts(result, tmp_path, manifest=manifest)
        if not re.match(expected, verdict):
            missed[name] = verdict
    assert not missed


NEXT_LIMIT = field(38, 16, lambda offset: offset + 16)
FAULTS = {
    "a guess that is always taken": ("listed", r"@P\d STL", ALWAYS),
    "another pointer": ("listed", r"ISETP.GE.U32.AND ", NEXT_PAIR),
    "no lower bound": ("listed", r"ISETP.LT.U32.AND.EX", field(87, 4, lambda _: 7)),
    "the end of another guess": ("listed", r"LDC.64 .*\[0x298\]", NEXT_LIMIT),
    "half a guess": ("listed", r"@P\d STL.*-0x88", field(12, 4, lambda _: 15)),
    "an object taken for none": ("stepped", r"LEA .*, 0x2$", field(75, 5, lambda _: 31)),
}


def test_a_capture_with_a_fault(tmp_path):
    result = patched(tmp_path)
    content, missed = result.patched.read_bytes(), {}
    for name, (kernel, pattern, edit) in FAULTS.items():
        section = elf(content).get_section_by_name(f".text.{kernel}")
        lines = disassemble(section.data(), "sm_90")
        index = next(i for i, line in enumerate(lines) if re.match(pattern, line))
        at = section["sh_offset"] + index * INSN
        word = edit(int.from_bytes(content[at : at + INSN], "little"))
        mutant = content[:at] + word.to_bytes(INSN, "little") + content[at + INSN :]
        (verdict,) = verdicts(result, tmp_path, patched=mutant)
        if not re.match("verify-failed .*(shadow|capture)", verdict):
            missed[name] = verdict
    assert not missed
