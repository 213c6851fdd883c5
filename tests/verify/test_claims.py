"""A manifest that claims more than the patch does, or than the cubin supports, is rejected."""

import copy
import json

import pytest

from support.kernels import cubin
from support.process import warpguard
from support.samples import digest
from support.sass import patch
from support.verifier import verdicts


def first(manifest, site_class, form=None, **wanted):
    return next(
        site
        for site in manifest["sites"]
        if site["class"] == site_class
        and form in (None, site["rewrite"]["form"])
        and all(field in site["rewrite"] for field in wanted)
    )


def drop_site(manifest):
    manifest["sites"].remove(first(manifest, "indirect-branch"))
    for number, site in enumerate(manifest["sites"]):
        site["id"] = number


def call_it(outcome):
    return lambda m: first(m, "indirect-branch").update(outcome=outcome, rewrite={"form": "none"})


def widen(manifest):
    targets = first(manifest, "indirect-branch")["targets"]
    targets.append(targets[-1] | {"offset": targets[-1]["offset"] + 16})


def narrow(provenance):
    def edit(manifest):
        site = first(manifest, "indirect-branch")
        site["targets"].pop()
        site["provenance"] = provenance

    return edit


def unchain(manifest):
    for site in manifest["sites"]:
        if site["rewrite"]["form"] == "chain":
            site["rewrite"]["form"] = "path"
            site["rewrite"].pop("spill_bits", None)


def in_every_path(**changes):
    def edit(manifest):
        for site in manifest["sites"]:
            site["rewrite"] |= {k: v for k, v in changes.items() if k in site["rewrite"]}

    return edit


def bump(part, field, amount=1):
    return lambda m: part(m).update({field: part(m)[field] + amount})


def kernel(manifest):
    return next(k for k in manifest["kernels"] if k["added_registers"])


def chained(manifest):
    return next(
        s for s in manifest["sites"] if s["class"] == "return" and "fibonacci" in s["function"]
    )


def spilling(manifest):
    return first(manifest, "direct-call", "chain", spill_bits=True)["rewrite"]


LIES = {
    "module_digest": lambda m: m.update(module_digest="0" * 64),
    "arch": lambda m: m.update(arch="sm_80"),
    "relocatable": lambda m: m.update(relocatable=True),
    "policy_digest": lambda m: m.update(profile="backward"),
    "direct_calls": bump(lambda m: m, "direct_calls"),
    "expected the indirect-branch": drop_site,
    "do not make it fixed-edge": call_it("fixed-edge"),
    "do not make it no-surface": call_it("no-surface"),
    "do not make it protected": call_it("protected"),
    "do not make it profile-excluded": call_it("profile-excluded"),
    "has changed": call_it("unsupported"),
    "window": lambda m: first(m, "return").update(window="00" * 16),
    "class": lambda m: first(m, "indirect-branch").update({"class": "indirect-call"}),
    "no evidence": widen,
    "are listed": narrow("branch-record"),
    "outside its set": narrow("reviewed"),
    "provenance": lambda m: first(m, "indirect-branch").update(provenance="data-flow"),
    "precision": lambda m: chained(m).update(rewrite={"form": "set"}),
    "out of range": lambda m: chained(m)["rewrite"].update(path_bits=17),
    "disagree about the call path": bump(lambda m: chained(m)["rewrite"], "path_bits"),
    "its return disagree": bump(lambda m: chained(m)["rewrite"], "path_base"),
    "not its call's own": in_every_path(path_base=1),
    "path index": bump(lambda m: chained(m)["targets"][0], "path_index"),
    "starts the path afresh": lambda m: spilling(m).update(path_starts=True),
    "must spill it": lambda m: spilling(m).pop("spill_bits"),
    "does not carry a spilled path": bump(spilling, "link_register", 2),
    "can outgrow its register": unchain,
    "outgrow": in_every_path(spill_bits=31),
    "other code may write": in_every_path(path_register=16),
    "other than the manifest's": lambda m: first(m, "indirect-branch", predicate_saved=True)[
        "rewrite"
    ].update(predicate=3),
    "a predicate other than": in_every_path(spare_predicates=0),
    "is in use": lambda m: first(m, "indirect-branch", scratch_saved=True)["rewrite"].pop(
        "scratch_saved"
    ),
    "which reaches a check": lambda m: m["kernels"].pop(0),
    "reaches no check": lambda m: m["kernels"].append(m["kernels"][0]),
    "added_registers": bump(kernel, "added_registers"),
    "added_stack_bytes": bump(kernel, "added_stack_bytes", 8),
    "private_offset": bump(kernel, "private_offset", 8),
    "parameters of": bump(kernel, "param_count"),
}


def test_lies(tmp_path):
    result = patch(cubin("features", "rdc"), tmp_path)
    assert verdicts(result, tmp_path) == ["accepted"]
    for complaint, lie in LIES.items():
        manifest = copy.deepcopy(result.manifest)
        lie(manifest)
        [verdict] = verdicts(result, tmp_path, manifest=manifest)
        assert verdict.startswith("verify-failed"), complaint
        assert complaint in verdict


def test_no_call_carries_into_a_path_that_was_never_started(tmp_path):
    """leak_pad has one call site and so no path, and the register holds anything when it calls."""
    result = patch(cubin("hijack_returns", "rdc"), tmp_path)
    manifest = copy.deepcopy(result.manifest)
    [victim] = [
        site
        for site in manifest["sites"]
        if site["class"] == "return" and "exchangeILi1" in site["function"]
    ]
    calls = {(target["section"], target["offset"] - 16) for target in victim["targets"]}
    assert (len(calls), victim["rewrite"]["path_base"], victim["rewrite"]["path_bits"]) == (4, 1, 3)
    for site in manifest["sites"]:
        if site is victim or (site["section"], site["offset"]) in calls:
            site["rewrite"]["path_bits"] = 2
    [verdict] = verdicts(result, tmp_path, manifest=manifest)
    assert "a path that was never started" in verdict


@pytest.mark.parametrize("kind", ["nothing", "the original", "another profile's"])
def test_a_manifest_does_not_vouch_for_other_bytes(kind, tmp_path):
    original = cubin("hijack_forward", "rdc")
    other = patch(original, tmp_path, "--profile", "forward").patched.read_bytes()
    result = patch(original, tmp_path)
    patched = {"nothing": b"", "the original": original.read_bytes()}.get(kind, other)
    [verdict] = verdicts(result, tmp_path, patched=patched)
    assert verdict.startswith("verify-failed")


@pytest.mark.parametrize("build", ["whole", "rdc"])
def test_a_check_must_admit_every_target_of_its_set(build, tmp_path):
    result = patch(cubin("constant_pointers", build), tmp_path)
    narrowed = copy.deepcopy(result.manifest)
    first(narrowed, "indirect-call")["targets"].pop(0)
    (tmp_path / "narrowed.json").write_text(json.dumps(narrowed))
    warpguard("add", "--arch", "all", "--manifest", tmp_path / "narrowed.json", result.original)
    warpguard("extract", digest(result.original), "-o", tmp_path / "narrowed.cubin")
    [verdict] = verdicts(result, tmp_path, patched=(tmp_path / "narrowed.cubin").read_bytes())
    assert "it can refuse a target of its set" in verdict
