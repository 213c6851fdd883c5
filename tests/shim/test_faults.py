"""Fourteen ways in which interposers of the CUDA driver are known to go wrong."""

import ctypes
import os
import re
from ctypes import addressof, byref, c_size_t, c_void_p
from pathlib import Path

import pytest

from shim import cuda_api as api
from shim.bench import (
    PROGRAMS,
    STANDIN,
    digest,
    fatbin,
    job_digest,
    original,
    patched,
    private_param,
    ptx,
)
from support.paths import ROOT, SHIM
from support.process import run


@pytest.mark.parametrize("kind", ["cubin", "fatbin", "ptx"])
def test_01_an_image_is_sized_without_reading_past_its_end(bench, kind):
    def scenario(cuda, path, is_text):
        import mmap

        cuda.start()
        image = Path(path).read_bytes() + b"\0" * is_text
        size = -(-len(image) // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = mmap.mmap(-1, size + mmap.PAGESIZE)
        pages[size - len(image) : size] = image
        end = addressof(ctypes.c_char.from_buffer(pages)) + size
        assert ctypes.CDLL(None).mprotect(c_void_p(end), mmap.PAGESIZE, 0) == 0
        cuda.get("cuModuleLoadData", end - len(image))

    bench.plant()
    bench.plant(key=job_digest(), ptx_sm=90)
    path = {"cubin": original(), "fatbin": fatbin((original(), 90)), "ptx": ptx()}[kind]
    bench.play(scenario, path, kind == "ptx")
    assert bench.loaded() == [digest(patched())]


@pytest.mark.parametrize("call", ["cuModuleLoad", "cuLibraryLoadFromFile"])
def test_01_the_driver_never_reads_the_file_again(bench, call):
    def scenario(cuda, path, call):
        cuda.start()
        cuda.load(path, call)

    bench.plant(payload=b"", roster=[])
    bench.play(scenario, original(), call)
    (load,) = bench.traced("sha256")
    assert "Data" in load["call"] and load["sha256"] == digest(original())


def test_02_a_promise_to_preserve_the_image_is_not_made_for_other_bytes(bench):
    def scenario(cuda, paths):
        cuda.start()
        options = (0, 0, 0, api.numbers(1), api.pointers(1), 1)
        images = [api.memory(Path(path).read_bytes()) for path in paths]
        for image in images:
            cuda.get("cuLibraryLoadData", image, *options)
        result = cuda.cuLibraryLoadFromFile(byref(c_void_p()), paths[0].encode(), *options)
        assert result == api.INVALID_VALUE

    bench.plant()
    bench.play(scenario, [str(original()), str(patched())], mode="diagnostic")
    assert [load["preserved"] for load in bench.traced("sha256")] == [False, True]


def launch_on_each_gpu(cuda, path, expected):
    cuda.ok("cuInit", 0)
    kernel = cuda.function(path, call="cuLibraryLoadData")
    streams = []
    for device, result in enumerate(expected):
        cuda.start(device)
        streams.append(cuda.get("cuStreamCreate", 0))
        assert cuda.launch(kernel) == result
    cuda.ok("cuCtxSetCurrent", None)
    assert [cuda.launch(kernel, stream=stream) for stream in streams] == expected


def test_03_a_library_serves_every_gpu_model(bench):
    bench.plant(sm=90)
    bench.plant(sm=80, payload=b"", roster=[])
    image = fatbin((original(80), 80), (original(90), 90), (original(120), 120))
    expected = [0, 0, 0, 0, api.NO_BINARY_FOR_GPU]
    bench.play(launch_on_each_gpu, image, expected, env={"STANDIN_GPUS": "90,80,86,90,75"})
    cubins = [digest(path) for path in (patched(90), original(80), original(80), patched(90))]
    launches = bench.launches()
    assert [launch["cubin"] for launch in launches] == cubins * 2
    assert [len(launch["params"]) // 2 for launch in launches] == [64, 9, 9, 64] * 2
    assert private_param(launches[0]).record != private_param(launches[3]).record


def test_03_a_library_is_refused_if_any_gpu_model_lacks_an_entry(bench):
    def scenario(cuda, path):
        cuda.start()
        assert cuda.try_load(path, "cuLibraryLoadData")[0] == api.NOT_PERMITTED
        cuda.load(path, "cuModuleLoadData")

    bench.plant(sm=90)
    image = fatbin((original(80), 80), (original(90), 90))
    bench.play(scenario, image, env={"STANDIN_GPUS": "90,80"})
    assert [event["arch"] for event in bench.events("refusal")] == ["sm_80"]
    assert bench.loaded() == [digest(patched())]


def test_04_jit_options_are_in_the_key_and_outputs_reach_the_caller(bench):
    def scenario(cuda, path):
        cuda.start()
        text, log = api.memory(Path(path).read_bytes()), api.memory(bytes(200))

        def load(options):
            values = api.pointers(*options.values())
            names = api.numbers(*options)
            result = cuda.cuModuleLoadDataEx(byref(c_void_p()), text, len(options), names, values)
            return result, values

        result, values = load({7: 3, 3: addressof(log), 4: 200, 0: 32})
        assert result == 0 and not values[2]
        result, values = load({7: 3, 0: 40, 5: addressof(log), 6: 200})
        assert result == api.NOT_PERMITTED
        assert log.value.startswith(b"warpguard: ") and values[3] == len(log.value)
        assert load({})[0] == load({7: 3, 0: 32, 99: 0})[0] == api.NOT_PERMITTED

    bench.plant(key=job_digest(" 0=32 7=3"), ptx_sm=90)
    bench.play(scenario, ptx())
    assert bench.loaded() == [digest(patched())]
    assert bench.reasons() == ["entry-missing", "entry-missing", "unknown-variant"]


def test_05_an_image_for_another_gpu_gets_an_answer_and_no_refusal(bench):
    def scenario(cuda, paths):
        cuda.start()
        for path in paths * 200:
            for call in api.MODULE_LOADS:
                assert cuda.try_load(path, call)[0] == api.NO_BINARY_FOR_GPU
            # NVIDIA's driver gives its answer about a library only once that is used.
            library = cuda.load(path, "cuLibraryLoadData")
            result = cuda.cuLibraryGetKernel(byref(c_void_p()), library, b"scale")
            assert result == api.NO_BINARY_FOR_GPU
            cuda.ok("cuLibraryUnload", library)

    images = [original(90), fatbin((original(90), 90), (ptx(), 80)), ptx()]
    result = bench.play(scenario, list(map(str, images)), env={"STANDIN_GPUS": 75})
    assert result.stderr == "" and not bench.log.exists()
    assert {load["size"] for load in bench.traced("sha256")} == {16}  # a header, and no code


@pytest.mark.parametrize(
    "load, unload",
    [("cuModuleLoadData", "cuModuleUnload"), ("cuLibraryLoadData", "cuLibraryUnload")],
)
def test_06_a_reused_handle_has_its_new_meaning(bench, load, unload):
    def scenario(cuda, path, standin, load, unload):
        cuda.start()
        getter = "cuModuleGetFunction" if "Module" in load else "cuLibraryGetKernel"
        private, handles = api.Cuda(standin), set()
        for loader, name, result in [
            (cuda, b"scale", 0),
            (cuda, b"plain", 0),
            (private, b"plain", api.NOT_PERMITTED),  # the first that the driver lists
            (cuda, b"bare", 0),
        ]:
            container = loader.load(path, load)
            function = cuda.get(getter, container, name)
            handles.add((container, function))
            assert cuda.launch(function) == result
            cuda.ok(unload, container)
        assert len(handles) == 1

    bench.plant()
    bench.play(scenario, original(), STANDIN, load, unload)
    assert [len(launch["params"]) // 2 for launch in bench.launches()] == [64, 9, 48]


@pytest.mark.parametrize("version", ["", "_v2"])
@pytest.mark.parametrize("load", ["cuModuleLoadData", "cuLibraryLoadData"])
def test_07_node_parameters_can_be_read_and_set_back(bench, load, version):
    def scenario(cuda, path, load, version):
        cuda.start()
        for name, packed in [("scale", False), ("scale", True), ("bare", False)]:
            function, given = cuda.function(path, name, load), api.Arguments(packed=packed)
            graph, read = cuda.get("cuGraphCreate", 0), api.KernelNode()
            params = cuda.node_params(function, given)
            node = cuda.get("cuGraphAddKernelNode_v2", graph, None, 0, byref(params))
            for _ in range(2):
                cuda.ok("cuGraphKernelNodeGetParams" + version, node, byref(read))
                if name == "bare":
                    assert not read.pointers and not read.extra
                elif packed:
                    extra = dict(zip(read.extra[0:4:2], read.extra[1:4:2], strict=True))
                    size = c_size_t.from_address(extra[2]).value
                    assert ctypes.string_at(extra[1], size) == given.content
                else:
                    assert ctypes.string_at(read.pointers[0], 8) == given.content[:8]
                cuda.ok("cuGraphKernelNodeSetParams" + version, node, byref(read))
            assert cuda.run_graph(graph) == 0
        cuda.ok("cuDevicePrimaryCtxReset_v2", 0)

    bench.plant()
    bench.play(scenario, original(), load, version)
    prefix = api.Arguments().content.hex() + "00" * 7
    assert [launch["params"][:-96] for launch in bench.launches()] == [prefix, prefix, ""]
    assert all(private_param(launch).key for launch in bench.launches())


def test_08_unloading_after_the_driver_has_shut_down_is_harmless(bench):
    def scenario(cuda, path, standin):
        cuda.start()
        libc = ctypes.CDLL(None)
        module, library = cuda.load(path), cuda.load(path, "cuLibraryLoadData")
        assert cuda.launch(cuda.get("cuModuleGetFunction", module, b"scale")) == 0
        libc.__cxa_atexit(cuda.library.cuModuleUnload, c_void_p(module), None)
        libc.__cxa_atexit(cuda.library.cuLibraryUnload, c_void_p(library), None)
        api.Cuda(standin).standin_shut_down()
        assert cuda.cuModuleUnload(module) == cuda.try_load(path)[0] == api.DEINITIALIZED
        assert libc.dlclose(c_void_p(cuda.library._handle)) == 0

    bench.plant()
    result = bench.play(scenario, original(), STANDIN)
    assert result.stderr == "" and bench.events("exit")[0]["modules"] == 2


def test_09_null_arguments_get_the_drivers_own_errors(bench):
    def scenario(cuda, path):
        print(cuda.try_load(path), cuda.try_load(path, "cuLibraryLoadData"))
        cuda.ok("cuInit", 0)
        print(cuda.try_load(path))
        cuda.start()
        image, out = api.memory(Path(path).read_bytes()), byref(c_void_p())
        module, library = cuda.load(path), cuda.load(path, "cuLibraryLoadData")
        graph, function = cuda.get("cuGraphCreate", 0), cuda.function(path)
        calls = [
            *((call, None, image) for call in api.LOADS[1:5]),
            *((call, out, None) for call in api.LOADS[1:5]),
            ("cuModuleLoad", None, path.encode()),
            ("cuModuleLoad", out, b"/no/such/file"),
            ("cuModuleGetFunction", None, module, b"scale"),
            ("cuModuleGetFunction", out, module, None),
            ("cuModuleGetFunction", out, module, b"absent"),
            ("cuModuleEnumerateFunctions", None, 1, module),
            ("cuLibraryGetKernel", None, library, b"scale"),
            ("cuLibraryEnumerateKernels", None, 1, library),
            ("cuLibraryGetModule", None, library),
            ("cuKernelGetFunction", None, None),
            ("cuFuncGetParamInfo", function, 0, None),
            ("cuFuncGetParamInfo", None, 0, out),
            ("cuLaunchKernel", None, *api.SHAPE),
            ("cuLaunchKernelEx", None, function),
            ("cuLaunchCooperativeKernelMultiDevice", None, 1),
            ("cuLaunch", None),
            *((call, out if "Add" in call else graph, graph, None) for call in api.GRAPH_CALLS[:4]),
            ("cuGraphKernelNodeGetParams", graph, None),
            ("cuGraphKernelNodeGetParams_v2", graph, None),
            ("cuGetProcAddress", b"cuInit", None),
            ("cuGetProcAddress_v2", None, out),
            ("cuModuleUnload", None),
            ("cuCtxDestroy_v2", None),
        ]
        for call, *arguments in calls:
            result = getattr(cuda, call)(*arguments, *[0] * 8)
            assert result != 0, call
            print(call, result)

    bench.plant()
    native = bench.play(scenario, original(), library=STANDIN)
    guarded = bench.play(scenario, original())
    assert (guarded.stdout, guarded.stderr) == (native.stdout, "")


@pytest.mark.parametrize("mode", ["strict", "auto", "diagnostic"])
def test_10_only_the_replacement_is_ever_loaded(bench, mode):
    def scenario(cuda, path):
        cuda.start()
        for call in api.LOADS:
            assert cuda.launch(cuda.function(path, call=call)) == 0

    bench.plant()
    bench.play(scenario, original(), mode=mode)
    assert bench.loaded() == [digest(patched())] * len(api.LOADS)


def test_11_forcing_ptx_finds_none_that_was_not_patched(bench):
    def scenario(cuda, path, expected):
        cuda.start()
        assert cuda.try_load(path)[0] == expected

    image, force = fatbin((original(), 90), (ptx(), 80)), {"CUDA_FORCE_PTX_JIT": 1}
    bench.plant()
    bench.play(scenario, image, api.NOT_PERMITTED, env=force)
    assert bench.loaded() == []
    bench.plant(key=bench.events("refusal")[0]["digest"], ptx_sm=90)
    bench.play(scenario, image, 0, env=force)
    assert [load["kind"] for load in bench.traced("sha256")] == ["cubin"]


def test_12_the_shim_brings_no_library_and_no_name_of_its_own():
    needed = re.findall(r"NEEDED.*\[(\w+)", run("readelf", "-d", SHIM).stdout)
    assert set(needed) - {"libasan", "libubsan", "libtsan"} <= {"libc", "libm", "ld"}
    names = [
        line.split()[-1] for line in run("nm", "-D", "--defined-only", SHIM).stdout.splitlines()
    ]
    listed = re.findall(r"^EXPORT\((\w+)\)", (ROOT / "shim" / "exports.def").read_text(), re.M)
    assert sorted(names) == sorted(listed)


def test_13_openssl_ignores_the_hosts_configuration_and_works_during_exit(bench, tmp_path):
    fips_only = tmp_path / "openssl.cnf"
    fips_only.write_text(
        "openssl_conf = init\n[init]\nalg_section = evp\n[evp]\ndefault_properties = fips=yes\n"
    )
    bench.plant()
    bench.run(PROGRAMS / "stress", SHIM, original(), "exit", env={"OPENSSL_CONF": fips_only})
    assert bench.loaded() == [digest(patched())] * 2


def test_14_no_database_stays_open_across_a_fork_or_needs_writing(bench, cache):
    def scenario(cuda, path, standin, cache):
        cuda.start()
        function = cuda.function(path)
        links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        assert not [link for link in links if link.startswith(cache)]
        api.Cuda(standin).standin_violate(7, 0, 0, 1)
        assert cuda.launch(function) == 0
        if (child := os.fork()) == 0:
            assert cuda.launch(function) == cuda.launch(cuda.function(path)) == 0
            return
        assert os.waitpid(child, 0)[1] == 0
        assert cuda.launch(cuda.function(path)) == 0

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in [cache, *cache.iterdir()]}

    bench.plant()
    before = snapshot()
    bench.play(scenario, original(), STANDIN, cache, mode="diagnostic")
    assert snapshot() == before
    first, _, in_child, second = (private_param(launch).key for launch in bench.launches())
    assert first == second != in_child
    assert len(bench.events("violation")) == 1
    assert [event["launches"] for event in bench.events("exit")] == [2, 2]
