"""Hosts and programs that differ from the usual: their drivers, storage and children."""

import ctypes
import os
import shutil

import pytest

from shim import cuda_api as api
from shim.bench import STANDIN, digest, original, patched, private_param
from support import drivers
from support.paths import ROOT, SHIM, WARPGUARD
from support.process import run
from support.samples import is_sanitized
from support.toolkit import tool

RUN = WARPGUARD, "run", "--"
FIND = ROOT / "tests" / "shim" / "find_driver.c"
plain_build = pytest.mark.skipif(is_sanitized(), reason="its program has no sanitizer, or another")


@pytest.mark.parametrize("named", [False, True])
def test_a_front_library_that_opens_the_real_driver(bench, tmp_path, named):
    def scenario(cuda, path):
        cuda.start()
        assert cuda.try_load(path, through=cuda.address("cuModuleLoadData"))[0] == 0
        assert cuda.launch(cuda.function(path)) == 0

    front = drivers.front(tmp_path / "wsl", STANDIN)
    env = {"WARPGUARD_DRIVER": front if named else "", "LD_LIBRARY_PATH": front.parent}
    bench.plant()
    bench.play(scenario, original(), library="libcuda.so.1", before=RUN, env=env, timeout=60)
    assert bench.loaded() == [digest(patched())] * 2 and len(bench.launches()) == 1


def marked_driver(folder):
    """A driver that says where it is when it is loaded."""
    source = (
        "#include <stdio.h>\n"
        f'__attribute__((constructor)) static void say(void) {{ puts("{folder.name}"); }}\n'
    )
    return drivers.altered(folder, STANDIN, source).rename(folder / "libcuda.so.1")


@plain_build
@pytest.mark.parametrize(
    ("link", "search_path", "name", "expected"),
    [
        ("-Wl,--enable-new-dtags,-rpath,$ORIGIN/own", "", "libcuda.so.1", "own"),
        ("-Wl,--enable-new-dtags,-rpath,$ORIGIN/own", "listed", "libcuda.so.1", "listed"),
        ("-Wl,--disable-new-dtags,-rpath,$ORIGIN/own", "listed", "libcuda.so.1", "own"),
        ("-O", "narrow:listed", "libcuda.so.1", "listed"),
        ("-O", "listed", "own/libcuda.so.1", "own"),
    ],
    ids=["runpath", "runpath-second", "rpath-first", "32-bit", "by-path"],
)
@pytest.mark.parametrize("asker", ["program", "library"])
def test_the_driver_is_the_one_that_the_loader_would_take(
    bench, tmp_path, asker, link, search_path, name, expected
):
    for folder in "own", "listed":
        marked_driver(tmp_path / folder)
    narrow = bytearray(marked_driver(tmp_path / "narrow").read_bytes())
    narrow[4] = 1  # ELFCLASS32
    (tmp_path / "narrow" / "libcuda.so.1").write_bytes(narrow)
    code = ["-D_GNU_SOURCE", FIND, link]
    if asker == "library":
        code = [drivers.shared_library(tmp_path / "libmain.so", "", *code)]
    run("cc", *code, "-o", tmp_path / "program")

    bench.plant()
    command = tmp_path / "program", original(), "dlopen", name
    place = {"env": {"WARPGUARD_DRIVER": "", "LD_LIBRARY_PATH": search_path}, "cwd": tmp_path}
    assert bench.run(*command, **place).stdout == f"{expected}\n0\n"
    assert bench.run(*RUN, *command, **place).stdout == f"{expected}\n0\n"
    assert bench.loaded() == [digest(patched())]


@plain_build
@pytest.mark.parametrize("sanitizer", ["leak", "thread"])
def test_a_program_with_a_sanitizer_starts_and_is_protected(bench, tmp_path, sanitizer):
    run("cc", f"-fsanitize={sanitizer}", "-D_GNU_SOURCE", FIND, "-o", tmp_path / "program")
    # Older runtimes cannot cope with the most random address spaces.
    command = "setarch", "-R", tmp_path / "program", original(), "dlopen", "libcuda.so.1"
    bench.plant()
    bench.run(*RUN, "sh", "-c", '"$@"; exit $?', "sh", *command)
    assert bench.loaded() == [digest(patched())]


def test_starting_again_for_more_thread_storage_cannot_be_seen(bench, tmp_path):
    libraries = [
        drivers.shared_library(
            tmp_path / f"lib{name}.so",
            f'__thread char big_{name}[300000] __attribute__((tls_model("initial-exec")));\n'
            f"char *{name}(void) {{ return big_{name}; }}\n",
        )
        for name in ("one", "two")
    ]
    source = """#include <stdio.h>
        #include <stdlib.h>
        char *one(void), *two(void);
        int main(int count, char **words)
        {
            while (count--)
                printf("[%s]", *words++);
            fflush(stdout);
            return *one() + *two() + system("cat /proc/$PPID/comm; echo $GLIBC_TUNABLES");
        }"""
    run("cc", "-xc", "-", "-xnone", *libraries, "-o", tmp_path / "real", input=source)
    (tmp_path / "alias").symlink_to("real")
    usual = bench.run(*RUN, "printenv", "GLIBC_TUNABLES").stdout
    result = bench.run(*RUN, "./alias", "", "a b", cwd=tmp_path)
    assert result.stdout == f"[./alias][][a b]alias\n{usual}"

    # A second copy of the audit library, as a launcher in another launcher's job can bring.
    (tmp_path / "copy").mkdir()
    second = {"LD_AUDIT": shutil.copy(SHIM.with_name("warpguard-audit.so"), tmp_path / "copy")}
    assert bench.run(*RUN, "./alias", env=second, cwd=tmp_path, timeout=30).stdout.endswith(usual)


@pytest.mark.parametrize("guard", ["off", "on"])
def test_a_child_of_raw_clone_leaves_quietly(bench, guard):
    def scenario(cuda, path):
        import signal

        cuda.start()
        cuda.get("cuMemAlloc_v2", 1000)
        function = cuda.function(path)
        assert cuda.launch(function, arguments=api.Arguments(address=0)) == 0
        libc = ctypes.PyDLL(None)
        child = libc.syscall(56, int(signal.SIGCHLD), None, None, None, None)
        if child == 0:
            libc.alarm(20)
            libc.exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert cuda.launch(function, arguments=api.Arguments(address=0)) == 0

    bench.plant()
    bench.play(scenario, original(), env={"WARPGUARD_GUARD": guard})
    assert [event["launches"] for event in bench.events("exit")] == [2]


def test_without_registered_memory_a_launch_goes_ahead_and_its_checks_trap(bench, tmp_path):
    def scenario(cuda, path):
        cuda.start()
        for _ in range(2):
            assert cuda.launch(cuda.function(path)) == 0

    bench.plant()
    env = {"WARPGUARD_DRIVER": drivers.altered(tmp_path, STANDIN, drivers.NO_REGISTERING)}
    result = bench.play(scenario, original(), before=[*RUN[:2], "-q"], env=env)
    params = [private_param(launch) for launch in bench.launches()]
    assert [(param.record, param.mode) for param in params] == [(0, 0)] * 2
    assert result.stderr.count("will trap, but show only as a failed launch") == 1
    assert "1 process could record no violation" in result.stderr


# The stand-in runs no kernel, so this plays the control's part, and says what was launched.
PLAYS_THE_CONTROL = """
#include <stdio.h>
#include <stdint.h>
int cuLaunchKernel(void *f, int a, int b, int c, int d, int e, int g, int h, void *s, void **words)
{
    fprintf(stderr, "skew %d\\n", *(int *)words[1]);
    **(uint32_t **)words[0] = 42;
    return 0;
}
int cuMemHostGetDevicePointer_v2(void **address, void *memory) { return *address = memory, 0; }
"""


def test_under_mps_doctor_launches_no_violation_unless_told(tmp_path):
    driver = drivers.altered(tmp_path, STANDIN, drivers.UNDER_MPS + PLAYS_THE_CONTROL)
    env = {"WARPGUARD_DRIVER": driver, "STANDIN_PTXAS": tool("ptxas")}
    result = run(WARPGUARD, "doctor", env=env)
    assert result.stderr == "skew 0\n" and "no trap was tested" in result.stdout
    assert run(WARPGUARD, "doctor", "--trap", env=env, status=1).stderr == "skew 0\nskew 16\n"
