"""Each attack runs natively, in diagnostic mode and in strict mode, and then its benign twin."""

import json
import shutil

import pytest

from support.kernels import events, program
from support.process import run, warpguard
from support.samples import cached
from support.stored import write_parts
from support.toolkit import gpu_arch

pytestmark = pytest.mark.gpu

SECONDS = 60
MARKER = 0x600D

# Program, case, the class of site that must fail, and the function that holds it.
ATTACKS = [
    ("returns", "overflow", "return", "exchange"),
    ("returns", "other_call_site", "return", "exchange"),
    ("returns", "one_lane", "return", "exchange"),
    ("returns", "useful_write", "return", "exchange"),
    ("returns", "two_returns", "return", "chain_victim"),
    ("returns", "indexed_write", "return", "weighted_sum"),
    ("returns", "embedding", "return", "pool_tokens"),
    ("recursion", "deep_frame", "return", "descend"),
    ("recursion", "tampered_path", "return", "descend"),
    ("recursion", "tampered_token", "return", "descend"),
    ("recursion", "replayed_record", "return", "descend"),
    ("recursion", "record_overwritten", "return", "descend"),
    ("forward", "pointer", "indirect-call", "run_handler"),
    ("forward", "table", "indirect-call", "run_handler"),
    ("forward", "object", "indirect-call", "measure"),
    ("forward", "interpreter", "indirect-call", "run_handler"),
    ("forward", "wrong_site", "indirect-call", "run_handler"),
    ("forward", "branch", "indirect-branch", "unchecked_switch"),
]
# Kernels that leave a check little room. Each case needs one way of building.
CROWDED = [
    ("whole", "crowded", "register_pool", "indirect-branch", "register_pool"),
    ("rdc", "crowded", "other_kernel", "return", "exchange"),
    ("whole", "compact", "deep_frame", "return", "descend"),
    ("whole", "compact", "tampered_token", "return", "descend"),
    ("whole", "compact", "replayed_record", "return", "descend"),
]
SPILLED = {"tampered_path", "tampered_token", "replayed_record", "record_overwritten"}
IN_DEBUG_BUILDS = {"other_call_site", "pointer"}


def outcome(result):
    """The last line that a hijack program prints, as numbers and one status."""
    fields = dict(field.split("=") for field in result.stdout.splitlines()[-1].split())
    return {name: text if name == "status" else int(text, 0) for name, text in fields.items()}


def protected(mode, log, *command, status, env=None):
    arguments = ["run", "--mode", mode, "--log", log, "--", *command]
    return warpguard(*arguments, status=status, timeout=SECONDS, env=env)


def patched_manifest():
    """The manifest of the one cached module that has checks."""
    manifests = [json.loads(warpguard("manifest", digest).stdout) for digest in cached()]
    [manifest] = [manifest for manifest in manifests if manifest["kernels"]]
    return manifest


def add_without_privileged_handlers(path, folder):
    """A whole-program cubin does not tell two calls apart, but a reviewer can."""
    manifest = patched_manifest()
    for site in manifest["sites"]:
        if site["class"] == "indirect-call" and "run_handler" in site["function"]:
            site["targets"] = [t for t in site["targets"] if "privileged" not in t["function"]]
    (folder / "reviewed.json").write_text(json.dumps(manifest))
    warpguard("add", "--manifest", folder / "reviewed.json", path)


@pytest.mark.parametrize(
    ("build", "source", "case", "site_class", "function"),
    [
        pytest.param(build, *attack, id=f"{attack[1]}-{build}")
        for attack in ATTACKS
        for build in ("whole", "rdc", "debug")
        if build != "debug" or attack[1] in IN_DEBUG_BUILDS
    ]
    + [pytest.param(*attack, id=f"{attack[2]}-{attack[1]}") for attack in CROWDED],
)
def test_attack(build, source, case, site_class, function, tmp_path, record_property):
    path = program(f"hijack_{source}", build)
    warpguard("add", "--arch", gpu_arch(), path)  # so that it need not start the driver
    if (case, build) == ("wrong_site", "whole"):
        add_without_privileged_handlers(path, tmp_path)

    native = outcome(run(path, case, "attack", timeout=SECONDS))
    assert native["marker"] == (0xC0DE if case == "useful_write" else MARKER), native

    for mode, action, status in (("diagnostic", "continued", 0), ("strict", "trapped", 1)):
        log = tmp_path / f"{mode}.log"
        result = protected(mode, log, path, case, "attack", status=status)
        seen = outcome(result)
        [violation] = events(log, "violation")
        assert (violation["action"], violation["class"]) == (action, site_class)
        assert function in violation["function"]
        assert violation["kernel"] in result.stderr
        lane = (2, 37) if case == "one_lane" else (0, 0)
        assert (violation["block"], violation["thread"]) == lane
        assert (
            site_class == "indirect-branch" or int(violation["target"], 0) % 2**32 == seen["target"]
        )
        assert case not in SPILLED or seen["note"] > 0, "the attacker found no spilled frame"
        if mode == "strict":
            assert (seen["marker"], seen["status"]) == (0, "cudaErrorLaunchFailure")
        elif case not in SPILLED:
            assert seen["marker"] == native["marker"]

    log = tmp_path / "benign.log"
    twin = outcome(protected("strict", log, path, case, "benign", status=0))
    assert (twin["marker"], twin["status"]) == (0, "cudaSuccess")
    assert twin["result"] > 0
    assert not events(log, "violation")
    record_property("row", "native: marker; diagnostic: recorded; strict: trap; twin: quiet")


@pytest.mark.parametrize("build", ["whole", "rdc"])
def test_tampered_telemetry(build, tmp_path, record_property):
    path = program("hijack_returns", build)
    warpguard("add", path)
    manifest = patched_manifest()
    [kernel] = [kernel for kernel in manifest["kernels"] if kernel["name"] == "telemetry"]
    told = {"RECORD_WORD": (kernel["private_offset"] + 32) // 4}
    attack = (path, "telemetry", "attack")

    assert outcome(run(*attack, timeout=SECONDS))["marker"] == MARKER
    for mode, status, marker in (("diagnostic", 0, MARKER), ("strict", 1, 0)):
        log = tmp_path / f"{mode}.log"
        seen = outcome(protected(mode, log, *attack, status=status, env=told))
        assert (seen["note"], seen["marker"]) == (1, marker)
        assert events(log, "violation")
    log = tmp_path / "benign.log"
    assert outcome(protected("strict", log, path, "telemetry", "benign", status=0))["result"]
    assert not events(log, "violation")
    record_property("row", "native: marker; diagnostic: recorded; strict: trap; twin: quiet")


def test_tampered_policy(cache, tmp_path, record_property):
    """An attacker who can write the cache puts the unpatched module back."""
    path = program("hijack_forward")
    warpguard("add", path)
    for key in cached():
        write_parts(cache, key, payload=b"")

    for mode in ("diagnostic", "strict"):
        log = tmp_path / f"{mode}.log"
        result = protected(mode, log, path, "pointer", "attack", status=None)
        assert "tampered" in result.stderr
        assert ("marker=0x600d" in result.stdout) == (mode == "diagnostic")
        assert (result.returncode == 0) == (mode == "diagnostic")
    record_property("row", "diagnostic: recorded; strict: load refused")


def test_a_violation_is_recorded_under_compute_sanitizer(tmp_path):
    """It stops a kernel at any store below the stack pointer, so a check must make a frame."""
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("no compute-sanitizer")
    path = program("hijack_forward")
    warpguard("add", path)
    protected("strict", tmp_path / "log", sanitizer, path, "branch", "attack", status=1)
    [violation] = events(tmp_path / "log", "violation")
    assert violation["class"] == "indirect-branch"
