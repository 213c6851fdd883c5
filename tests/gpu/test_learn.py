"""`learn` on a program in which cuBLASLt unpacks modules, which no scan of its files finds."""

import pytest

from support.kernels import events, program
from support.process import run, warpguard

pytestmark = pytest.mark.gpu


def test_one_command_readies_a_cublaslt_program(tmp_path, record_property):
    path, log = program("libraries"), tmp_path / "log"
    native = run(path).stdout
    learnt = warpguard("learn", "--", path, timeout=500)
    assert learnt.stdout == native
    assert "ready for strict mode" in learnt.stderr.splitlines()[-1]

    assert warpguard("run", "--log", log, "--", path).stdout == native
    loads = events(log, "load")
    unpacked = [load for load in loads if "source" not in load]
    assert any("libcublas." in load.get("source", "") and load["protected"] for load in loads)
    record_property("row", f"{len(loads)} loads in strict mode, {len(unpacked)} from the heap")
