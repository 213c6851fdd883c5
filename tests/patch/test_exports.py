"""Under the profile `shared`: what a module exports, and that its checks admit just the table's."""

import json

import pytest

from support.checks import read_code
from support.exports import SHARED, SharedCheck
from support.kernels import KERNELS, cubin
from support.process import warpguard
from support.samples import is_sanitized
from support.sass import assert_no_warning, elf, patch
from support.toolkit import nvcc

ENTRY, CONTINUATION = 1, 2


def exported(manifest, kind):
    return {e["function"]: e["tag"] for e in manifest.get("exports", []) if e["tag"] & 3 == kind}


def listed_places(path):
    """The section and the offset that the driver is to resolve for each word of the list."""
    file = elf(path.read_bytes())
    symbols = file.get_section_by_name(".symtab")
    (variable,) = symbols.get_symbol_by_name("__warpguard_exports")
    assert file.get_section(variable["st_shndx"]).name == ".nv.constant3"
    relocs = {
        r["r_offset"]: r for r in file.get_section_by_name(".rela.nv.constant3").iter_relocations()
    }
    words = range(variable["st_value"], variable["st_value"] + variable["st_size"], 8)
    return [
        (symbols.get_symbol(relocs[at]["r_info_sym"])["st_shndx"], relocs[at]["r_addend"])
        for at in words
    ]


@pytest.mark.parametrize(
    ("name", "build", "arch"),
    [
        *[("plugin", "rdc", arch) for arch in ("sm_75", "sm_90", "sm_120")],
        *[("plugin_user", build, "sm_90") for build in ("rdc", "debug")],
        ("constant_pointers", "rdc", "sm_80"),
    ],
)
def test_checks_admit_what_the_table_lists_and_nothing_else(name, build, arch, tmp_path):
    result = patch(cubin(name, build, arch), tmp_path, *SHARED)
    manifest = result.manifest
    assert_no_warning(result)
    assert all(site["outcome"] in ("protected", "fixed-edge") for site in manifest["sites"])
    assert listed_places(result.patched) == [
        (e["section"], e["offset"]) for e in manifest["exports"]
    ]
    probing = [site for site in manifest["sites"] if "probe_count" in site["rewrite"]]
    assert {site["class"] for site in probing} == {"return", "indirect-call"}
    code = read_code(result)
    for site in [] if is_sanitized() else probing:
        SharedCheck(manifest, code[site["section"]], site).exercise()


def test_code_of_every_kind_is_still_protected(tmp_path):
    manifest = patch(cubin("features", "rdc"), tmp_path, *SHARED).manifest
    assert {site["outcome"] for site in manifest["sites"]} <= {"protected", "fixed-edge"}
    assert max(site["rewrite"].get("probe_count", 0) for site in manifest["sites"]) > 0


def test_two_modules_agree_on_tags_and_on_the_private_parameter(tmp_path):
    plugin, user = (
        patch(cubin(name, "rdc"), tmp_path, *SHARED).manifest for name in ("plugin", "plugin_user")
    )
    functions, calls = exported(plugin, ENTRY), exported(user, CONTINUATION)
    assert functions["triple"] == functions["nested"] == calls["apply"] ^ 3 != functions["widened"]
    kernels = plugin["kernels"] + user["kernels"]
    assert {(k["private_offset"], k["added_registers"]) for k in kernels} == {(4288, 0)}
    returns = {s["function"]: s for s in plugin["sites"] if s["class"] == "return"}
    assert (
        returns["triple"]["precision"] == "exact"
        and returns["triple"]["rewrite"]["predicate_saved"]
    )
    assert (
        returns["nested"]["precision"] == "set" and "another module" in returns["nested"]["reason"]
    )


def test_a_function_that_calls_through_its_own_bank_is_not_exported(tmp_path):
    flags = "-cubin", "-arch=sm_90", "-rdc=true", "-dlink", "-Xptxas", "-pic=true"
    manifest = patch(
        nvcc("plugin.cubin", *flags, KERNELS / "plugin.cu"), tmp_path, *SHARED
    ).manifest
    fixed = {s["function"] for s in manifest["sites"] if s["outcome"] == "fixed-edge"}
    assert fixed == {"chatty"}
    assert exported(manifest, ENTRY).keys() == {"triple", "widened"}  # the others may call it


@pytest.mark.parametrize(("build", "flags"), [("rdc", ()), ("whole", SHARED)])
def test_other_profiles_and_whole_programs_export_nothing(build, flags, tmp_path):
    result = patch(cubin("plugin", build), tmp_path, *flags)
    assert "exports" not in result.manifest and "probe" not in json.dumps(result.manifest)
    assert result.patched.read_bytes() == patch(result.original, tmp_path).patched.read_bytes()


def test_a_review_cannot_narrow_a_call_that_the_table_would_widen_again(tmp_path):
    original = cubin("plugin", "rdc")
    manifest = patch(original, tmp_path, *SHARED).manifest

    def review(status):
        (tmp_path / "review.json").write_text(json.dumps(manifest))
        return warpguard(
            "add",
            *SHARED,
            "--arch",
            "sm_90",
            "--manifest",
            tmp_path / "review.json",
            original,
            status=status,
        )

    review(0)
    manifest["exports"][0]["tag"] ^= 4
    assert "exports[0]: tag" in review(None).stderr
    manifest["exports"][0]["tag"] ^= 4
    next(s for s in manifest["sites"] if s["class"] == "indirect-call" and s["targets"])[
        "targets"
    ].pop()
    assert "any function of its prototype" in review(None).stderr
