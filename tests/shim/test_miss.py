"""Auto mode and the learning loop, with the real command and patcher."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof, byref, c_void_p
from pathlib import Path

import pytest

from shim import cuda_api as api
from shim.bench import digest, fatbin, job_digest, original, private_param, ptx
from shim.scenario import sanitizer_environment, scenario_command
from support.paths import ROOT, SHIM
from support.process import run, warpguard
from support.toolkit import nvcc

CALLS = ROOT / "tests" / "shim" / "calls.cu"


def with_calls(kind="cubin", *options):
    return nvcc(f"calls.{kind}", f"-{kind}", "-arch=sm_90", *options, CALLS)


def launch(cuda, path, expected=0):
    cuda.start()
    result, module = cuda.try_load(path)
    assert result == expected, result
    if result == 0:
        assert cuda.launch(cuda.get("cuModuleGetFunction", module, b"scale")) == 0


def extracted(key, folder):
    warpguard("extract", key, "-o", folder / "extracted.cubin")
    return digest(folder / "extracted.cubin")


@pytest.mark.parametrize("kind", ["cubin", "fatbin", "ptx"])
def test_auto_mode_fills_an_empty_cache_and_strict_mode_then_passes(bench, tmp_path, kind):
    for mode in ("auto", "strict"):
        result = bench.play(launch, with_calls(kind), mode=mode)
        (event,) = bench.events("load")
        assert (result.stdout, result.stderr, event["outcome"]) == ("", "", "protected")
        assert bench.loaded() == [extracted(event["digest"], tmp_path)]
        assert private_param(bench.launches()[0]).key


def test_ptx_is_compiled_once_for_each_set_of_options(bench):
    def scenario(cuda, path):
        cuda.start()
        text = api.memory(Path(path).read_bytes())
        for registers in (32, 40, 32, 40):
            cuda.get("cuModuleLoadDataEx", text, 1, api.numbers(0), api.pointers(registers))

    bench.play(scenario, ptx(), mode="auto")
    assert [call["max_registers"] for call in bench.traced("max_registers")] == [32, 40]
    assert [load["kind"] for load in bench.traced("sha256")] == ["cubin"] * 4


def test_ptx_that_does_not_compile_gets_the_drivers_error_code_and_a_log(bench):
    def scenario(cuda):
        cuda.start()
        text, log = api.memory(b".version 7.0\n.target sm_80\nnonsense"), api.memory(bytes(400))
        options = (2, api.numbers(5, 6), api.pointers(addressof(log), 400))
        assert cuda.cuModuleLoadDataEx(byref(c_void_p()), text, *options) == api.INVALID_PTX
        assert b"PTX" in log.value

    bench.play(scenario, mode="auto")
    assert bench.reasons() == ["bad-ptx"] and bench.loaded() == []


def test_eight_ranks_that_miss_at_once_all_succeed(bench):
    def scenario(cuda, path, folder):
        import time

        cuda.start()
        Path(folder, f"ready-{os.getpid()}").touch()
        while len(list(Path(folder).glob("ready-*"))) < 8:
            time.sleep(0.001)
        assert cuda.launch(cuda.function(path)) == 0

    command = scenario_command(scenario, (with_calls(), bench.folder), SHIM)
    env = bench.environment | sanitizer_environment() | {"WARPGUARD_MODE": "auto"}
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: run(*command, env=env), range(8)))
    assert [result.stderr for result in results] == [""] * 8
    assert len(bench.loaded()) == 8 and set(bench.loaded()) != {digest(with_calls())}
    assert len(set(bench.loaded())) == 1


def test_the_helper_works_whatever_the_program_did_to_its_process(bench):
    def scenario(cuda, path):
        import signal

        cuda.start()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.chdir("/")
        os.closerange(0, 2)
        assert cuda.launch(cuda.function(path)) == 0

    bench.configure("mode = auto\nprofile = backward\n")
    bench.environment["WARPGUARD_CONFIG"] = "warpguard.conf"
    bench.play(scenario, with_calls(), cwd=bench.folder)
    assert bench.events("load")[0]["outcome"] == "protected"


@pytest.mark.parametrize(
    "script, reason, words",
    [
        (None, "helper-failed", "cannot run"),
        (
            "echo first >&2; echo 'the disk is full' >&2; exit 3",
            "helper-failed",
            "(the disk is full)",
        ),
        ("kill -9 $$", "helper-failed", "signal 9"),
        ("echo all is well", "cache-missing", "warpguard add"),
    ],
)
def test_a_helper_that_adds_nothing_means_a_refusal(bench, tmp_path, script, reason, words):
    shim = Path(shutil.copy(SHIM, tmp_path))
    if script:
        (tmp_path / "warpguard-helper").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "warpguard-helper").chmod(0o755)
    result = bench.play(launch, original(), api.NOT_PERMITTED, mode="auto", library=shim)
    assert bench.reasons() == [reason] and bench.loaded() == []
    assert words in result.stderr and result.stdout == ""


def test_a_relocatable_cubin_with_calls_is_never_loaded_unprotected(bench):
    bench.play(launch, with_calls("cubin", "-rdc=true"), api.NOT_PERMITTED, mode="auto")
    assert bench.loaded() == []


def test_a_diagnostic_run_keeps_what_it_missed_for_add(bench, cache):
    def scenario(cuda, paths):
        cuda.start()
        for path in paths:
            cuda.load(path)

    images = [str(path) for path in (with_calls(), fatbin((original(), 90)), ptx())]
    result = bench.play(scenario, images, mode="diagnostic")
    assert bench.loaded() == [digest(Path(path)) for path in images] and not cache.exists()
    kept = [digest(bench.folder / event["file"]) for event in bench.events("miss")]
    assert kept == [digest(with_calls()), digest(original()), job_digest()]
    assert result.stderr.count(f"--from-log {bench.log}") == 3

    warpguard("add", "--from-log", bench.log, env=bench.environment)
    assert bench.play(scenario, images).stderr == ""
    assert [event["digest"] for event in bench.events("load")] == kept


def test_without_a_log_a_diagnostic_run_says_that_it_kept_nothing(bench):
    del bench.environment["WARPGUARD_LOG"]
    result = bench.play(launch, original(), mode="diagnostic")
    assert "would refuse" in result.stderr and "no copy was kept: no log is set" in result.stderr


def test_ptx_that_a_rule_admits_is_loaded_as_text_for_one_gpu_model_only(bench):
    def scenario(cuda, path):
        cuda.start()
        cuda.load(path)
        assert cuda.try_load(path, "cuLibraryLoadData")[0] == api.NOT_PERMITTED

    bench.configure("".join(f"admit_unmodified = {job_digest(sm=sm)}\n" for sm in (80, 90)))
    bench.play(scenario, ptx(), env={"STANDIN_GPUS": "90,80"})
    assert bench.loaded() == [digest(ptx())] and bench.reasons() == ["unsupported-image"]


def test_an_entry_for_ptx_must_hold_a_cubin(bench):
    bench.plant(key=job_digest(), ptx_sm=90, payload=b"", roster=[])
    bench.play(launch, ptx(), api.NOT_PERMITTED)
    assert bench.reasons() == ["cache-corrupt"] and bench.loaded() == []


def test_a_limit_on_file_size_is_a_refusal_and_kills_nothing(bench):
    def scenario(cuda, path):
        import resource
        import signal

        cuda.start()
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        assert cuda.try_load(path)[0] == api.NOT_PERMITTED

    del bench.environment["WARPGUARD_LOG"], bench.environment["STANDIN_TRACE"]
    assert "File too large" in bench.play(scenario, with_calls(), mode="auto").stderr
