"""The programs of tests/kernels, in each way of building them."""

import json
import re

from support.paths import ROOT
from support.process import run
from support.toolkit import gpu_arch, nvcc, once, ptxas_12

KERNELS = ROOT / "tests" / "kernels"
BUILDS = {"whole": [], "rdc": ["-rdc=true"], "debug": ["-G"], "lineinfo": ["-lineinfo"]}


def _flags(name, build):
    libraries = {"nested": ["-lcudadevrt"], "libraries": ["-lcublas", "-lcurand"]}
    return [*BUILDS[build], KERNELS / f"{name}.cu", *libraries.get(name, [])]


def program(name, build="whole"):
    """An ordinary program with a static cudart, for the GPU that is present."""
    arch = gpu_arch().replace("sm_90", "sm_90a")
    return nvcc(
        name, f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}", *_flags(name, build)
    )


def cubin(name, build="whole", arch="sm_90"):
    """The linked cubin that such a program would hold."""
    link = ["-dlink"] if build == "rdc" else []
    return nvcc(f"{name}.cubin", "-cubin", f"-arch={arch}", *link, *_flags(name, build))


def cubin_from_cuda_12(name, arch, folder):
    """The same source through CUDA 12's assembler, which writes ELF ABI 7."""
    ptx = nvcc(f"{name}.ptx", "-ptx", f"-arch={arch}", KERNELS / f"{name}.cu")

    def write(draft):
        (folder / "old.ptx").write_text(re.sub(r"\.version .*", ".version 8.4", ptx.read_text()))
        run(ptxas_12(), f"-arch={arch}", folder / "old.ptx", "-o", draft)

    return once(ptx.with_name("old.cubin"), write)


def events(log, kind):
    """The log's events of one kind."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == kind]
