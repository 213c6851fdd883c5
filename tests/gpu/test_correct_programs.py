"""Correct programs give the same bits under strict mode as natively, from patched code."""

import shutil

import pytest

from support.kernels import events, program
from support.process import run, warpguard
from support.toolkit import library

pytestmark = pytest.mark.gpu

SECONDS = 120


def compare(path, log):
    """Return the native output and the strict run's final counts."""
    native = run(path, timeout=SECONDS).stdout
    strict = warpguard("run", "--log", log, "--", path, timeout=SECONDS).stdout
    assert strict.splitlines() == native.splitlines()
    assert "written=0" not in native
    [counts] = events(log, "exit")
    return native, counts


@pytest.mark.parametrize(
    ("name", "build", "profile"),
    [
        *[("features", build, "full") for build in ("whole", "rdc", "debug", "lineinfo")],
        *[("features", "whole", profile) for profile in ("backward", "forward")],
        *[(name, build, "full") for name in ("limits", "crowded") for build in ("whole", "rdc")],
        ("nested", "rdc", "full"),
    ],
)
def test_program(name, build, profile, tmp_path, monkeypatch, record_property):
    path = program(name, build)
    if profile != "full":
        # A profile's exclusions are gaps, which only diagnostic mode loads without a rule.
        (tmp_path / "config").write_text(f"profile = {profile}\nmode = diagnostic\n")
        monkeypatch.setenv("WARPGUARD_CONFIG", str(tmp_path / "config"))
    warpguard("add", path, status=None)

    native, counts = compare(path, tmp_path / "log")
    assert counts["patched_modules"] > 0
    assert counts["patched_launches"] > 0
    assert not events(tmp_path / "log", "violation")
    record_property(
        "row",
        f"{native.count('hash=')} results identical; "
        f"{counts['patched_launches']} of {counts['launches']} launches carried the key",
    )


@pytest.mark.parametrize("build", ["whole", "rdc"])
def test_under_compute_sanitizer(build, tmp_path, record_property):
    """It rewrites code too, and must follow a check's tables and direct branches."""
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("no compute-sanitizer")
    path = program("features", build)
    warpguard("add", path)
    native = run(path, timeout=SECONDS).stdout.splitlines()
    command = ["run", "--log", tmp_path / "log", "--", sanitizer, "--error-exitcode=9", path]
    lines = warpguard(*command, timeout=SECONDS).stdout.splitlines()
    assert [line for line in lines if not line.startswith("=====")] == native
    assert any(counts["patched_launches"] for counts in events(tmp_path / "log", "exit"))
    record_property("row", "results identical; memcheck finds nothing")


def test_cublas_and_curand(tmp_path, record_property):
    path = program("libraries")
    warpguard("add", path, library("cublas"), library("curand"))
    # cuBLASLt unpacks some modules on the heap, where only a run can find them.
    warpguard("run", "--mode", "diagnostic", "--log", tmp_path / "learn", "--", path)
    warpguard("add", "--from-log", tmp_path / "learn")

    native, counts = compare(path, tmp_path / "log")
    loads = events(tmp_path / "log", "load")
    for name in ("libcublas.", "libcurand."):
        assert any(name in load.get("source", "") and load["protected"] for load in loads), name
    assert counts["patched_launches"] > 0
    record_property(
        "row",
        f"{len(native.splitlines())} results identical; "
        f"{counts['patched_modules']} of {counts['modules']} modules swapped; "
        f"{counts['patched_launches']} of {counts['launches']} launches carried the key",
    )
