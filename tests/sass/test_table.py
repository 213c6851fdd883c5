"""The instruction table against nvdisasm: a quick part of what bench/instructions.py proves."""

import sys

import pytest

from support.forms import ARCHS, rare_cubins
from support.paths import BUILD, ROOT
from support.process import run
from support.samples import is_sanitized
from support.toolkit import library, tool


def prove(*arguments):
    """The numbers of the report's row for each architecture. A difference fails the run."""
    script = ROOT / "bench" / "instructions.py"
    options = "--build", BUILD, "--nvdisasm", tool("nvdisasm"), "--jobs", 1
    lines = run(sys.executable, script, *options, *arguments).stdout.splitlines()
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-2]] for line in lines)
    return {
        arch: dict(zip(names[1:], (int(cell.replace(",", "")) for cell in cells), strict=True))
        for arch, *cells in rows
    }


def test_every_form_in_the_libraries():
    archs = ["sm_90"] if is_sanitized() else ["sm_80", "sm_90", "sm_120"]
    options = [word for arch in archs for word in ("--arch", arch)]
    report = prove(*options, library("curand"), *[library("cublas")] * (not is_sanitized()))
    assert list(report) == archs
    least = 300 if is_sanitized() else 1000
    assert all(row["Forms"] > least and row["Unlisted"] == 0 for row in report.values())


@pytest.mark.parametrize("arch", ARCHS)
def test_rare_instructions(arch):
    (row,) = prove(*rare_cubins(arch)).values()
    assert row["Rows"] > 80
    assert row["Unlisted"] == 0
