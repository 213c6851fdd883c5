"""Modules that reach the driver by a private route, as those of the CUDA 11 runtime do."""

import ctypes
from ctypes import c_void_p
from pathlib import Path

import pytest

from shim import cuda_api as api
from shim.bench import STANDIN, digest, fatbin, original, patched, private_param
from support.process import run, warpguard
from support.samples import as_json
from support.toolkit import older

# What nvcc leaves in an object file.
WRAPPER = """
.section .nv_fatbin, "a"
.balign 8
image{number}: .incbin "{path}"
.section .nvFatBinSegment, "aw"
.balign 8
.globl wrapper{number}
wrapper{number}: .long 0x466243b1, 1
.quad image{number}, 0
"""
OLD_PTX = """.version 7.8
.target sm_80
.address_size 64
// .entry remark() {{}}
.extern .entry elsewhere();
.file 1 ".entry name() {{}}"
.visible .entry {name}(.param .u64 value, .param .u8 factor) .maxntid 32
{{
    .reg .u64 %address;
    ld.param.u64 %address, [value];
    st.global.u32 [%address], {number};
}}
"""


def library(folder, *fatbins, name="libold.so"):
    source = "".join(WRAPPER.format(number=i, path=path) for i, path in enumerate(fatbins))
    options = "-shared", "-nostdlib", "-Wl,-z,noexecstack", "-x", "assembler"
    run("cc", *options, "-", "-o", folder / name, input=source)
    return folder / name


def old_fatbin(folder, number, name="scale", kind="cubin"):
    text, cubin = folder / f"{number}.ptx", folder / f"{number}.cubin"
    text.write_text(OLD_PTX.format(name=name, number=number))
    run(older(11, "cuda_nvcc/bin/ptxas"), "-arch=sm_90", text, "-o", cubin)
    return fatbin((cubin, 90) if kind == "cubin" else (text, 80), compression="speed")


def launch_privately_loaded(cuda, standin, holder, expected, image=None):
    cuda.start()
    private = api.Cuda(standin)
    wrapper = ctypes.CDLL(holder).wrapper0
    module = private.load(image) if image else private.get("cuModuleLoadData", wrapper)
    function = cuda.get("cuModuleGetFunction", module, b"scale")
    assert cuda.launch(function) == cuda.launch(function, "cuGraphAddNode") == expected


@pytest.mark.parametrize("first", ["function", "variable", "list"])
def test_a_twin_answers_for_the_module(bench, tmp_path, first):
    def scenario(cuda, standin, holder, first):
        cuda.start()
        private = api.Cuda(standin)
        module = private.get("cuModuleLoadData", ctypes.CDLL(holder).wrapper0)
        listed = api.pointers(0)
        asks = {
            "function": lambda: cuda.get("cuModuleGetFunction", module, b"scale"),
            "variable": lambda: cuda.get("cuModuleGetGlobal_v2", None, module, b"any"),
            "list": lambda: cuda.ok("cuModuleEnumerateFunctions", listed, 1, module),
        }
        asks[first]()
        function, twin, _ = (ask() for ask in asks.values())
        owners = {cuda.get("cuFuncGetModule", item) for item in (function, listed[0])}
        assert owners == {twin} != {module}
        assert cuda.launch(function) == 0
        unprotected = private.get("cuModuleGetFunction", module, b"scale")
        assert cuda.launch(unprotected) == api.NOT_PERMITTED
        cuda.ok("cuModuleUnload", module)
        assert private.cuModuleUnload(twin) == private.cuModuleUnload(module) == api.INVALID_HANDLE

    bench.plant()
    holder = library(
        tmp_path, fatbin((original(80), 80), (original(), 90)), old_fatbin(tmp_path, 1)
    )
    bench.play(scenario, STANDIN, holder, first)
    (launch,) = bench.launches()
    assert launch["cubin"] == digest(patched()) and private_param(launch).record
    assert [event["source"] for event in bench.events("load")] == [str(holder)]


def test_strict_mode_refuses_until_the_library_is_added(bench, tmp_path):
    holder = library(tmp_path, old_fatbin(tmp_path, 1))
    result = bench.play(launch_privately_loaded, STANDIN, holder, api.NOT_PERMITTED)
    assert bench.reasons() == ["cache-missing", "unknown-function"] and str(holder) in result.stderr
    warpguard("add", "--arch", "sm_90", holder)
    bench.play(launch_privately_loaded, STANDIN, holder, 0)


def test_a_module_is_found_by_the_kernels_of_its_ptx(bench, tmp_path):
    holder = library(tmp_path, old_fatbin(tmp_path, 1, kind="ptx"))
    # The stand-in compiles nothing when it loads, so it is given what the driver would have made.
    bench.play(launch_privately_loaded, STANDIN, holder, 0, tmp_path / "1.cubin", mode="auto")
    assert len(bench.traced("compiler_flags")) == 1


@pytest.mark.parametrize("kind", ["cubin", "ptx"])
def test_namesakes_are_named_beforehand_and_need_a_rule(bench, tmp_path, kind):
    images = [old_fatbin(tmp_path, 1), old_fatbin(tmp_path, 2, kind=kind)]
    holder = library(tmp_path, *images, old_fatbin(tmp_path, 3, "other"))
    inspection = "inspect", "--arch", "sm_90", "--fail-on-skip", holder
    rows = as_json(*inspection, status=1)["left_out"]
    assert sum(row["count"] for row in rows) == 2 and "CUDA 11" in rows[0]["message"]
    bench.play(launch_privately_loaded, STANDIN, holder, api.NOT_PERMITTED, mode="auto")
    assert bench.reasons() == ["unknown-function"] and len(bench.loaded()) == 1

    bench.configure(warpguard("config", "admit", holder, env=bench.environment).stdout)
    warpguard(*inspection, env=bench.environment)
    bench.play(launch_privately_loaded, STANDIN, holder, 0)
    assert [event["outcome"] for event in bench.events("load")] == ["profile-excluded"]
    assert len(bench.loaded()) == 1 and bench.events("exit")[0]["modules"] == 1


def test_copies_of_one_module_are_no_namesakes(bench, tmp_path):
    holder = library(tmp_path, *[old_fatbin(tmp_path, 1)] * 2)
    warpguard("inspect", "--arch", "sm_90", "--fail-on-skip", holder)
    bench.play(launch_privately_loaded, STANDIN, holder, 0, mode="auto")


@pytest.mark.parametrize("ending", ["cuModuleUnload", "cuDevicePrimaryCtxReset_v2"])
def test_a_reused_handle_is_looked_at_anew(bench, tmp_path, ending):
    def scenario(cuda, standin, holders, stranger, ending):
        private, handles = api.Cuda(standin), set()
        for holder in [None, *holders]:
            cuda.start()
            plugin = holder and ctypes.CDLL(holder)
            image = plugin.wrapper0 if plugin else api.memory(Path(stranger).read_bytes())
            handles.add(module := private.get("cuModuleLoadData", image))
            result = cuda.launch(cuda.get("cuModuleGetFunction", module, b"scale"))
            assert result == (0 if plugin else api.NOT_PERMITTED)
            cuda.ok(ending, module if ending == "cuModuleUnload" else 0)
            if plugin:
                ctypes.CDLL(None).dlclose(c_void_p(plugin._handle))
        assert len(handles) == 1

    holders = [str(library(tmp_path, old_fatbin(tmp_path, i), name=f"{i}.so")) for i in (1, 2)]
    bench.play(scenario, STANDIN, holders, original(), ending, mode="auto")
    assert [launch["cubin"] for launch in bench.launches()] == [
        digest(tmp_path / f"{i}.cubin") for i in (1, 2)
    ]


def test_a_module_that_has_answered_for_itself_never_gets_a_twin(bench, tmp_path):
    def scenario(cuda, standin, holder):
        cuda.start()
        private = api.Cuda(standin)
        module = private.get("cuModuleLoadData", ctypes.CDLL(holder).wrapper0)
        private.standin_fail(b"cuModuleEnumerateFunctions", api.OUT_OF_MEMORY)
        assert cuda.get("cuModuleGetGlobal_v2", None, module, b"any") == module
        assert cuda.launch(cuda.get("cuModuleGetFunction", module, b"scale")) == api.NOT_PERMITTED

    bench.plant()
    bench.play(scenario, STANDIN, library(tmp_path, fatbin((original(), 90))))
    assert bench.reasons() == ["driver-failed", "unknown-function"]


def test_the_module_of_an_admitted_library_gets_no_twin(bench, tmp_path):
    def scenario(cuda, standin, holder):
        cuda.start()
        library = cuda.get("cuLibraryLoadData", ctypes.CDLL(holder).wrapper0, *[0] * 6)
        module = api.Cuda(standin).get("cuLibraryGetModule", library)
        assert cuda.get("cuModuleGetGlobal_v2", None, module, b"any") == module
        assert cuda.launch(cuda.get("cuModuleGetFunction", module, b"scale")) == 0

    bench.plant()
    bench.play(scenario, STANDIN, library(tmp_path, fatbin((original(), 90))))
    assert bench.loaded() == [digest(patched())] and private_param(bench.launches()[0]).record
