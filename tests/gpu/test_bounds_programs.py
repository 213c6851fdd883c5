"""The other suites' programs under bounds: the same bits, and the same hijacks stopped."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.bounded import MODES, Bounded
from support.frameworks import Framework, report_of, share_cache
from support.kernels import program
from support.process import run
from support.samples import configure

pytestmark = pytest.mark.gpu

RECORD_GAPS = "--on-gap", "record"  # so that a gap, which fails the test, hides nothing else


def in_both_modes(folder, command, natively, env=lambda _: {}, **options):
    """What `natively` gives, and a run in each mode, all at once."""

    def bounded(bounds):
        return Bounded(
            folder, bounds, "auto", *command, flags=RECORD_GAPS, env=env(bounds), **options
        )

    with ThreadPoolExecutor() as pool:
        runs = pool.map(bounded, MODES)
        native = natively()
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
    path = program(name, build)
    native, runs = in_both_modes(tmp_path, [path], lambda: run(path).stdout)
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
    framework = Framework(name, tmp_path)
    share_cache(monkeypatch, cache)

    def environment(bounds):
        return framework.fresh(tmp_path) if bounds == "all" else framework.compiled()

    native, runs = in_both_modes(
        tmp_path, framework.command, framework.native, environment, timeout=300
    )
    for bounds, each in runs.items():
        assert report_of(each.result) == native
        launches = f"{each.count('patched_launches')} of {each.count('launches')} launches checked"
        record_property(bounds, f"{bounds}: {len(each.events('load'))} modules, {launches}")
