"""The layout trial: a build of the command that moves every function, and inserts idle code."""

import shutil

from support import process
from support.paths import BUILD, ROOT
from support.toolkit import nvcc

SPACES = {"global": 2, "shared": 4, "local": 8, "generic": 16, "constant": 32, "other": 64}


def start_trial(monkeypatch, folder, insertion="nop", spaces=SPACES, stride=1):
    """Makes that build the command under test, and the helper of its shim. Returns its path."""
    command = folder / "trial" / "tools" / "warpguard"
    if not command.exists():
        command.parent.mkdir(parents=True)
        shutil.copy(BUILD / "tests" / "layout" / "warpguard", command)
        # The shim's link to its helper is relative, and so leads to this copy.
        objects = shutil.ignore_patterns("*.p", "memory")
        shutil.copytree(BUILD / "shim", folder / "trial" / "shim", symlinks=True, ignore=objects)
    mask = sum(SPACES[space] for space in spaces)
    monkeypatch.setenv("WARPGUARD_TEST_TRIAL", f"{insertion} {mask} {stride}")
    monkeypatch.setattr(process, "WARPGUARD", command)
    return command


def places(build="whole", arch="sm_90"):
    """A small cubin with line tables, and every kind of instruction that depends on its place."""
    folder = ROOT / "tests" / "layout"
    flags = {
        "whole": ["-lineinfo"],
        "rdc": ["-lineinfo", "-rdc=true", "-dlink", folder / "elsewhere.cu"],
        "debug": ["-G"],
    }
    return nvcc("places.cubin", "-cubin", f"-arch={arch}", *flags[build], folder / "places.cu")
