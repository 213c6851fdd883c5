"""What the launcher and its settings promise, on a real GPU."""

import os
import re
import sys

import pytest

from support import drivers
from support.kernels import events, program
from support.paths import WARPGUARD
from support.process import run, warpguard
from support.samples import as_json, cubin
from support.toolkit import gpu_arch

pytestmark = pytest.mark.gpu

SECONDS = 60


def test_a_module_with_a_recorded_gap_still_traps(tmp_path, record_property):
    """The profile makes gaps of the module's returns, and protects the call that is attacked."""
    path, log = program("hijack_forward"), tmp_path / "log"
    warpguard("add", "--profile", "forward", path)
    command = "run", "--profile", "forward", "--log", log
    warpguard(*command, "--", path, "pointer", "benign", status=None, timeout=SECONDS)
    assert {event["reason"] for event in events(log, "refusal")} == {"gap"}

    log.unlink()
    command += "--on-gap", "record", "--", path, "pointer"
    assert "status=cudaSuccess" in warpguard(*command, "benign", timeout=SECONDS).stdout
    assert {event["reason"] for event in events(log, "finding")} == {"gap"}
    assert not events(log, "violation")

    result = warpguard(*command, "attack", status=1, timeout=SECONDS)
    assert "status=cudaErrorLaunchFailure" in result.stdout
    assert [event["action"] for event in events(log, "violation")] == ["trapped"]
    record_property("row", "gap recorded; the bad call trapped")


def attack(tmp_path, env):
    """The bad call of a hijack program, after its benign twin has run cleanly."""
    path = program("hijack_forward")
    warpguard("add", "--arch", gpu_arch(), path)
    command = "run", "--log", tmp_path / "log", "--", path, "pointer"
    benign = warpguard(*command, "benign", env=env, timeout=SECONDS)
    assert "status=cudaSuccess" in benign.stdout
    result = warpguard(*command, "attack", env=env, status=None, timeout=SECONDS)
    assert "status=cudaErrorLaunchFailure" in result.stdout
    assert int(re.search(r"marker=(\w+)", result.stdout)[1], 0) == 0
    return result


def test_behind_a_front_library(tmp_path):
    front = drivers.front(tmp_path / "wsl", drivers.system_driver())
    search_path = f"{front.parent}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    assert attack(tmp_path, {"LD_LIBRARY_PATH": search_path}).returncode == 1
    assert len(events(tmp_path / "log", "violation")) == 1


def gpu_check(driver, *flags):
    checks = as_json("doctor", *flags, env={"WARPGUARD_DRIVER": driver}, timeout=180)["checks"]
    return next(check["detail"] for check in checks if check["name"] == "gpu")


def test_where_host_memory_cannot_be_registered(tmp_path):
    driver = drivers.altered(tmp_path, drivers.system_driver(), drivers.NO_REGISTERING)
    assert "could record no violation" in attack(tmp_path, {"WARPGUARD_DRIVER": driver}).stderr
    assert "trapped a deliberate violation; this host cannot register" in gpu_check(driver)


def test_doctor_with_a_driver_that_claims_mps(tmp_path):
    driver = drivers.altered(tmp_path, drivers.system_driver(), drivers.UNDER_MPS)
    assert "no trap was tested" in gpu_check(driver)
    assert "trapped a deliberate violation" in gpu_check(driver, "--trap")


RAW_CLONE = """
import ctypes, os, sys
cuda, libc, word = ctypes.CDLL("libcuda.so.1"), ctypes.PyDLL(None), ctypes.c_void_p
context, module, kernel, memory = word(), word(), word(), word()
at = ctypes.byref
assert 0 == (
    cuda.cuInit(0)
    or cuda.cuDevicePrimaryCtxRetain(at(context), 0)
    or cuda.cuCtxSetCurrent(context)
    or cuda.cuModuleLoad(at(module), sys.argv[1].encode())
    or cuda.cuModuleGetFunction(at(kernel), module, b"_Z8dispatchPi")
    or cuda.cuMemAlloc_v2(at(memory), word(1000))
)
def launch():
    arguments = (word * 1)(ctypes.addressof(memory))
    assert 0 == (
        cuda.cuMemsetD8_v2(memory, 0, word(1000))
        or cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
        or cuda.cuCtxSynchronize()
    )
launch()
child = libc.syscall(56, 17, None, None, None, None)
if child == 0:
    libc.alarm(10)
    libc.exit(0)
status = os.waitpid(child, 0)[1]
launch()
print(status)
"""


@pytest.mark.parametrize("flags", [[], ["--guard"]], ids=["plain", "guard"])
def test_a_child_of_raw_clone(flags):
    command = sys.executable, "-c", RAW_CLONE, cubin(arch=gpu_arch())
    native = run(*command, timeout=SECONDS).stdout
    result = warpguard("run", "--mode", "auto", *flags, "--", *command, timeout=SECONDS)
    assert result.stdout == native


# Its memory is closed to a launcher that may not trace, so only its threads can give it away.
CLOSED = """
import ctypes, time
ctypes.CDLL(None).prctl(4, 0)
time.sleep(0.1)
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert 0 == (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
time.sleep(3)
"""


@pytest.mark.parametrize("memory", ["open", "closed"])
def test_use_of_the_driver_without_the_shim_is_noticed(memory):
    rights = "-sys_ptrace,-sys_admin,-perfmon"
    cannot_trace = ["setpriv", "--bounding-set", rights] if os.geteuid() == 0 else []
    launcher = [*(cannot_trace if memory == "closed" else []), WARPGUARD, "run", "--"]
    script = sys.executable, "-c", CLOSED if memory == "closed" else CLOSED.replace("4, 0", "4, 1")
    assert "UNPROTECTED" not in run(*launcher, *script, timeout=SECONDS).stderr
    cleared = "env", "-i", f"LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}"
    result = run(*launcher, *cleared, *script, status=1, timeout=SECONDS)
    assert "[unprotected-process]" in result.stderr
