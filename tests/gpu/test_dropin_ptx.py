"""PTX compiled by WarpGuard beside the same PTX compiled by the driver."""

import ctypes
import struct
from pathlib import Path

import pytest

from shim import cuda_api as api
from support.paths import ROOT
from support.process import run, warpguard
from support.runs import WORKLOADS, Guarded, script
from support.toolkit import gpu_arch, nvcc

pytestmark = pytest.mark.gpu

COMPILED = WORKLOADS / "compiled.cu"
OPTIONS = {
    "none": {},
    "registers": {0: 40},
    "threads": {1: 416},
    "level": {7: 1},
    "debug": {11: 1},
    "lines": {13: 1},
    "cache": {14: 1},
    "pic": {30: 1},
    "bounds": {31: 3, 32: 256},
}


def machine_code(cubin):
    """The content of each executable section."""
    (table,), (count,) = struct.unpack_from("<Q", cubin, 40), struct.unpack_from("<H", cubin, 60)
    headers = (struct.unpack_from("<IIQQQQ", cubin, table + 64 * i) for i in range(count))
    return sorted(cubin[at : at + size] for _, _, flags, _, at, size in headers if flags & 4)


def load(cuda, path, options):
    cuda.start()
    image, values = api.memory(Path(path).read_bytes()), dict(options)
    lists = api.numbers(*values), api.pointers(*values.values())
    cuda.get("cuModuleLoadDataEx", image, len(values), *lists)


def assert_same_code(folder, image, options):
    """The driver keeps what it compiles in a cache of its own."""
    command = script(load, image, list(options.items()))
    run(*command, env={"CUDA_CACHE_PATH": folder / "native", "CUDA_CACHE_DISABLE": 0})
    kept = [path.read_bytes() for path in (folder / "native").rglob("*") if path.is_file()]
    (native,) = (content[content.index(b"\x7fELF") :] for content in kept if b"\x7fELF" in content)
    (event,) = Guarded(folder, "auto", *command).events("load")
    warpguard("extract", "--original", event["digest"], "-o", folder / "ours.cubin")
    ours = machine_code((folder / "ours.cubin").read_bytes())
    same = ours == machine_code(native)
    assert ours and same


@pytest.mark.parametrize("name", OPTIONS)
def test_each_jit_option_gives_the_drivers_own_code(tmp_path, name):
    text = nvcc("compiled.ptx", "-ptx", "-arch=compute_75", COMPILED)
    assert_same_code(tmp_path, text, OPTIONS[name])


def test_a_fatbins_flags_give_the_drivers_own_code(tmp_path):
    flags = "-maxrregcount=48", "-Xptxas=-dlcm=cg"
    assert_same_code(
        tmp_path, nvcc("c.fatbin", "-fatbin", "-arch=compute_75", *flags, COMPILED), {}
    )


def test_results_are_those_of_the_native_jit(tmp_path, record_property):
    program = nvcc("compiled", "-arch=compute_75", COMPILED)
    # As a build host would, with the toolkit's compiler.
    warpguard("add", "--arch", gpu_arch(), program, env={"WARPGUARD_DRIVER": "/nonexistent"})
    native = run(program).stdout.split()
    guarded = Guarded(tmp_path, "strict", program)
    assert guarded.result.stdout.split()[0] == native[0]
    assert guarded.events("exit")[0]["patched_modules"] == 1
    record_property("time", f"{guarded.result.stdout.split()[1]} us, natively {native[1]} us")


def test_the_oldest_ptx_runs(tmp_path):
    def scenario(cuda, path):
        cuda.start()
        value = ctypes.c_int.from_address(cuda.get("cuMemAllocHost_v2", 4))
        value.value = 7
        cuda.launch(cuda.function(path), arguments=api.Arguments(ctypes.addressof(value)))
        print(cuda.cuCtxSynchronize(), value.value)

    command = script(scenario, ROOT / "tests" / "shim" / "ancient.ptx")
    assert Guarded(tmp_path, "auto", *command).result.stdout == run(*command).stdout == "0 21\n"
