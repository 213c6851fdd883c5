"""compute-sanitizer reads the line tables and frames of moved code as it does the original's."""

import re
import shutil
from pathlib import Path

import pytest

from support.process import run, warpguard
from support.toolkit import gpu_arch, nvcc

pytestmark = pytest.mark.gpu

FRAME = re.compile(r"\)\+(0x\w+) in \S*stray_loads.cu:(\d+)")


@pytest.mark.parametrize("place", ["head", "callee", "tail"])
def test_a_fault_in_moved_code_has_its_source_lines(place, tmp_path, record_property):
    """`writes` leaves the load to the sanitizer. Its offset shows that the driver runs the copy."""
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("no compute-sanitizer")
    source = Path(__file__).with_name("workloads") / "stray_loads.cu"
    line = 1 + source.read_text().partition(f"// {place}\n")[0].count("\n")
    path = nvcc("stray_loads", f"-arch={gpu_arch()}", "-lineinfo", source)
    warpguard("add", "--bounds", "writes", path)

    native = run(sanitizer, path, place, status=None).stdout
    moved = warpguard("run", "--bounds", "writes", "--", sanitizer, path, place, status=None).stdout
    old, new = FRAME.findall(native), FRAME.findall(moved)
    assert len(old) == 1 + (place == "callee") and int(old[0][1]) == line, native
    assert [frame[1] for frame in new] == [frame[1] for frame in old], native + moved
    assert new[0][0] != old[0][0], native + moved
    record_property("row", f"natively {old}, and moved {new}")
