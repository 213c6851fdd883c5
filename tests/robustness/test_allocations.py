"""Each allocation of the patcher, the verifier and the manifest's code fails in turn."""

import pytest

from support.kernels import cubin
from support.paths import BUILD
from support.process import run
from support.samples import accesses, is_sanitized, unchecked


def assert_failures_are_clean(module, bounds):
    if is_sanitized():
        pytest.skip("the sanitizer has its own allocator")
    result = run(BUILD / "tests/robustness/fail_allocations", module, bounds)
    *faults, runs = result.stdout.splitlines()
    print(runs, "allocations")
    assert faults == []
    assert int(runs) > 500


@pytest.mark.parametrize(
    ("name", "build"),
    [("busy_switch", "whole"), ("busy_switch", "rdc"), ("hijack_recursion", "lineinfo")],
)
def test_a_failure_is_reported_and_nothing_leaks(name, build):
    assert_failures_are_clean(cubin(name, build), "off")


def test_the_same_holds_with_bounds_checks():
    assert_failures_are_clean(accesses(), "all")
    assert_failures_are_clean(unchecked(2), "writes")
