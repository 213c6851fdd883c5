"""However a program looks for the driver, it gets the shim. And the shim finds the real one."""

import ctypes
import os
import shutil
import sys
from ctypes import byref, c_void_p

import pytest

from shim import cuda_api as api
from shim.bench import PROGRAMS, STANDIN, digest, original, patched
from shim.scenario import sanitizer_environment
from support.paths import SHIM, WARPGUARD
from support.process import run

FIND = PROGRAMS / "find_driver"
WAYS = {
    "linked": lambda cubin: [PROGRAMS / "linked", cubin],
    "rpath": lambda cubin: [PROGRAMS / "linked_with_rpath", cubin],
    "soname": lambda cubin: [FIND, cubin, "dlopen", "libcuda.so.1"],
    "link-name": lambda cubin: [FIND, cubin, "dlopen", "libcuda.so"],
    "absolute": lambda cubin: [FIND, cubin, "dlopen", STANDIN],
    "namespace": lambda cubin: [FIND, cubin, "dlmopen", "libcuda.so.1"],
}


def command_for(way):
    if way == "namespace" and sanitizer_environment():
        pytest.skip("a sanitizer's runtime cannot be loaded twice")
    return WAYS[way](original())


@pytest.mark.parametrize("way", WAYS)
def test_the_launcher_catches_every_way_to_find_the_driver(bench, way):
    result = bench.run(WARPGUARD, "run", "--", *command_for(way), status=1)
    assert result.stdout == f"{api.NOT_PERMITTED}\n" and bench.loaded() == []
    bench.plant()
    assert bench.run(WARPGUARD, "run", "--", *command_for(way)).stdout == "0\n"
    assert bench.loaded() == [digest(patched())]


@pytest.mark.parametrize("way", ["linked", "soname", "link-name", "namespace"])
def test_the_search_path_and_a_config_file_do_without_the_launcher(bench, cache, monkeypatch, way):
    bench.plant()
    monkeypatch.delenv("WARPGUARD_CACHE")
    del bench.environment["WARPGUARD_DRIVER"]
    bench.configure(f"mode = strict\ncache = {cache}\n")
    bench.run(*command_for(way), env={"LD_LIBRARY_PATH": f"{SHIM.parent}::{STANDIN.parent}"})
    assert bench.loaded() == [digest(patched())]


def test_a_grandchild_with_its_own_search_path_is_guarded_and_counted(bench):
    inner = f'LD_LIBRARY_PATH={STANDIN.parent} "$@"; exit 0'
    command = ["sh", "-c", '"$@"; exit 0', "sh", "sh", "-c", inner, "sh", *command_for("soname")]
    result = bench.run(WARPGUARD, "run", "--", *command, status=1)
    assert result.stdout == f"{api.NOT_PERMITTED}\n" and "1 refusal" in result.stderr


def test_the_launcher_hears_of_a_violation_after_a_sudden_exit(bench):
    def scenario(cuda, path):
        cuda.start()
        function = cuda.function(path)
        api.Cuda("/././." + os.environ["WARPGUARD_DRIVER"]).standin_violate(7, 0, 0, 1)
        assert cuda.launch(function) == 0 and cuda.cuCtxSynchronize() == api.LAUNCH_FAILED
        os._exit(0)

    bench.plant()
    result = bench.play(scenario, original(), before=[WARPGUARD, "run", "--"], status=1)
    assert "1 violation" in result.stderr


def test_a_library_with_large_static_thread_storage_still_loads(bench, tmp_path):
    (tmp_path / "tls.c").write_text(
        '__thread char big[3000] __attribute__((tls_model("initial-exec")));\n'
        "char *use(void) { return big; }\n"
    )
    (tmp_path / "main.c").write_text("char *use(void);\nint main(void) { return *use(); }\n")
    run("cc", "-shared", "-fPIC", tmp_path / "tls.c", "-o", tmp_path / "libtls.so")
    run("cc", tmp_path / "main.c", tmp_path / "libtls.so", "-o", tmp_path / "program")
    result = bench.run(WARPGUARD, "run", "--", tmp_path / "program")
    assert "never called the CUDA driver" in result.stderr


@pytest.mark.parametrize("broken", ["libcuda.so.1", "warpguard-audit.so"])
def test_the_launcher_does_not_start_with_a_shim_that_cannot_load(bench, tmp_path, broken):
    for source in (WARPGUARD, SHIM, SHIM.with_name("warpguard-audit.so")):
        (tmp_path / source.parent.name).mkdir(exist_ok=True)
        shutil.copy(source, tmp_path / source.parent.name)
    (tmp_path / "shim" / broken).write_bytes(b"not a library")
    marker = tmp_path / "ran"
    result = bench.run(tmp_path / "tools" / "warpguard", "run", "--", "touch", marker, status=None)
    assert result.returncode > 2 and "no-shim" in result.stderr and not marker.exists()


@pytest.mark.parametrize("driver", ["/no/such/libcuda.so.1", SHIM, sys.executable])
def test_without_a_driver_every_call_fails_and_says_why_once(bench, driver):
    def scenario(cuda):
        assert cuda.cuInit(0) == cuda.cuLaunchKernel(*[0] * 11) == api.NO_DEVICE
        text = ctypes.c_char_p()
        cuda.ok("cuGetErrorString", api.NO_DEVICE, byref(text))
        assert b"no CUDA driver" in text.value

    result = bench.play(scenario, env={"WARPGUARD_DRIVER": driver})
    assert result.stderr.count("[no-driver]") == 1


def test_proc_address_gives_the_exports_own_address_for_each_version(bench):
    def scenario(cuda):
        def export(name):
            return c_void_p.from_buffer(getattr(cuda.library, name)).value

        for name, version, flags, expected in [
            ("cuLaunchKernel", 7000, 0, "cuLaunchKernel"),
            ("cuLaunchKernel", 13000, 2, "cuLaunchKernel_ptsz"),
            ("cuGraphAddKernelNode", 11000, 0, "cuGraphAddKernelNode"),
            ("cuGraphAddKernelNode", 12000, 1, "cuGraphAddKernelNode_v2"),
            ("cuGetProcAddress", 11030, 0, "cuGetProcAddress"),
            ("cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"),
            ("cuMemAlloc", 12000, 0, "cuMemAlloc_v2"),
        ]:
            found = c_void_p()
            cuda.ok("cuGetProcAddress", name.encode(), byref(found), version, flags)
            assert found.value == cuda.address(name, version, flags) == export(expected)
        assert cuda.address("") is cuda.address("cuNoSuchCall") is None

    assert bench.play(scenario).stderr == ""


@pytest.mark.parametrize("mode", ["strict", "auto", "diagnostic"])
def test_an_unknown_variant_of_a_guarded_call_is_refused_when_it_is_made(bench, mode):
    def scenario(cuda, expected):
        cuda.start()
        guarded = ["cuLaunchKernel", "cuModuleLoadData", "cuLibraryLoadSomehow", "cuGraphAddNode"]
        cuda.address("cuCtxDestroy", 99000)
        for name in guarded:
            assert cuda.call(cuda.address(name, 99000)) == expected
        for name in ("cuLaunchHostFunc", "cuMemAlloc"):
            assert cuda.call(cuda.address(name, 99000)) == 0

    passes = mode == "diagnostic"
    result = bench.play(scenario, 0 if passes else api.NOT_PERMITTED, mode=mode)
    assert len(bench.traced("call")) == (6 if passes else 2)
    assert bench.reasons() == ([] if passes else ["unknown-variant"] * 4)
    assert "cuLibraryLoadSomehow" in result.stderr


def test_other_calls_are_forwarded_with_all_their_arguments(bench):
    def scenario(cuda):
        class Handle(ctypes.Structure):
            _fields_ = [("text", ctypes.c_char * 64)]

        cuda.start()
        cuda.ok("cuTexRefSetMipmapLevelClamp", 7, ctypes.c_float(1.5), ctypes.c_float(-2.25))
        assert cuda.get("cuIpcOpenMemHandle_v2", Handle(b"0123456789abcdef" * 4), 9) == 9
        assert cuda.cuProfilerStart() == api.NOT_SUPPORTED

    bench.play(scenario)
    assert bench.traced("values")[0]["values"] == [7, 1.5, -2.25]
    assert bench.traced("handle")[0]["handle"] == "0123456789abcdef" * 4
