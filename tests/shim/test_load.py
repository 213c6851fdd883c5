"""What reaches the driver from a load, and what is refused."""

import shlex
import struct
from ctypes import addressof, byref, c_void_p
from pathlib import Path

import pytest

from shim import cuda_api as api
from shim.bench import digest, fatbin, original, patched, ptx


def load(cuda, path, expected=0, call="cuModuleLoadData"):
    cuda.start()
    result, _ = cuda.try_load(path, call)
    assert result == expected, result


@pytest.mark.parametrize("call", api.LOADS)
def test_each_load_call_gives_the_driver_only_the_payload(bench, call):
    bench.plant()
    result = bench.play(load, original(), 0, call)
    assert bench.loaded() == [digest(patched())]
    assert (result.stdout, result.stderr) == ("", "")
    event = bench.events("load")[0]
    assert event["digest"] == digest(original())
    assert event["bytes"] == patched().stat().st_size and event["microseconds"] > 0


@pytest.mark.parametrize("call", api.LOADS)
def test_each_load_call_refuses_a_module_without_an_entry(bench, call):
    bench.plant(sm=80)
    result = bench.play(load, original(), api.NOT_PERMITTED, call)
    assert bench.loaded() == []
    (line,) = result.stderr.splitlines()
    assert digest(original()) in line and "[entry-missing]" in line and "warpguard add" in line


@pytest.mark.parametrize("call", api.LOADS)
def test_loads_are_guarded_through_proc_address(bench, call):
    def scenario(cuda, path, call):
        cuda.start()
        for version, flags in [(7000, 0), (12000, 1), (13000, 2)]:
            through = cuda.address(call, version, flags)
            assert cuda.try_load(path, call, through)[0] == api.NOT_PERMITTED

    bench.play(scenario, original(), call)
    assert bench.loaded() == [] and bench.reasons() == ["cache-missing"] * 3


@pytest.mark.parametrize("compression", ["none", "speed", "size"])
def test_a_fatbin_matches_the_entry_of_its_cubin(bench, compression):
    bench.plant()
    images = (original(80), 80), (ptx(), 80), (original(), 90)
    bench.play(load, fatbin(*images, compression=compression))
    assert bench.loaded() == [digest(patched())]


@pytest.mark.parametrize(
    "gpu, expected", [(80, 80), (86, 86), (87, 86), (89, 86), (90, 90), (75, None), (120, None)]
)
def test_the_nearest_cubin_of_the_same_major_version_is_picked(bench, gpu, expected):
    image = fatbin(*((original(sm), sm) for sm in (80, 90, 86)))
    result = api.NOT_PERMITTED if expected else api.NO_BINARY_FOR_GPU
    bench.play(load, image, result, env={"STANDIN_GPUS": gpu})
    wanted = [digest(original(expected))] if expected else []
    assert [event["digest"] for event in bench.events("refusal")] == wanted


def load_wrapper(cuda, path, version, prelinked, expected):
    cuda.start()
    image = api.memory(Path(path).read_bytes())
    other = api.memory(Path(prelinked or path).read_bytes())
    objects = api.pointers(addressof(other), 0)
    wrapper = api.pointers(version << 32 | 0x466243B1, addressof(image), addressof(objects))
    assert cuda.cuLibraryLoadData(byref(c_void_p()), wrapper, *[0] * 6) == expected


@pytest.mark.parametrize("version", [1, 2])
def test_a_wrapper_is_followed(bench, version):
    bench.plant()
    bench.play(load_wrapper, fatbin((original(), 90)), version, None, 0)
    assert bench.loaded() == [digest(patched())]


def test_an_unknown_wrapper_is_refused(bench):
    bench.plant()
    bench.play(load_wrapper, fatbin((original(), 90)), 3, None, api.INVALID_IMAGE)
    assert bench.reasons() == ["bad-image"] and bench.loaded() == []


def test_code_that_the_driver_would_link_is_refused(bench):
    linked, unlinked = fatbin((original(80), 80)), fatbin((ptx(), 80))
    bench.play(load_wrapper, linked, 2, unlinked, api.NOT_PERMITTED)
    assert bench.reasons() == ["unsupported-image"] and bench.loaded() == []


def test_pointers_in_a_file_are_not_followed(bench, tmp_path):
    (tmp_path / "wrapper").write_bytes(struct.pack("<IIQQ", 0x466243B1, 1, 0x1000, 0))
    bench.play(load, tmp_path / "wrapper", api.INVALID_IMAGE, "cuModuleLoad")
    assert bench.reasons() == ["bad-image"]


def test_an_entry_of_an_unknown_kind_is_refused(bench, tmp_path):
    image = bytearray(fatbin((original(), 90)).read_bytes())
    image[16] = 0x10
    (tmp_path / "odd.fatbin").write_bytes(image)
    bench.plant()
    bench.play(load, tmp_path / "odd.fatbin", api.NOT_PERMITTED)
    assert bench.reasons() == ["unsupported-image"] and bench.loaded() == []


@pytest.mark.parametrize("keep", [0, 3, 40, 100, -1])
@pytest.mark.parametrize("kind", ["cubin", "fatbin"])
def test_a_truncated_file_is_refused(bench, tmp_path, kind, keep):
    whole = original() if kind == "cubin" else fatbin((original(), 90))
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:keep])
    bench.plant()
    bench.play(load, tmp_path / "cut", api.INVALID_IMAGE, "cuModuleLoad")
    assert bench.reasons() == ["bad-image"] and bench.loaded() == []


def test_an_oversized_entry_is_refused_before_it_is_unpacked(bench, tmp_path):
    image = bytearray(fatbin((original(), 90), compression="size").read_bytes())
    struct.pack_into("<Q", image, 16 + 0x38, 1 << 40)
    (tmp_path / "bomb.fatbin").write_bytes(image)
    bench.play(load, tmp_path / "bomb.fatbin", api.NOT_PERMITTED)
    assert bench.reasons() == ["limit-exceeded"]


def test_an_empty_payload_loads_the_bytes_that_were_hashed(bench):
    bench.plant(payload=b"", roster=[])
    bench.play(load, fatbin((original(), 90), (ptx(), 80), compression="size"))
    assert bench.loaded() == [digest(original())]
    assert bench.events("load")[0]["outcome"] == "no-surface"


def test_a_rule_admits_a_module_unmodified_and_it_is_accounted(bench):
    bench.configure(f"admit_unmodified = {digest(original())}\n")
    bench.play(load, fatbin((original(), 90), (ptx(), 80)))
    assert bench.loaded() == [digest(original())]
    assert bench.events("load")[0]["outcome"] == "profile-excluded"


def corrupt_payload(cache):
    (file,) = cache.glob("parts/*")
    content, payload = file.read_bytes(), patched().read_bytes()[:64]
    assert payload in content
    file.write_bytes(content.replace(payload, payload[:-1] + b"\xff"))


FAULTS = {
    "part-tampered": corrupt_payload,
    "key-missing": lambda cache: next(cache.glob("*key*")).unlink(),
    "key-exposed": lambda cache: next(cache.glob("*key*")).chmod(0o644),
    "cache-corrupt": lambda cache: next(cache.glob("*.db")).write_bytes(b"x" * 8192),
}


@pytest.mark.parametrize("mode", ["strict", "auto", "diagnostic"])
@pytest.mark.parametrize("reason", FAULTS)
def test_an_entry_that_does_not_authenticate_is_never_loaded(bench, cache, reason, mode):
    bench.plant()
    FAULTS[reason](cache)
    if mode == "diagnostic":
        bench.play(load, original(), mode=mode)
        assert bench.reasons("finding") == [reason] and bench.loaded() == [digest(original())]
    else:
        bench.play(load, original(), api.NOT_PERMITTED, mode=mode)
        assert bench.reasons() == [reason] and bench.loaded() == []


@pytest.mark.parametrize(
    "reason, entry, config",
    [
        ("gap", {"gaps": 1}, ""),
        ("inexact-return", {"inexact": 1}, "require_exact_returns = true"),
    ],
)
def test_policy_refuses_and_diagnostic_mode_loads_the_payload(bench, reason, entry, config):
    bench.plant(**entry)
    bench.configure(config)
    for mode in ("strict", "auto"):
        result = bench.play(load, original(), api.NOT_PERMITTED, mode=mode)
        assert bench.reasons() == [reason] and bench.loaded() == []
        assert f"warpguard explain {digest(original())[:12]}" in result.stderr
    bench.play(load, original(), mode="diagnostic")
    assert bench.reasons("finding") == [reason] and bench.loaded() == [digest(patched())]


def test_a_revoked_entry_is_refused(bench):
    bench.plant()
    bench.configure("min_patcher_version = 1000")
    bench.play(load, original(), api.NOT_PERMITTED)
    assert bench.reasons() == ["entry-stale"] and bench.loaded() == []


@pytest.mark.parametrize("layout", [(2, 9, 12), (2, 24, 16), (2, 9, 32720), (5000, 9, 16)])
def test_a_roster_with_an_impossible_layout_is_refused(bench, layout):
    bench.plant(roster=[("scale", *layout)])
    bench.play(load, original(), api.NOT_PERMITTED)
    assert bench.reasons() == ["bad-manifest"] and bench.loaded() == []


def test_a_broken_config_refuses_even_if_it_asks_for_diagnostic_mode(bench):
    bench.plant()
    bench.configure("mode = diagnostic\nmoed = 1\n")
    result = bench.play(load, original(), api.NOT_PERMITTED, mode="diagnostic")
    assert "[bad-config]" in result.stderr and "warpguard.conf:2" in result.stderr
    assert bench.loaded() == []


def test_the_suggested_command_survives_a_shell(bench, cache, tmp_path):
    path = tmp_path / "it's a $module.cubin"
    path.write_bytes(original().read_bytes())
    env = {"WARPGUARD_PROFILE": "forward"}
    result = bench.play(load, path, api.NOT_PERMITTED, "cuModuleLoad", env=env)
    options = ["--cache", str(cache), "--profile", "forward", "--arch", "sm_90"]
    command = shlex.split(result.stderr.split("; run: ")[1])
    assert command == ["warpguard", "add", *options, str(path)]


def test_more_gpu_models_than_the_limit_are_refused(bench):
    gpus = {"STANDIN_GPUS": "75,80,86,87,89,90,100,103,120"}
    bench.play(load, original(), api.NOT_PERMITTED, "cuLibraryLoadData", env=gpus)
    assert bench.reasons() == ["limit-exceeded"]


def test_a_log_that_cannot_be_written_is_reported_once_and_stops_nothing(bench, tmp_path):
    bench.plant()
    result = bench.play(load, original(), env={"WARPGUARD_LOG": tmp_path / "missing" / "log"})
    assert result.stderr.count("cannot open the log") == 1
    assert bench.loaded() == [digest(patched())]
