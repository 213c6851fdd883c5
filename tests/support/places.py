"""The sample on which the layout is tried."""

from support.paths import ROOT
from support.toolkit import nvcc


def places(build="whole", arch="sm_90"):
    """A small cubin with line tables, and every kind of instruction that depends on its place."""
    folder = ROOT / "tests" / "layout"
    flags = {
        "whole": ["-lineinfo"],
        "rdc": ["-lineinfo", "-rdc=true", "-dlink", folder / "elsewhere.cu"],
        "debug": ["-G"],
    }
    return nvcc("places.cubin", "-cubin", f"-arch={arch}", *flags[build], folder / "places.cu")
