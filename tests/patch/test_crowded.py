"""Kernels of the kinds that real packages ship, which leave a check few registers or none."""

import copy

import pytest

from support.kernels import cubin
from support.sass import patch
from support.verifier import verdicts


def crowded(build, folder):
    return patch(cubin("crowded", build, "sm_90a"), folder)


def site_in(manifest, function, site_class="return"):
    return next(
        s for s in manifest["sites"] if function in s["function"] and s["class"] == site_class
    )


def kernel_named(manifest, name):
    return next(kernel for kernel in manifest["kernels"] if kernel["name"] == name)


@pytest.mark.parametrize("build", ["whole", "rdc"])
def test_recursion_is_exact_with_two_registers(build, tmp_path):
    manifest = crowded(build, tmp_path).manifest
    for name, function in (
        ("recursive_70", "branch_outILi30"),
        ("recursive_94", "branch_outILi42"),
    ):
        site = site_in(manifest, function)
        assert (site["precision"], site["rewrite"]["form"]) == ("exact", "chain")
        assert site["rewrite"]["dead_count"] == 4
        assert kernel_named(manifest, name)["added_registers"] == 2


def test_a_function_that_kernels_share_returns_to_the_one_that_runs(tmp_path):
    manifest = crowded("rdc", tmp_path).manifest
    site = site_in(manifest, "shared_by_kernels")
    assert (site["precision"], site["rewrite"]["form"]) == ("exact", "kernel")
    sharers = [kernel for kernel in manifest["kernels"] if "identity" in kernel]
    assert [kernel["added_registers"] for kernel in sharers] == [0, 0, 0]
    assert [(k["section"], k["identity"]) for k in sharers] == [
        (target["section"], target["path_index"]) for target in site["targets"]
    ]


@pytest.mark.parametrize(
    ("name", "function", "site_class", "kernel"),
    [
        ("crowded", "slowpath", "return", "grown_pool"),
        ("hijack_crowded", "register_pool", "indirect-branch", "register_pool"),
    ],
)
def test_a_target_above_the_declared_registers(name, function, site_class, kernel, tmp_path):
    manifest = patch(cubin(name, "whole", "sm_90a"), tmp_path).manifest
    site = site_in(manifest, function, site_class)
    assert bytes.fromhex(site["window"])[3] > kernel_named(manifest, kernel)["registers"]
    assert site["outcome"] == "protected"
    assert kernel_named(manifest, kernel)["added_registers"] == 0


def test_a_callback_that_is_never_supplied_has_an_empty_set(tmp_path):
    site = site_in(crowded("rdc", tmp_path).manifest, "unused_callback", "indirect-call")
    assert (site["outcome"], site["targets"]) == ("protected", [])


def test_the_attacks_meet_the_checks_that_they_are_meant_for(tmp_path):
    compact = patch(cubin("hijack_compact", "whole", "sm_90a"), tmp_path).manifest
    assert site_in(compact, "descend")["rewrite"]["dead_count"] == 4
    shared = patch(cubin("hijack_crowded", "rdc", "sm_90a"), tmp_path).manifest
    assert site_in(shared, "exchangeILi0")["rewrite"]["form"] == "kernel"


def borrow_the_operand(manifest):
    site_in(manifest, "branch_out")["rewrite"]["dead_register"] = 18


def borrow_a_result(manifest):
    site_in(manifest, "branch_out")["rewrite"]["dead_register"] = 4


def share_an_identity(manifest):
    first, second = [kernel for kernel in manifest["kernels"] if "identity" in kernel][:2]
    second["identity"] = site_in(manifest, "shared_by")["targets"][1]["path_index"] = first[
        "identity"
    ]


def claim_an_identity_for_a_nested_call(manifest):
    for site in manifest["sites"]:
        if site["class"] == "return" and "scramble" in site["function"]:
            site["rewrite"] |= {"form": "kernel", "path_base": 9}


LIES = {
    "R18 is not dead": borrow_the_operand,
    "R4 is not dead": borrow_a_result,
    "does not name it alone": share_an_identity,
    "not in a kernel's own body": claim_an_identity_for_a_nested_call,
    "has one just if a check reads it": lambda m: kernel_named(m, "first_sharer").pop("identity"),
    "disagree about the call path": lambda m: site_in(m, "branch_out")["rewrite"].pop(
        "path_compact"
    ),
}


def test_lies(tmp_path):
    result = crowded("rdc", tmp_path)
    for complaint, lie in LIES.items():
        manifest = copy.deepcopy(result.manifest)
        lie(manifest)
        [verdict] = verdicts(result, tmp_path, manifest=manifest)
        assert verdict.startswith("verify-failed") and complaint in verdict, verdict
