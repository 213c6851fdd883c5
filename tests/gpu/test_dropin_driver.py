"""The shim in front of NVIDIA's driver: every route to a launch, and code made at run time."""

import ctypes
import itertools
import re
import shutil
import signal
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import pytest

from shim import cuda_api as api
from support.paths import SHIM
from support.process import run, warpguard
from support.runs import DISPATCH, RECURSIVE, WORKLOADS, Guarded, build, script, strike_negate
from support.toolkit import gpu_arch, library, nvcc, tool

pytestmark = pytest.mark.gpu


def test_every_route_delivers_the_private_parameter(tmp_path):
    def scenario(cuda, path, operation):
        cuda.start()
        value = ctypes.c_int.from_address(cuda.get("cuMemAllocHost_v2", 4))
        for load in api.LOADS:
            for call, packed in api.ROUTES:
                value.value = 7
                arguments = api.Arguments(ctypes.addressof(value), operation, packed)
                result = cuda.launch(cuda.function(path, "dispatch", load), call, arguments)
                assert (result, cuda.cuCtxSynchronize()) == (0, 0), (load, call, result)
                assert value.value == (21, -7)[operation], (load, call)

    cubin = build("dispatch.cubin", DISPATCH, "-cubin")
    strike_negate(tmp_path, *script(scenario, cubin, 0))
    assert Guarded(tmp_path, "strict", *script(scenario, cubin, 0)).events("violation") == []
    # Without the parameter a check would trap, and would have no record to write.
    violations = Guarded(tmp_path, "diagnostic", *script(scenario, cubin, 1)).events("violation")
    assert len(violations) == len(api.LOADS) * len(api.ROUTES)


@pytest.mark.parametrize(
    "options", [[], ["-rdc=true", "--default-stream=per-thread"]], ids=["plain", "rdc-per-thread"]
)
def test_the_runtime_under_capture_and_across_a_reset(tmp_path, options):
    program = build("dispatch", DISPATCH, *options)
    strike_negate(tmp_path, program)
    assert Guarded(tmp_path, "strict", program).result.stdout == "21\n21\n"
    continued = Guarded(tmp_path, "diagnostic", program, 1)
    assert continued.result.stdout == "-7\n-7\n" and len(continued.events("violation")) == 2
    trapped = Guarded(tmp_path, "strict", program, 1, status=-signal.SIGABRT)
    assert trapped.result.stdout.startswith("error")
    assert [event["kernel"] for event in trapped.events("violation")] == ["dispatch"]


@pytest.mark.parametrize(
    "options, setting",
    [
        (["-arch={arch}"], {}),
        (["-arch={arch}"], {"CUDA_MODULE_LOADING": "EAGER"}),
        (["-arch={arch}"], {"CUDA_FORCE_PTX_JIT": 1}),
        (["-arch={arch}", "-rdc=true"], {}),
        (["-arch=compute_75"], {}),
    ],
    ids=["cubin", "eager", "forced-ptx", "rdc", "ptx-only"],
)
def test_the_runtimes_features_work_as_they_do_natively(tmp_path, options, setting):
    source = WORKLOADS / "features.cu"
    other_sm = 80 if gpu_arch() == "sm_75" else 75
    other_code = f"-gencode=arch=compute_{other_sm},code=sm_{other_sm}"
    other = nvcc("other.o", "-c", "-DOTHER_GPU", other_code, source)
    program = nvcc("features", *(word.format(arch=gpu_arch()) for word in options), source, other)
    native = run(program, env=setting).stdout
    assert "from the device: 55" in native and "status: 0" in native
    if "CUDA_FORCE_PTX_JIT" in setting:
        Guarded(tmp_path, "auto", program, env=setting)
    else:
        warpguard("add", program)
    guarded = Guarded(tmp_path, "strict", program, env=setting)
    assert guarded.result.stdout == native and guarded.events("exit")[0]["patched_modules"] > 0


def test_a_library_in_several_contexts_and_a_green_one(tmp_path):
    def scenario(cuda, path, operation):
        def launch(stream=None):
            value = ctypes.c_int.from_address(cuda.get("cuMemAllocHost_v2", 4))
            value.value = 7
            arguments = api.Arguments(ctypes.addressof(value), operation)
            assert cuda.launch(kernel, arguments=arguments, stream=stream) == 0
            assert cuda.cuStreamSynchronize(stream) == 0 and value.value == (21, -7)[operation]

        cuda.ok("cuInit", 0)
        kernel = cuda.function(path, "dispatch", "cuLibraryLoadData")
        for _ in range(2):
            context = cuda.get("cuCtxCreate_v2", 0, 0)
            launch()
            stream = cuda.get("cuStreamCreate", 0)
            other = cuda.get("cuCtxCreate_v2", 0, 0)
            launch()
            launch(stream)
            cuda.ok("cuCtxDestroy_v2", other)
            cuda.ok("cuCtxDestroy_v2", context)
        cuda.start()
        for _ in range(2):
            cuda.ok("cuDeviceGetDevResource", 0, resource := api.memory(bytes(1024)), 1)
            green = cuda.get(
                "cuGreenCtxCreate", cuda.get("cuDevResourceGenerateDesc", resource, 1), 0, 1
            )
            launch(stream := cuda.get("cuGreenCtxStreamCreate", green, 1, 0))
            cuda.ok("cuStreamDestroy_v2", stream)
            cuda.ok("cuGreenCtxDestroy", green)
        launch()

    cubin = build("dispatch.cubin", DISPATCH, "-cubin")
    strike_negate(tmp_path, *script(scenario, cubin, 0))
    violations = Guarded(tmp_path, "diagnostic", *script(scenario, cubin, 1)).events("violation")
    assert len(violations) == 7  # one for each context


def test_the_shim_knows_every_export_and_every_version_of_each_guarded_call(tmp_path):
    def scenario(cuda, names):
        cuda.start()
        versions = [1000 * major + 10 * minor for major in range(2, 14) for minor in range(10)]
        for name in names:
            for version in versions:
                for flags in range(3):
                    cuda.cuGetProcAddress(name.encode(), byref(c_void_p()), version, flags)
        print(Path("/proc/self/maps").read_text())

    def exports(path):
        return set(re.findall(r" T (cu[A-Z]\w+)", run("nm", "-D", path).stdout))

    guarded = Guarded(tmp_path, "diagnostic", *script(scenario, sorted(exports(SHIM))))
    assert guarded.events("finding") == []
    (driver,) = set(re.findall(r"/\S+/libcuda\.so\S*", guarded.result.stdout)) - {str(SHIM)}
    assert exports(driver) - exports(SHIM) == set()


def test_queries_answer_as_they_do_natively(tmp_path):
    def scenario(cuda, path):
        cuda.start()
        offset, size, read = c_size_t(), c_size_t(), api.KernelNode()
        queries = {
            "cuModuleLoad": "cuFuncGetParamInfo",
            "cuLibraryLoadData": "cuKernelGetParamInfo",
        }
        for load, query in queries.items():
            function = cuda.function(path, call=load)
            for index in range(4):
                result = getattr(cuda, query)(function, index, byref(offset), byref(size))
                print(result or (offset.value, size.value))
            given, graph = api.Arguments(packed=True), cuda.get("cuGraphCreate", 0)
            params = byref(cuda.node_params(function, given))
            node = cuda.get("cuGraphAddKernelNode_v2", graph, None, 0, params)
            cuda.ok("cuGraphKernelNodeGetParams_v2", node, byref(read))
            print(api.packed_bytes(read.extra))
            print(cuda.cuFuncGetParamInfo(read.func, 2, byref(offset), byref(size)))
            cuda.ok("cuGraphKernelNodeSetParams_v2", node, byref(read))
            if cuda.get("cuDriverGetVersion") >= 13020:
                cuda.ok(query.replace("Info", "Count"), function, byref(size))
                cuda.ok("cuGraphNodeGetParams", node, byref(generic := api.AnyNode()))
                print(size.value, api.packed_bytes(generic.kernel.extra))

    command = script(scenario, build("calls.cubin", RECURSIVE, "-cubin"))
    guarded = Guarded(tmp_path, "auto", *command)
    assert guarded.events("exit")[0]["patched_modules"] == 2
    assert guarded.result.stdout == run(*command).stdout


def test_the_guard_checks_generic_graph_nodes(tmp_path):
    def scenario(cuda):
        import struct

        def node(kind, size):
            if kind == "memset":
                content = struct.pack("QQIIQQP", to, 0, 1, 1, size, 1, context)
            else:
                sides = [w for at in (source, to) for w in (0, 0, 0, 0, 2, 0, at, 0, 0, size, 1)]
                content = struct.pack("QP25Q", 0, context, *sides, size, 1, 1)
            return api.memory(struct.pack("i12x240s", 2 if kind == "memset" else 1, content))

        context = cuda.start()
        to, source = cuda.get("cuMemAlloc_v2", 1000), cuda.get("cuMemAlloc_v2", 4096)
        cuda.ok("cuMemsetD8_v2", source, 2, 4096)
        for kind in ("memset", "copy"):
            graph, last = cuda.get("cuGraphCreate", 0), api.memory(b"\0")
            added = cuda.get("cuGraphAddNode_v2", graph, None, None, 0, node(kind, 1000))
            executable = cuda.get("cuGraphInstantiateWithFlags", graph, 0)
            print(
                cuda.cuGraphAddNode_v2(byref(c_void_p()), graph, None, None, 0, node(kind, 1001)),
                cuda.cuGraphNodeSetParams(added, node(kind, 1001)),
                cuda.cuGraphExecNodeSetParams(executable, added, node(kind, 1001)),
                cuda.cuGraphLaunch(executable, None) or cuda.cuMemcpyDtoH_v2(last, to + 999, 1),
                last.raw[0],
            )

    guarded = Guarded(tmp_path, "auto", *script(scenario), env={"WARPGUARD_GUARD": "on"}, status=1)
    assert guarded.result.stdout == "800 800 800 0 1\n800 800 800 0 2\n"
    assert {event["reason"] for event in guarded.events("violation")} == {"out-of-bounds"}


def run_made_code(cuda, maker, source, maker_library, arch):
    cuda.start()
    text, size = Path(source).read_bytes(), c_size_t()
    helper = maker_library and api.Cuda(maker_library)
    options = (ctypes.c_char_p * 1)(f"-arch={arch}".encode())
    if maker == "cuLink":
        state, image = c_void_p(), c_void_p()
        cuda.ok("cuLinkCreate_v2", 0, None, None, byref(state))
        cuda.ok("cuLinkAddData_v2", state, 1, text, len(text) + 1, b"calls", 0, None, None)
        cuda.ok("cuLinkComplete", state, byref(image), byref(size))
    elif maker == "nvrtc":
        program = helper.get("nvrtcCreateProgram", text, b"calls.cu", 0, None, None)
        helper.ok("nvrtcCompileProgram", program, 1, options)
        helper.ok("nvrtcGetCUBINSize", program, byref(size))
        helper.ok("nvrtcGetCUBIN", program, image := api.memory(bytes(size.value)))
    elif maker == "nvJitLink":
        linker = helper.get("nvJitLinkCreate", 1, options)
        helper.ok("nvJitLinkAddData", linker, 2, text, len(text) + 1, b"calls")
        helper.ok("nvJitLinkComplete", linker)
        helper.ok("nvJitLinkGetLinkedCubinSize", linker, byref(size))
        helper.ok("nvJitLinkGetLinkedCubin", linker, image := api.memory(bytes(size.value)))
    else:
        image = api.memory(text)
    value = ctypes.c_int.from_address(cuda.get("cuMemAllocHost_v2", 4))
    value.value = 7
    module = cuda.get("cuModuleLoadDataEx", image, 1, api.numbers(0), api.pointers(40))
    function = cuda.get("cuModuleGetFunction", module, b"scale")
    assert cuda.launch(function, arguments=api.Arguments(ctypes.addressof(value), 100)) == 0
    assert cuda.cuCtxSynchronize() == 0 and value.value == 700


@pytest.mark.parametrize("maker", ["ptx", "fatbin", "cuLink", "nvrtc", "nvJitLink"])
def test_code_made_at_run_time_is_patched_once_and_then_passes_strict_mode(tmp_path, maker):
    kind = "fatbin" if maker == "fatbin" else "ptx"
    source = nvcc(f"calls.{kind}", f"-{kind}", "-arch=compute_75", RECURSIVE)
    helper = library(maker) if maker.startswith("nv") else None
    source = RECURSIVE if maker == "nvrtc" else source
    command = script(run_made_code, maker, source, helper, gpu_arch())
    assert Guarded(tmp_path, "strict", *command, status=1).events("refusal")
    for mode in ("auto", "strict"):
        (counts,) = Guarded(tmp_path, mode, *command).events("exit")
        assert counts["patched_modules"] == counts["patched_launches"] == 1


def test_the_shim_picks_the_cubin_that_the_driver_picks(tmp_path):
    def scenario(cuda, paths):
        cuda.start()
        value = ctypes.c_int.from_address(cuda.get("cuMemAllocHost_v2", 4))
        for path in paths:
            arguments = api.Arguments(ctypes.addressof(value))
            assert cuda.launch(cuda.function(path), arguments=arguments) == 0
            print(Path(path).name, cuda.cuCtxSynchronize(), value.value)

    sm = gpu_arch()[3:]
    candidates = [("elf", sm), ("elf", sm), ("ptx", sm), ("ptx", "75"), ("ptx", "75")]
    candidates += [("elf", f"{sm}a"), ("ptx", f"{sm}a")] if int(sm) >= 90 else []
    entries = []
    for number, (kind, target) in enumerate(candidates):
        form = "cubin" if kind == "elf" else "ptx"
        options = [f"-{form}", f"-arch=sm_{target}", f"-DNUMBER={number}"]
        file = nvcc(f"numbered.{form}", *options, WORKLOADS / "numbered.cu")
        entries.append(f"--image3=kind={kind},sm={target},file={file}")
    paths = []
    for first, second in itertools.permutations(range(len(entries)), 2):
        paths.append(str(tmp_path / f"{first}-{second}.fatbin"))
        run(tool("fatbinary"), "-64", f"--create={paths[-1]}", entries[first], entries[second])
    command = script(scenario, paths)
    guarded = Guarded(tmp_path, "auto", *command).result
    assert guarded.stdout.splitlines() == run(*command).stdout.splitlines()


def test_compute_sanitizer_runs_alongside(tmp_path):
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("no compute-sanitizer")
    program = build("dispatch", DISPATCH)
    guarded = Guarded(tmp_path, "auto", sanitizer, "--error-exitcode=9", program)
    assert "21\n21\n" in guarded.result.stdout
    assert "ERROR SUMMARY: 0 errors" in guarded.result.stdout
    assert guarded.events("exit")[0]["patched_launches"] == 2
