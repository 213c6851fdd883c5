"""A kernel calls the functions of a plug-in, which is a module of its own."""

import ctypes
from ctypes import byref, c_void_p

import pytest

from shim import cuda_api as api
from support.kernels import cubin
from support.process import run, warpguard
from support.runs import Guarded, script
from support.samples import digest
from support.toolkit import gpu_arch

pytestmark = pytest.mark.gpu

SHARED = {"WARPGUARD_PROFILE": "shared"}
TRIPLE, NESTED, SMASH, WIDENED = range(4)


def call_plugin(cuda, user_path, plugin_path, load, which, distance=0, unload=False):
    """Prints the status and results of a launch, then of a graph that is older than the plug-in."""

    def variable(handle, name):
        getter = "cuModuleGetGlobal_v2" if load in api.MODULE_LOADS else "cuLibraryGetGlobal"
        return cuda.get(getter, None, handle, name.encode())

    def read(address):
        cuda.ok("cuMemcpyDtoH_v2", byref(value := c_void_p()), address, 8)
        return value

    def show(status):
        print(status or cuda.cuCtxSynchronize(), list(results), flush=True)
        ctypes.memset(results, 0, ctypes.sizeof(results))

    api.SHAPE = (1, 1, 1, 64, 1, 1, 0)
    cuda.start()
    job = cuda.get("cuMemAllocHost_v2", 8 + 4 * 64)
    results = (ctypes.c_uint * 64).from_address(job + 8)
    ctypes.memset(results, 0, ctypes.sizeof(results))
    user = cuda.load(user_path, load)
    if load not in api.MODULE_LOADS:
        cuda.kernels.add(apply := cuda.get("cuLibraryGetKernel", user, b"apply"))
    else:
        apply = cuda.get("cuModuleGetFunction", user, b"apply")
    graph, mixed = cuda.get("cuGraphCreate", 0), api.Arguments(job, 1)
    cuda.get("cuGraphAddKernelNode_v2", graph, None, 0, byref(cuda.node_params(apply, mixed)))

    plugin = cuda.load(plugin_path, load)
    cuda.ok(
        "cuMemcpyHtoD_v2", variable(plugin, "callback"), byref(read(variable(user, "offered"))), 8
    )
    c_void_p.from_address(job).value = (
        read(variable(plugin, "offered") + 8 * which).value + distance
    )
    show(cuda.launch(apply, arguments=api.Arguments(job, 0)))
    if cuda.cuCtxSynchronize() == 0:
        if unload:
            cuda.ok("cuModuleUnload" if load in api.MODULE_LOADS else "cuLibraryUnload", plugin)
        show(cuda.run_graph(graph))


def expected(which):
    def nested(x):
        return (nested(x - 1) * 3 + x) % 2**32 if x % 4 else (x + 2) ^ 1

    results = [3 * x + 1 if which == TRIPLE else nested(x) for x in range(64)]
    return [f"0 {results}", f"0 {[x + 2 if x % 2 else results[x] for x in range(64)]}"]


def modules(build="rdc"):
    return [cubin(name, build, gpu_arch()) for name in ("plugin_user", "plugin")]


def trapped(folder, *arguments, env=SHARED):
    """The run, and its one violation."""
    warpguard("add", *modules(), env=env)
    command = script(call_plugin, *modules(), "cuModuleLoadData", *arguments)
    guarded = Guarded(folder, "strict", *command, env=env, status=None, timeout=60)
    assert guarded.result.stdout.splitlines()[-1].split()[0] == str(api.LAUNCH_FAILED)
    (violation,) = guarded.events("violation")
    assert (violation["kernel"], violation["action"]) == ("apply", "trapped")
    return guarded.result, violation


@pytest.mark.parametrize(
    ("build", "load", "loading"),
    [
        ("rdc", "cuModuleLoadData", "LAZY"),
        ("rdc", "cuLibraryLoadData", "LAZY"),
        ("rdc", "cuLibraryLoadData", "EAGER"),
        ("debug", "cuModuleLoadData", "LAZY"),
    ],
)
@pytest.mark.parametrize("which", [TRIPLE, NESTED], ids=["leaf", "nested"])
def test_it_works_as_it_does_natively(build, load, loading, which, tmp_path):
    command, env = (
        script(call_plugin, *modules(build), load, which),
        {"CUDA_MODULE_LOADING": loading},
    )
    assert run(*command, env=env, timeout=60).stdout.splitlines() == expected(which)
    warpguard("add", *modules(build), env=SHARED)
    guarded = Guarded(tmp_path, "strict", *command, env=env | SHARED, timeout=60)
    assert guarded.result.stdout.splitlines() == expected(which)
    assert guarded.events("exit")[0]["patched_modules"] == 2


def test_without_the_profile_it_traps_and_says_what_to_do(tmp_path):
    result, violation = trapped(tmp_path, TRIPLE, env={})
    assert violation["class"] == "indirect-call" and "--profile shared" in result.stderr


@pytest.mark.parametrize("arguments", [(WIDENED,), (TRIPLE, 16)], ids=["prototype", "forged"])
def test_any_other_target_traps(arguments, tmp_path):
    result, violation = trapped(tmp_path, *arguments)
    assert (violation["class"], violation["digest"]) == ("indirect-call", digest(modules()[0]))
    assert result.stdout == f"{api.LAUNCH_FAILED} {[0] * 64}\n"


def test_an_unloaded_function_traps_in_an_older_graph(tmp_path):
    result, violation = trapped(tmp_path, TRIPLE, 0, True)
    assert result.stdout.splitlines()[0] == expected(TRIPLE)[0]
    assert violation["class"] == "indirect-call"


def test_a_hijacked_return_in_the_plugin_is_reported_as_the_plugins(tmp_path):
    _, violation = trapped(tmp_path, SMASH)
    assert (violation["class"], violation["function"]) == ("return", "smash")
    assert violation["digest"] == digest(modules()[1])
