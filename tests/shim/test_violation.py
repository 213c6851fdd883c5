"""A record that a failed check wrote is reported, however the program goes on."""

import os
import signal
from ctypes import byref, c_void_p

import pytest

from shim import cuda_api as api
from shim.bench import STANDIN, digest, original, patched, private_param


def violate(cuda, path, standin, ending, name="scale", site=7):
    import time

    context = cuda.start()
    module = cuda.load(path)
    function = cuda.get("cuModuleGetFunction", module, name.encode("latin-1"))
    api.Cuda(standin).standin_violate(site, 5, 33, 0xFFFF0000DEADBEE0)
    assert cuda.launch(function) == 0
    if ending == "exit":
        return
    {
        "synchronize": cuda.cuCtxSynchronize,
        "allocate": lambda: cuda.cuMemAlloc_v2(byref(c_void_p()), 1),
        "unload": lambda: cuda.cuModuleUnload(module),
        "reset": lambda: cuda.cuDevicePrimaryCtxReset_v2(0),
        "destroy": lambda: cuda.cuCtxDestroy_v2(context),
        "sleep": lambda: time.sleep(1),
    }[ending]()
    os.kill(os.getpid(), 9)


def test_a_violation_names_the_kernel_site_thread_and_target(bench):
    bench.plant()
    result = bench.play(violate, original(), STANDIN, "exit")
    assert result.stderr == (
        "warpguard: violation (trapped) in kernel scale, block 5, thread 33: bad target "
        "0xffff0000deadbee0 at site 7, the return at 0x1a0 in helper(int*) at kernels.cu:12, "
        f"module {digest(original())}\n"
    )
    (event,) = bench.events("violation")
    assert (
        event.items()
        >= {
            "version": 1,
            "mode": "strict",
            "action": "trapped",
            "digest": digest(original()),
            "kernel": "scale",
            "function": "helper(int*)",
            "function_symbol": "$kernel$_Z6helperPi",
            "site": 7,
            "class": "return",
            "offset": 0x1A0,
            "line": "kernels.cu:12",
            "block": 5,
            "thread": 33,
            "target": "0xffff0000deadbee0",
        }.items()
    )


@pytest.mark.parametrize(
    "mode, ending",
    [
        *(("strict", end) for end in ("synchronize", "allocate", "unload", "reset", "destroy")),
        ("strict", "sleep"),
        ("diagnostic", "synchronize"),
        ("diagnostic", "unload"),
    ],
)
def test_it_is_reported_before_the_program_can_die(bench, mode, ending):
    bench.plant()
    result = bench.play(violate, original(), STANDIN, ending, mode=mode, status=-signal.SIGKILL)
    action = "trapped" if mode == "strict" else "continued"
    assert [event["action"] for event in bench.events("violation")] == [action]
    assert result.stderr.count("violation") == 1


def test_a_check_that_cannot_go_on_is_reported_as_trapped_in_diagnostic_mode(bench):
    bench.plant()
    bench.play(violate, original(), STANDIN, "exit", "scale", 8, mode="diagnostic")
    assert bench.events("violation")[0]["action"] == "trapped"
    assert bench.events("exit")[0]["violations_trapped"] == 1


def test_a_record_that_names_no_site_is_still_reported(bench):
    bench.plant()
    result = bench.play(violate, original(), STANDIN, "exit", "scale", 4000)
    assert "site 4000" in result.stderr and "an unknown function" in result.stderr


def test_a_name_cannot_steer_the_terminal_or_break_the_log(bench, tmp_path):
    name = b"\x1b[\n\xff\x9b"
    payload = tmp_path / "payload"
    payload.write_bytes(patched().read_bytes().replace(b"scale", name))
    bench.plant(payload=payload, roster=[(os.fsdecode(name), 2, 9, 16)])
    result = bench.play(violate, original(), STANDIN, "exit", name.decode("latin-1"))
    assert "in kernel ?[???, block" in result.stderr
    assert bench.events("violation")[0]["kernel"] == "?[???"


@pytest.mark.parametrize(
    "ending",
    [
        "cuDevicePrimaryCtxReset",
        "cuDevicePrimaryCtxReset_v2",
        "cuDevicePrimaryCtxRelease",
        "cuDevicePrimaryCtxRelease_v2",
        "cuCtxDestroy",
        "cuCtxDestroy_v2",
        "cuCtxDetach",
        "cuGreenCtxDestroy",
    ],
)
def test_a_library_has_a_working_record_in_each_new_context(bench, ending):
    def scenario(cuda, path, standin, ending):
        cuda.ok("cuInit", 0)
        kernel = cuda.function(path, call="cuLibraryLoadData")
        for block in range(3):
            if "Primary" in ending:
                cuda.start()
                handle = 0
            else:
                green = "Green" in ending
                create = ("cuGreenCtxCreate", None) if green else ("cuCtxCreate_v2",)
                handle = cuda.get(*create, 0, 0)
                cuda.ok("cuCtxSetCurrent", handle)
            api.Cuda(standin).standin_violate(7, block, 0, 1)
            assert cuda.launch(kernel) == 0
            assert cuda.cuCtxSynchronize() == api.LAUNCH_FAILED
            cuda.ok(ending, handle)

    bench.plant()
    bench.play(scenario, original(), STANDIN, ending)
    assert [event["block"] for event in bench.events("violation")] == [0, 1, 2]


def test_a_context_that_still_has_users_keeps_its_modules(bench):
    def scenario(cuda, path):
        cuda.start()
        cuda.start()
        function = cuda.function(path)
        cuda.ok("cuDevicePrimaryCtxRelease_v2", 0)
        assert cuda.launch(function) == 0
        context = cuda.get("cuCtxCreate_v2", 0, 0)
        function = cuda.function(path)
        cuda.ok("cuCtxDetach", cuda.get("cuCtxAttach", 0))
        assert cuda.launch(function) == 0
        cuda.ok("cuCtxDetach", context)
        assert cuda.launch(function) == api.NOT_PERMITTED

    bench.plant()
    bench.play(scenario, original())
    assert len(bench.launches()) == 2


def test_records_are_not_limited_to_one_slab(bench):
    def scenario(cuda, path, standin):
        cuda.start()
        for _ in range(600):
            module = cuda.load(path)
            for name in (b"bare", b"scale"):
                function = cuda.get("cuModuleGetFunction", module, name)
                assert cuda.launch(function) == 0
        api.Cuda(standin).standin_violate(7, 0, 0, 1)
        assert cuda.launch(function) == 0

    bench.plant()
    bench.play(scenario, original(), STANDIN)
    assert len({private_param(launch).record for launch in bench.launches()}) == 1200
    assert [event["kernel"] for event in bench.events("violation")] == ["scale"]
