"""The other suites' programs under bounds: the same bits, and the same hijacks stopped."""

import importlib.util
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.bounded import MODES, Bounded
from support.kernels import program
from support.process import run
from support.runs import WORKLOADS
from support.samples import configure

pytestmark = pytest.mark.gpu

TORCHRUN = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=1"
RECORD_GAPS = "--on-gap", "record"  # so that a gap, which fails the test, hides nothing else


def in_both_modes(folder, command, env=lambda _: {}, **options):
    """The native run's output, and a run in each mode, all at once."""

    def bounded(bounds):
        return Bounded(
            folder, bounds, "auto", *command, flags=RECORD_GAPS, env=env(bounds), **options
        )

    with ThreadPoolExecutor() as pool:
        runs = pool.map(bounded, MODES)
        native = run(*command, env=env("native")).stdout
        runs = dict(zip(MODES, runs, strict=True))
    complaints = [f"{bounds}: {text}" for bounds in MODES for text in runs[bounds].complaints()]
    complaints += [
        f"{b}: {r.result.stderr[-1000:]}" for b, r in runs.items() if r.result.returncode
    ]
    if complaints:
        pytest.fail("\n".join(complaints), pytrace=False)
    for each in runs.values():
        each.assert_quiet()
    return native, runs


@pytest.mark.parametrize(
    ("name", "build"),
    [
        *[("features", build) for build in ("whole", "rdc", "debug")],
        *[(name, build) for name in ("limits", "crowded") for build in ("whole", "rdc")],
        ("nested", "rdc"),
        ("libraries", "whole"),
    ],
)
def test_program(name, build, tmp_path, monkeypatch, record_property):
    if name in ("limits", "nested"):
        # No parameter can be added to 32,764 bytes of them, nor to a launch from the device.
        _, config = configure(tmp_path, "accept_gap_reason = no-parameter\n")
        monkeypatch.setenv("WARPGUARD_CONFIG", str(config))
    native, runs = in_both_modes(tmp_path, [program(name, build)])
    for each in runs.values():
        assert each.result.stdout.splitlines() == native.splitlines()
    record_property("row", f"{native.count('hash=')} results identical in both modes")


@pytest.mark.parametrize("build", ["whole", "rdc"])
@pytest.mark.parametrize(
    ("source", "case"),
    [("returns", "overflow"), ("recursion", "deep_frame"), ("forward", "pointer")],
)
def test_a_hijack_is_still_stopped(source, case, build, tmp_path):
    """By the check on its store or, if that stays inside the stack, by the one on its jump."""
    path = program(f"hijack_{source}", build)
    for bounds in MODES:
        stopped = Bounded(tmp_path, bounds, "auto", path, case, "attack", status=1)
        assert "marker=0 " in stopped.result.stdout
        assert [event["action"] for event in stopped.violations] == ["trapped"]
    Bounded(tmp_path, "writes", "strict", path, case, "benign").assert_quiet()


@pytest.mark.parametrize(
    "name",
    [
        *("torch_compile", "jax_mlp", "nccl_job", "torch_convnet", "torch_transformer"),
        *("torch_linalg", "torch_fft_sparse", "triton_kernel", "cupy_raw"),
    ],
)
def test_framework(name, tmp_path, cache, monkeypatch, record_property):
    package = name.partition("_")[0].replace("nccl", "torch")
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")
    # They load many of the same modules, so tests/gpu/run gives them one cache.
    monkeypatch.setenv("WARPGUARD_CACHE", os.environ.get("WARPGUARD_TEST_CACHE", str(cache)))
    command = sys.executable, *(TORCHRUN if name == "nccl_job" else ()), WORKLOADS / f"{name}.py"

    def environment(home):
        caches = "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR"
        env = {variable: tmp_path / home / variable for variable in caches}
        return env | {"OMP_NUM_THREADS": 1, "PYTORCH_CUDA_ALLOC_CONF": "backend:native"}

    native, runs = in_both_modes(tmp_path, command, environment, timeout=300)
    for bounds, each in runs.items():
        assert json.loads(each.result.stdout.splitlines()[-1]) == json.loads(
            native.splitlines()[-1]
        )
        launches = f"{each.count('patched_launches')} of {each.count('launches')} launches checked"
        record_property(bounds, f"{bounds}: {len(each.events('load'))} modules, {launches}")
