"""Manifests: the schema, files as people save them, and what a review may change."""

import copy
import json

import jsonschema
import pytest

from support.checks import Check, read_code
from support.kernels import cubin
from support.paths import ROOT
from support.process import warpguard
from support.samples import digest
from support.sass import Patch

SCHEMA = json.loads((ROOT / "manifests" / "schema.json").read_text())


@pytest.fixture
def path():
    return cubin("hijack_forward")


@pytest.fixture
def manifest(path):
    return json.loads(warpguard("manifest", "--arch", "sm_90", path).stdout)


def handler_call(manifest):
    calls = (site for site in manifest["sites"] if site["class"] == "indirect-call")
    return next(s for s in calls if "run_handler" in s["function"] and len(s["targets"]) > 2)


def add(path, text, folder, status=0):
    (folder / "reviewed.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    flags = "--arch", "sm_90", "--manifest", folder / "reviewed.json"
    return warpguard("add", *flags, path, status=status)


def stored(path):
    return json.loads(warpguard("manifest", digest(path)).stdout)


@pytest.mark.parametrize(
    ("name", "build", "arch"),
    [
        *[("features", build, "sm_90") for build in ("whole", "rdc", "lineinfo")],
        ("limits", "whole", "sm_90a"),
        ("crowded", "rdc", "sm_90a"),
    ],
)
def test_manifests_follow_the_schema(name, build, arch):
    text = warpguard("manifest", "--arch", "sm_90", cubin(name, build, arch)).stdout
    jsonschema.validate(json.loads(text), SCHEMA)


def test_a_narrowed_set_is_what_the_check_tests(path, manifest, tmp_path):
    site = handler_call(manifest)
    [removed] = [target for target in site["targets"] if "privileged" in target["function"]]
    site["targets"].remove(removed)
    site["targets"].reverse()
    add(path, json.dumps(manifest), tmp_path)

    warpguard("extract", digest(path), "-o", tmp_path / "patched.cubin")
    result = Patch(path, tmp_path / "patched.cubin", stored(path))
    site = result.manifest["sites"][site["id"]]
    assert site["provenance"] == "reviewed"
    check = Check("sm_90", read_code(result)[site["section"]], site)
    check.exercise()
    check.expect_violation(removed["offset"], {})

    add(path, json.dumps(result.manifest), tmp_path)
    assert stored(path) == result.manifest


def set_field(part, **changes):
    return lambda manifest: part(manifest).update(changes)


def returning(manifest):
    return next(s for s in manifest["sites"] if s["class"] == "return" and len(s["targets"]) > 1)


MISTAKES = {
    "arch": set_field(lambda m: m, arch="sm_80"),
    "policy_digest": set_field(lambda m: m, policy_digest="1" * 64),
    "window": set_field(handler_call, window="ab" * 16),
    "offset": set_field(handler_call, offset=16),
    "outcome": set_field(handler_call, outcome="fixed-edge"),
    "precision": set_field(returning, precision="set"),
    "rewrite: predicate": set_field(lambda m: handler_call(m)["rewrite"], predicate=6),
    "rewrite: scratch": set_field(lambda m: handler_call(m)["rewrite"], scratch=9),
    "kernels[0]: registers": set_field(lambda m: m["kernels"][0], registers=99),
    "targets[0]: the cubin has no evidence": set_field(
        lambda m: handler_call(m)["targets"][0], offset=32
    ),
    "targets[0]: function": set_field(lambda m: handler_call(m)["targets"][0], function="other"),
    "only a protected call or branch can be narrowed": lambda m: returning(m)["targets"].pop(),
    "sites: the cubin has": lambda m: m["sites"].pop(),
    "id: expected 0": lambda m: m["sites"].pop(0),
    "surface": set_field(lambda m: m, surface="none"),
    'unknown field "target"': set_field(handler_call, target=[]),
    "section: expected a whole number": set_field(handler_call, section=-1),
    'class: unknown value "jump"': set_field(handler_call, **{"class": "jump"}),
    "function: missing": lambda m: handler_call(m).pop("function"),
    "upgrade WarpGuard": set_field(lambda m: m, version=2),
    "module_digest": set_field(lambda m: m, module_digest="1" * 64),
}


def test_each_mismatch_is_refused_by_name(path, manifest, tmp_path):
    for complaint, mistake in MISTAKES.items():
        changed = copy.deepcopy(manifest)
        mistake(changed)
        result = add(path, json.dumps(changed), tmp_path, status=None)
        assert result.returncode != 0, complaint
        assert complaint in result.stderr


def test_a_review_outlives_its_patcher(path, manifest, tmp_path):
    manifest["patcher_version"] += 1
    handler_call(manifest)["rewrite"]["predicate"] = 6
    kept = handler_call(manifest)["targets"] = handler_call(manifest)["targets"][:3]
    add(path, json.dumps(manifest), tmp_path)
    assert handler_call(stored(path))["targets"] == kept


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "comments": lambda text: "# reviewed\n" + text.replace('"sites"', '/* "a" */ // b\n"sites"'),
    "comma": lambda text: text.replace("}\n      ]", "},\n      ]"),
    "letter case": lambda text: text.replace('"protected"', '"Protected"').replace(
        "sm_90", "SM_90"
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(way, path, manifest, tmp_path):
    text = json.dumps(manifest, indent=2)
    assert SAVED[way](text) != text
    add(path, SAVED[way](text), tmp_path)
    assert stored(path) == manifest


def test_a_syntax_error_gets_its_file_and_line(path, manifest, tmp_path):
    text = "// two\n// lines\n" + json.dumps(manifest, indent=2).replace('"version":', '"version"')
    message = add(path, text, tmp_path, status=3).stderr
    assert "reviewed.json" in message
    assert "line 5" in message
