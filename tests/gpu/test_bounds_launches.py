"""Bounds reach the GPU by every route to a launch, and stay true in graphs and across streams."""

import ctypes

import pytest

from shim import cuda_api as api
from support.runs import WORKLOADS, Guarded, build, script

pytestmark = pytest.mark.gpu

SOURCE = WORKLOADS / "bounded_launches.cu"
BOUNDS = {"WARPGUARD_BOUNDS": "writes"}
CORRECT = "0 7"


def cubin():
    return build("bounded_launches.cubin", SOURCE, "-cubin", "-lineinfo")


def run_case(folder, case):
    program = build("bounded_launches", SOURCE, "-lineinfo")
    guarded = Guarded(folder, "auto", program, case, env=BOUNDS, status=None, timeout=60)
    return guarded.result.stdout.splitlines(), guarded.events("violation")


def by_every_route(cuda, path):
    """Print what a store into the last word, and one past it, left there."""
    cuda.start()
    values = (ctypes.c_int * 5).from_address(cuda.get("cuMemAllocHost_v2", 16))
    seen = set()
    for load in ("cuModuleLoadData", "cuLibraryLoadData"):
        function = cuda.function(path, "put", load)
        for call, packed in api.ROUTES:
            values[3] = values[4] = 0
            for index in (3, 4):
                arguments = api.Arguments(ctypes.addressof(values), index, packed)
                result = cuda.launch(function, call, arguments)
                assert (result, cuda.cuCtxSynchronize()) == (0, 0), (load, call, result)
            seen.add((values[3], values[4]))
    print(*seen)


@pytest.mark.parametrize("suppress", [False, True])
def test_every_route_delivers_the_bounds(tmp_path, suppress):
    def add(cuda, path):
        cuda.start()
        cuda.load(path)

    Guarded(tmp_path, "auto", *script(add, cubin()), env=BOUNDS)
    env = BOUNDS | {"WARPGUARD_SUPPRESS_WRITES": "yes" if suppress else "no"}
    guarded = Guarded(tmp_path, "diagnostic", *script(by_every_route, cubin()), env=env, timeout=60)
    assert guarded.result.stdout == ("(7, 0)\n" if suppress else "(7, 7)\n")
    (violation,) = guarded.events("violation")
    assert violation["action"] == ("suppressed" if suppress else "continued")


def test_a_finding_tells_all_and_outlives_the_trap(tmp_path):
    def scenario(cuda, path):
        cuda.start()
        values = cuda.get("cuMemAlloc_v2", 16)
        assert cuda.launch(cuda.function(path, "put"), arguments=api.Arguments(values, 6)) == 0
        assert cuda.cuCtxSynchronize() != 0
        print(values)

    guarded = Guarded(tmp_path, "auto", *script(scenario, cubin()), env=BOUNDS, status=None)
    start, lines = int(guarded.result.stdout), SOURCE.read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "the line of `put`" in text)
    assert guarded.result.returncode != 0
    for words in (
        f"violation (trapped) [out-of-bounds]: write of 4 bytes at {start + 24:#x}, 8 bytes after "
        f"the 16-byte plain allocation at {start:#x}; in kernel put at ",
        f"bounded_launches.cu:{line}, block 0, thread (0,0,0); the pointer came from argument 1; "
        "allocated at ",
    ):
        assert words in guarded.result.stderr


def test_the_calls_that_bypass_the_shim_cannot_tell_of_a_trap(tmp_path):
    def scenario(cuda, path):
        context = cuda.start()
        kernel = cuda.function(path, "put", "cuLibraryLoadData")
        assert cuda.launch(kernel, arguments=api.Arguments(cuda.get("cuMemAlloc_v2", 16), 6)) == 0
        assert cuda.cuCtxSynchronize() != 0
        out = ctypes.create_string_buffer(8)
        print(
            cuda.cuCtxGetCurrent(out),
            cuda.cuCtxGetDevice(out),
            cuda.cuCtxGetDevice_v2(out, context),
            cuda.cuDeviceGetAttribute(out, 1, 0),
            cuda.cuDevicePrimaryCtxGetState(0, out, out),
            cuda.cuDriverGetVersion(out),
            cuda.cuGetErrorString(0, out),
            cuda.cuKernelGetName(out, kernel),
        )

    guarded = Guarded(tmp_path, "auto", *script(scenario, cubin()), env=BOUNDS, status=None)
    assert guarded.result.stdout.split() == ["0"] * 8


@pytest.mark.parametrize("way", ["captured", "cloned", "child", "conditional", "updated"])
def test_a_replay_is_stopped_only_while_its_memory_is_freed(tmp_path, way):
    lines, violations = run_case(tmp_path, way)
    assert lines[:2] == [CORRECT] * 2 and not lines[2].startswith("0")
    assert [(item["reason"], item["size"], item["argument"]) for item in violations] == [
        ("use-after-free", 32, 1)
    ]
    assert violations[0]["freed_at"]


@pytest.mark.parametrize(
    "case, steps", [("own-memory", 4), ("later-data", 2), ("persistent", 1), ("streams", 1)]
)
def test_a_correct_program_raises_nothing(tmp_path, case, steps):
    assert run_case(tmp_path, case) == ([CORRECT] * steps, [])


def test_dynamic_shared_memory_ends_where_the_launch_says(tmp_path):
    lines, violations = run_case(tmp_path, "shared")
    assert lines[0] == CORRECT and not lines[1].startswith("0")
    assert [(item["reason"], item["distance"]) for item in violations] == [
        ("shared-out-of-bounds", 0)
    ]
