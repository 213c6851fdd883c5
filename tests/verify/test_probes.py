"""Exports and probes that the cubin does not support, or that differ from the manifest's."""

import copy

import pytest

from support.checks import read_code
from support.exports import SHARED, SharedCheck
from support.kernels import cubin
from support.samples import is_sanitized
from support.sass import INSN, Patch, elf, patch
from support.verifier import verdicts


@pytest.fixture
def plugin(tmp_path):
    return patch(cubin("plugin", "rdc"), tmp_path, *SHARED)


def site_of(manifest, function, site_class="return"):
    return next(
        s for s in manifest["sites"] if (s["function"], s["class"]) == (function, site_class)
    )


def borrow_probe(manifest):
    theirs = site_of(manifest, "widened")["rewrite"].get("first_probe", 0)
    site_of(manifest, "triple")["rewrite"]["first_probe"] = theirs


def rewrite_of_triple(**changes):
    return lambda m: site_of(m, "triple")["rewrite"].update(changes)


LIES = [
    (
        lambda m: m["exports"][0].update(offset=m["exports"][0]["offset"] + INSN),
        "exports[0]: the cubin has no evidence",
    ),
    (
        lambda m: m["exports"][0].update(tag=m["exports"][0]["tag"] ^ 4),
        "exports[0]: the cubin has no evidence",
    ),
    (lambda m: m["exports"].append(m["exports"][-1]), "the cubin has no evidence"),
    (lambda m: m["exports"].pop(), "its probes are not those of its exports"),
    (borrow_probe, "its probes are not those of its exports"),
    (rewrite_of_triple(probe_count=0), "its probes are not those of its exports"),
    (rewrite_of_triple(probe_count=1 << 30), "its probes are not those of its exports"),
    (rewrite_of_triple(resumable=False), "cannot have a probe"),
    (
        lambda m: site_of(m, "smash", "indirect-call").update(provenance="reviewed"),
        "cannot have a probe",
    ),
    (rewrite_of_triple(private_slot=0x220), "cannot run with another module's code"),
    (rewrite_of_triple(scratch=60, scratch_saved=False), "cannot run with another module's code"),
    (lambda m: site_of(m, "nested").update(precision="exact"), "precision"),
    (lambda m: m["kernels"][0].pop("identity"), "identity"),
    (lambda m: m.update(profile="full"), "policy_digest"),
]


def test_a_manifest_that_lies_is_rejected(plugin, tmp_path):
    for edit, complaint in LIES:
        manifest = copy.deepcopy(plugin.manifest)
        edit(manifest)
        (verdict,) = verdicts(plugin, tmp_path, manifest=manifest)
        assert verdict.startswith("verify-failed") and complaint in verdict, (complaint, verdict)


@pytest.mark.parametrize("name", ["plugin", "plugin_user"], ids=["old-bank", "new-bank"])
def test_no_bit_of_the_list_can_change(name, tmp_path):
    result = patch(cubin(name, "rdc"), tmp_path, *SHARED)
    file = elf(result.patched.read_bytes())
    tails = {".nv.constant3": 16, ".rela.nv.constant3": 48, ".symtab": 24, ".strtab": 20}
    flips = []
    for section, size in ((file.get_section_by_name(name), size) for name, size in tails.items()):
        end = section["sh_offset"] + section["sh_size"]
        flips += range(8 * (end - size), 8 * end)
    first, *rest = verdicts(result, tmp_path, flips)
    assert first == "accepted" and {verdict.split()[0] for verdict in rest} == {"verify-failed"}


def test_a_changed_probe_is_rejected_or_acts_the_same(plugin, tmp_path):
    site, content = site_of(plugin.manifest, "triple"), plugin.patched.read_bytes()
    lines = read_code(plugin)[site["section"]].lines
    loads = [index for index, line in enumerate(lines) if line.startswith("LDG")]
    start = elf(content).get_section(site["section"])["sh_offset"]
    # From before the test for a table, to the branch after the entry's last word.
    probe = range(8 * (start + INSN * (loads[0] - 10)), 8 * (start + INSN * (loads[3] + 3)))
    flips = [bit for bit in probe if bit % 128 < 105]  # the rest of an instruction is its schedule
    first, *rest = verdicts(plugin, tmp_path, flips)
    survivors = [bit for bit, verdict in zip(flips, rest, strict=True) if verdict == "accepted"]
    assert first == "accepted" and len(survivors) < len(flips) // 100
    for bit in [] if is_sanitized() else survivors:
        mutant = bytearray(content)
        mutant[bit // 8] ^= 1 << bit % 8
        (tmp_path / "mutant.cubin").write_bytes(mutant)
        code = read_code(Patch(plugin.original, tmp_path / "mutant.cubin", plugin.manifest))
        SharedCheck(plugin.manifest, code[site["section"]], site).exercise()
