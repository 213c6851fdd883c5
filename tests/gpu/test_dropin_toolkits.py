"""Programs on the runtimes of CUDA 11.8 to 13.5, and beside NVIDIA's profiler and debugger."""

import ctypes
import shutil
import signal

import pytest
from shim.bench import concatenated

from shim import cuda_api as api
from support.process import run, warpguard
from support.runs import DISPATCH, WORKLOADS, Guarded, build, script, strike_negate
from support.samples import configure
from support.toolkit import gpu_arch, newest, nvcc, older

pytestmark = pytest.mark.gpu

RUNTIMES = {
    "11.8": lambda: older(11, "cuda_runtime/lib/libcudart.so.11.0"),
    "12.4": lambda: older(12, "cuda_runtime/lib/libcudart.so.12"),
    "13.5": lambda: newest("lib/libcudart.so.13"),
}


def build_on(version, name, source, *options):
    """Today's nvcc, without the compression that is newer than the older runtimes."""
    runtime = RUNTIMES[version]()
    linking = [f"-Xlinker={runtime},-rpath,{runtime.parent}"]
    linking += ["-Xlinker=--disable-new-dtags"]  # so that LD_LIBRARY_PATH cannot swap it
    if version != "13.5":
        linking += ["-no-compress", WORKLOADS / "old_launch.cpp"]
    program = build(name, source, *linking, *options)
    # nvcc names its own runtime too, and links no device code if it is told not to.
    assert " U __cudaRegisterFatBinary" in run("nm", program).stdout
    return program


def assert_protected(folder, harmless, violating, output, status):
    strike_negate(folder, *harmless)
    assert Guarded(folder, "strict", *harmless).result.stdout == output
    trapped = Guarded(folder, "strict", *violating, status=status)
    assert [event["kernel"] for event in trapped.events("violation")] == ["dispatch"]


@pytest.mark.parametrize("case", [*RUNTIMES, "11.8 -rdc=true", "13.5 -ewp"])
def test_a_violation_is_stopped_on_each_runtime(tmp_path, case):
    version, *options = case.split()
    program = build_on(version, "dispatch", DISPATCH, *options)
    assert_protected(tmp_path, [program], [program, 1], "21\n21\n", -signal.SIGABRT)


@pytest.mark.parametrize(
    "version, setting",
    [
        ("11.8", {"CUDA_MODULE_LOADING": "EAGER"}),
        ("11.8", {"CUDA_MODULE_LOADING": "LAZY"}),
        ("11.8", {"CUDA_FORCE_PTX_JIT": 1}),
        ("12.4", {}),
        ("13.5", {}),
    ],
    ids=["11.8-eager", "11.8-lazy", "11.8-ptx", "12.4", "13.5"],
)
def test_variables_threads_and_system_calls_work_on_each_runtime(tmp_path, version, setting):
    source = WORKLOADS / "features.cu"
    other_code = f"-gencode=arch=compute_75,code=sm_{80 if gpu_arch() == 'sm_75' else 75}"
    other = nvcc("other.o", "-c", "-DOTHER_GPU", "-no-compress", other_code, source)
    program = build_on(version, "features", source, other)
    native = run(program, env=setting).stdout
    assert "from the device: 55" in native and "symbol: 11" in native
    guarded = Guarded(tmp_path, "auto", program, env=setting)
    assert guarded.result.stdout == native and guarded.events("exit")[0]["patched_launches"] > 400


def test_cuda_11_modules_with_the_same_kernels(tmp_path):
    def scenario(cuda, runtime, paths, unloads):
        ctypes.CDLL(runtime)
        for path in paths:
            plugin = ctypes.CDLL(path)
            print(plugin.launch())
            if unloads:
                ctypes.CDLL(None).dlclose(ctypes.c_void_p(plugin._handle))

    shared = WORKLOADS / "plugin.cu", "-shared", "-Xcompiler=-fPIC"
    paths = [str(build_on("11.8", "plugin.so", *shared, f"-DNUMBER={n}")) for n in (1, 2)]
    in_turn, together = (script(scenario, RUNTIMES["11.8"](), paths, n) for n in (True, False))
    assert Guarded(tmp_path, "auto", *in_turn).result.stdout == "1\n2\n"
    refused = Guarded(tmp_path, "auto", *together, status=1)
    assert refused.result.stdout == "1\n0\n"
    assert [event["reason"] for event in refused.events("refusal")] == ["unknown-function"]
    _, rules = configure(tmp_path, warpguard("config", "admit", *paths).stdout)
    admitted = Guarded(tmp_path, "strict", *together, env={"WARPGUARD_CONFIG": rules})
    assert admitted.result.stdout == "1\n2\n"
    assert [event["outcome"] for event in admitted.events("load")] == ["profile-excluded"] * 2


def test_a_concatenated_fatbin_is_protected(tmp_path):
    def scenario(cuda, path, operation):
        cuda.start()
        value = ctypes.c_int.from_address(cuda.get("cuMemAllocHost_v2", 4))
        value.value = 7
        arguments = api.Arguments(ctypes.addressof(value), operation)
        assert cuda.launch(cuda.function(path, "dispatch"), arguments=arguments) == 0
        print(cuda.cuCtxSynchronize() or value.value)

    sms = 75, gpu_arch()[3:], 80
    image = concatenated(*((nvcc("d.cubin", "-cubin", f"-arch=sm_{n}", DISPATCH), n) for n in sms))
    assert_protected(tmp_path, script(scenario, image, 0), script(scenario, image, 1), "21\n", 1)


def test_nsight_compute_profiles_a_patched_kernel(tmp_path):
    profiler = shutil.which("ncu") or pytest.skip("no Nsight Compute")
    options = "--clock-control=none", "--metrics=smsp__inst_executed.sum"
    command = profiler, *options, build("dispatch", DISPATCH)

    def instructions(output):
        return [line.split()[-1] for line in output.splitlines() if "inst_executed" in line]

    native = run(*command, status=None, timeout=30).stdout
    if not instructions(native):
        pytest.skip("Nsight Compute cannot read this GPU's counters")
    guarded = Guarded(tmp_path, "auto", *command, timeout=30)
    assert guarded.result.stdout.count("\n21\n") >= 1 and guarded.events("violation") == []
    assert int(instructions(guarded.result.stdout)[-1]) > int(instructions(native)[-1])


def test_cuda_gdb_stops_in_a_patched_kernel(tmp_path):
    debugger = shutil.which("cuda-gdb") or pytest.skip("no cuda-gdb")
    steps = "set breakpoint pending on", "break triple", "run", "print value", "delete", "continue"
    program = build("dispatch", DISPATCH, "-g", "-G")
    command = debugger, "-batch", *(f"--eval-command={step}" for step in steps), program
    if "$1 = 7" not in run(*command, status=None, timeout=30).stdout:
        pytest.skip("cuda-gdb cannot stop a kernel on this GPU")
    guarded = Guarded(tmp_path, "auto", *command, timeout=30)
    assert "$1 = 7" in guarded.result.stdout and "exited normally" in guarded.result.stdout
    assert guarded.events("exit")[0]["patched_launches"] == 2
