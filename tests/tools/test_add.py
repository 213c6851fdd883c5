"""From a file to the cache, and from the cache to the stand-in driver."""

import json
import stat

import pytest

from support import kernels
from support.process import run, warpguard
from support.samples import (
    SOURCE,
    STANDIN,
    add,
    as_json,
    cached,
    configure,
    cubin,
    digest,
    load,
    variants,
)
from support.toolkit import nvcc, tool

NO_DRIVER = {"WARPGUARD_DRIVER": "/nonexistent/libcuda.so.1"}


def extracted(folder, module, *flags):
    warpguard("extract", *flags, digest(module), "-o", folder / "out.cubin")
    return folder / "out.cubin"


def with_compiler():
    return {"WARPGUARD_DRIVER": STANDIN, "STANDIN_PTXAS": tool("ptxas")}


def test_inspect_counts_the_sites_that_nvdisasm_lists(cache):
    listing = run(tool("nvdisasm"), "-c", cubin()).stdout
    result = as_json("inspect", "--arch", "sm_90", cubin())
    assert result["totals"]["return"]["protected"] == listing.count(" RET.") == 3
    assert result["totals"]["indirect-call"]["protected"] == listing.count(" CALL.") == 1
    assert result["forward_sets"] == {"count": 1, "median": 3, "largest": 3}
    assert result["return_precision"] == {"exact": 3, "set": 0}
    assert result["gap_count"] == 0
    assert not cache.exists()


def test_the_first_add_makes_a_private_key_and_the_second_has_nothing_to_do(cache):
    assert as_json("add", "--arch", "sm_90", cubin())["added_count"] == 1
    assert stat.S_IMODE((cache / "key").stat().st_mode) == 0o600
    again = as_json("add", "--arch", "sm_90", cubin())
    assert (again["added_count"], again["cached_count"], again["protected_count"]) == (0, 1, 4)
    assert "Verified 1 of 1" in warpguard("verify").stdout


def test_the_driver_gets_the_patched_cubin(tmp_path):
    add(cubin())
    patched = digest(extracted(tmp_path, cubin()))
    assert patched != digest(cubin())
    result = load(tmp_path, cubin())
    assert (result.status, result.received) == (0, [patched])
    assert digest(extracted(tmp_path, cubin(), "--original")) == digest(cubin())


def test_a_module_with_no_surface_gets_an_entry_and_loads_as_it_is(tmp_path):
    module = cubin("-DNO_SURFACE")
    add(module)
    assert load(tmp_path, module).received == [digest(module)]
    assert digest(extracted(tmp_path, module)) == digest(module)


def test_arch_defaults_to_the_gpus_present():
    modules = cubin(arch="sm_80"), cubin(arch="sm_90")
    assert "--arch" in warpguard("add", *modules, env=NO_DRIVER, status=2).stderr
    warpguard("add", *modules, env={"WARPGUARD_DRIVER": STANDIN, "STANDIN_GPUS": "86"})
    assert cached() == {digest(modules[0])}


def test_threads_change_nothing_in_the_result(tmp_path):
    modules = variants(tmp_path / "in", 40)
    (tmp_path / "in" / "copy").write_bytes(modules[0].read_bytes())
    serial, parallel = (as_json("inspect", "-j", jobs, "--arch", "90", *modules) for jobs in (1, 8))
    assert serial == parallel
    assert as_json("add", "--arch", "sm_90", "-j", 8, tmp_path / "in")["added_count"] == 40
    assert cached() == set(map(digest, modules))


def test_auto_mode_fills_the_cache_for_strict_mode(tmp_path):
    assert load(tmp_path, cubin()).reasons == ["cache-missing"]
    first = load(tmp_path, cubin(), flags=["--mode", "auto"])
    assert first.status == 0
    assert first.received == load(tmp_path, cubin()).received != [digest(cubin())]
    assert as_json("prune", "--orphans")["entries"] == []


def test_the_learning_loop(tmp_path):
    ptx = nvcc("sample.ptx", "-ptx", "-arch=compute_80", SOURCE)
    assert load(tmp_path, cubin(), ptx, flags=["--mode", "diagnostic"]).status == 0
    (tmp_path / "load.jsonl").rename(tmp_path / "run-123.jsonl")
    warpguard("add", "--from-log", tmp_path / "run-%p.jsonl", env=with_compiler())
    strict = load(tmp_path, cubin(), ptx)
    assert (strict.status, len(strict.received)) == (0, 2)
    assert digest(cubin()) not in strict.received
    assert "Added 0" in warpguard("add", "--from-log", tmp_path / "load.jsonl").stdout
    warpguard("verify")


def test_a_log_cannot_name_other_files(tmp_path):
    event = {"version": 1, "event": "miss", "digest": digest(cubin()), "file": str(cubin())}
    (tmp_path / "log").write_text(json.dumps(event))
    assert "log:1: " in warpguard("add", "--from-log", tmp_path / "log", status=3).stderr


@pytest.mark.parametrize("flags", [[], ["-DNO_SURFACE"]])
def test_a_fatbins_ptx_is_added_as_the_shim_will_ask_for_it(flags, tmp_path):
    fatbin = nvcc("ptx.fatbin", "-fatbin", "-arch=compute_80", *flags, SOURCE)
    no_compiler = NO_DRIVER | {"PATH": "/nonexistent", "CUDA_HOME": "/nonexistent"}
    assert "left out 1 PTX module" in add(fatbin, env=no_compiler, status=1).stderr
    assert "only PTX" in add("--no-ptx", fatbin, env=with_compiler(), status=1).stderr
    add(fatbin, env=with_compiler())
    assert load(tmp_path, fatbin).status == 0
    warpguard("verify")


def narrowed_manifest(folder):
    manifest = json.loads(warpguard("manifest", "--arch", "sm_90", cubin()).stdout)
    site = next(site for site in manifest["sites"] if site["class"] == "indirect-call")
    del site["targets"][0]
    path = folder / "reviewed.json"
    path.write_text(json.dumps(manifest))
    return path


def largest_set(module):
    return as_json("show", digest(module))["forward_sets"]["largest"]


def test_a_cached_manifest_is_the_planned_one():
    add(cubin())
    planned = warpguard("manifest", "--arch", "sm_90", cubin()).stdout
    assert warpguard("manifest", digest(cubin())[:8]).stdout == planned


def test_a_reviewed_manifest_narrows_a_site_and_a_later_add_keeps_it(tmp_path):
    add(cubin())
    assert largest_set(cubin()) == 3
    add("--manifest", narrowed_manifest(tmp_path), cubin())
    assert largest_set(cubin()) == 2
    add(cubin())
    assert largest_set(cubin()) == 2
    warpguard("verify")


def test_a_manifest_for_another_module_stops_everything(tmp_path, cache):
    result = add("--manifest", narrowed_manifest(tmp_path), *variants(tmp_path, 1), status=1)
    assert "module_digest" in result.stderr
    assert not cache.exists()


def test_two_manifests_for_one_module_are_refused(tmp_path):
    flags = "--manifest", narrowed_manifest(tmp_path)
    assert "same module" in add(*flags, *flags, cubin(), status=2).stderr


def test_a_manifest_for_another_profile_is_refused_by_field(tmp_path):
    flags = "--profile", "forward", "--manifest", narrowed_manifest(tmp_path)
    assert "profile" in add(*flags, cubin(), status=1).stderr
    assert cached() == set()


def test_a_file_with_several_modules_needs_a_choice(tmp_path):
    modules = variants(tmp_path, 2)
    assert digest(modules[1]) in warpguard("manifest", "--arch", "90", tmp_path, status=2).stderr
    chosen = warpguard("manifest", "--arch", "90", "--module", digest(modules[1])[:6], tmp_path)
    assert json.loads(chosen.stdout)["module_digest"] == digest(modules[1])


@pytest.mark.parametrize("name", ["a-empty.cubin", "z-empty.cubin"])
def test_a_module_without_sites_is_no_rival(name, tmp_path):
    (module,) = variants(tmp_path, 1)
    (tmp_path / name).write_bytes(cubin("-DNO_SURFACE").read_bytes())
    for source, expected in (tmp_path, module), (tmp_path / name, tmp_path / name):
        chosen = json.loads(warpguard("manifest", "--arch", "90", source).stdout)
        assert chosen["module_digest"] == digest(expected)


def test_a_gap_is_refused_until_a_rule_names_it(tmp_path):
    backward = "--profile", "backward"
    gate = "inspect", "--arch", "sm_90", "--fail-on-gap", cubin()
    warpguard(*gate)
    warpguard(*gate, *backward, status=1)
    assert "warpguard explain" in add(*backward, cubin()).stderr
    assert load(tmp_path, cubin(), flags=backward)[2:] == (["gap"], [])

    (site,) = as_json("explain", *backward, digest(cubin()), status=1)["modules"][0]["sites"]
    assert (site["outcome"], site["function"]) == ("profile-excluded", "dispatch(int*)")
    other_site = configure(tmp_path, site["rule"] + "0")
    assert load(tmp_path, cubin(), flags=backward + other_site).reasons == ["gap"]

    accepted = configure(tmp_path, site["rule"])
    assert load(tmp_path, cubin(), flags=backward + accepted).status == 0
    assert as_json(*gate, *backward, *accepted)["gap_count"] == 1
    warpguard("explain", *backward, *accepted, digest(cubin()))


def test_a_rule_admits_a_module_unmodified_and_it_is_accounted_so(tmp_path):
    rules = configure(tmp_path, warpguard("config", "admit", "--arch", "90", cubin()).stdout)
    assert load(tmp_path, cubin(), flags=rules).received == [digest(cubin())]
    totals = as_json("inspect", *rules, "--arch", "sm_90", "--fail-on-gap", cubin())["totals"]
    assert (totals["return"]["protected"], totals["return"]["profile-excluded"]) == (0, 3)
    assert "unmodified by a rule" in warpguard("explain", *rules, digest(cubin())[:8]).stdout
    assert "admits unmodified" in add(*rules, cubin()).stdout
    assert cached() == set()


def test_a_config_can_demand_exact_returns(tmp_path):
    module = kernels.cubin("limits", "whole", "sm_90a")
    exact = configure(tmp_path, "require_exact_returns = true")
    gate = "inspect", "--arch", "sm_90", "--fail-on-gap", module
    inexact_count = as_json(*gate)["return_precision"]["set"]
    assert len(as_json(*gate, *exact, status=1)["modules"][0]["sites"]) == inexact_count > 0
    add(module)
    assert load(tmp_path, module).status == 0
    assert load(tmp_path, module, flags=exact)[2:] == (["inexact-return"], [])
    assert "inexact return at" in warpguard("explain", *exact, digest(module), status=1).stdout
