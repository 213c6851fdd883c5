"""The programs of tests/kernels, in each way of building them."""

import json

from support.paths import ROOT
from support.process import run
from support.toolkit import gpu_arch, nvcc, ptxas_12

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
    text = nvcc(f"{name}.ptx", "-ptx", f"-arch={arch}", KERNELS / f"{name}.cu").read_text()
    version = next(line for line in text.splitlines() if line.startswith(".version"))
    (folder / "old.ptx").write_text(text.replace(version, ".version 8.4"))
    run(ptxas_12(), f"-arch={arch}", folder / "old.ptx", "-o", folder / "old.cubin")
    return folder / "old.cubin"


def events(log, kind):
    """The log's events of one kind."""
    lines = log.read_text().splitlines() if log.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == kind]
