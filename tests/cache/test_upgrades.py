"""Entries follow the files and bundles that they came from, and leave when the operator asks."""

import os
import shutil
import subprocess
import time

import pytest

from support.paths import BUILD
from support.process import run, warpguard
from support.samples import (
    LOADER,
    SOURCE,
    STANDIN,
    add,
    as_json,
    cached,
    configure,
    cubin,
    digest,
    gencode,
    load,
    variants,
)
from support.stored import AT_ADDED_TIME, assert_no_litter, copy_sample, disk_bytes, reseal, row_of
from support.toolkit import nvcc, tool

DAY = 24 * 60 * 60
AUTO = "--mode", "auto"


@pytest.fixture
def modules(tmp_path):
    return variants(tmp_path / "modules", 3)


def install(folder, *modules):
    """A version of a program, whose one library holds the modules. It replaces any before it."""
    folder.mkdir(exist_ok=True)
    (folder / "lib.a").unlink(missing_ok=True)
    run("ar", "rcS", folder / "lib.a", *modules)
    return folder


def pruned(*flags, **options):
    return {
        entry["digest"]: entry["why"] for entry in as_json("prune", *flags, **options)["entries"]
    }


def sources(module):
    return [(item["path"], item["bundle"]) for item in as_json("show", digest(module))["sources"]]


def bundle_of(folder, name, *files):
    host = "--cache", folder / f"{name}-host"
    if not (folder / "signer").exists():
        warpguard("keygen", "-o", folder / "signer")
    add(*host, *files)
    warpguard("export", *host, "--sign", folder / "signer", "-o", folder / name)
    return folder / name


def import_(*bundles):
    return warpguard("import", "--trust", bundles[0].with_name("signer.pub"), *bundles)


@pytest.mark.parametrize("clean_up", ["--orphans", "--keep", "--source"])
def test_an_upgrade_and_a_rollback_beside_a_running_reader(clean_up, modules, tmp_path):
    old, shared, new = modules
    add(install(tmp_path / "v1", old, shared))

    def switch(before, after):
        add(after)
        shutil.rmtree(before)
        if clean_up == "--source":
            warpguard("remove", "--source", f"{before}/*")
        else:
            warpguard("prune", clean_up, *[after] * (clean_up == "--keep"))

    log = tmp_path / "reader.jsonl"
    env = {"LD_LIBRARY_PATH": BUILD / "shim", "WARPGUARD_DRIVER": STANDIN, "WARPGUARD_LOG": log}
    env = os.environ | {name: str(value) for name, value in env.items()}
    with subprocess.Popen([LOADER, "1000000000", shared], env=env) as reader:
        try:
            while not log.exists():
                assert reader.poll() is None
            switch(tmp_path / "v1", install(tmp_path / "v2", shared, new))
            assert cached() == {digest(shared), digest(new)}
            switch(tmp_path / "v2", install(tmp_path / "v1", old, shared))
            assert cached() == {digest(old), digest(shared)}
            assert reader.poll() is None
        finally:
            reader.kill()
    assert '"load"' in log.read_text() and '"reason"' not in log.read_text()
    assert load(tmp_path, new).reasons == ["entry-missing"]


def test_an_upgrade_in_place_orphans_only_what_the_file_lost(modules, tmp_path):
    old, shared, new = modules
    add(install(tmp_path / "site", old, shared))
    install(tmp_path / "site", shared, new)
    assert pruned("--orphans") == {digest(old): "orphan"}
    (tmp_path / "site" / "lib.a").write_text("no longer code")
    assert pruned("--orphans") == {digest(shared): "orphan"}


def test_a_source_that_cannot_be_read_keeps_its_entries(modules):
    add(modules[0])
    key = digest(modules[0])
    os.truncate(modules[0], 1000)
    assert "keeping the entries" in warpguard("prune", "--orphans").stderr
    assert cached() == {key}


@pytest.mark.parametrize("duplicate", [shutil.copy, os.link, os.symlink])
def test_every_source_is_recorded_and_a_lost_one_forgotten(duplicate, modules, tmp_path):
    twin = tmp_path / "twin"
    duplicate(modules[0], twin)
    add("--jobs", 1, twin, modules[0], twin)
    assert sources(modules[0]) == [(str(twin), None), (str(modules[0]), None)]
    assert cached("--source", "twin") == cached("--source", "module*") == {digest(modules[0])}
    twin.unlink()
    assert as_json("prune", "--orphans")["spared_count"] == 1
    assert sources(modules[0]) == [(str(modules[0]), None)]


def test_a_replaced_entry_keeps_its_sources(modules, tmp_path, cache):
    twin = shutil.copy(modules[0], tmp_path)
    add(modules[0])
    row_of(cache, digest(modules[0]))[1].unlink()
    add(twin)
    assert sources(modules[0]) == [(str(modules[0]), None), (twin, None)]


def test_a_node_that_only_imports(modules, tmp_path):
    old, shared, new = modules
    first = bundle_of(tmp_path, "app-1.wgb", install(tmp_path / "app", old, shared))
    second = bundle_of(tmp_path, "app-2.wgb", install(tmp_path / "app", shared, new))
    shutil.rmtree(tmp_path / "app")
    import_(first, second, first)
    path = f"{tmp_path}/app/lib.a({shared.name})"
    assert sources(shared) == [(path, str(first)), (path, str(second))]
    assert f"imported from {second}" in warpguard("show", digest(new)).stdout
    assert pruned("--orphans") == {}
    assert [
        entry["digest"] for entry in as_json("remove", "-n", "--source", first.name)["entries"]
    ] == [digest(old)]
    assert pruned("--keep", second) == {digest(old): "not-kept"}
    assert sources(shared) == [(path, str(second))]


def test_a_bundle_is_one_source_under_any_name_and_a_name_is_one_source(modules, tmp_path):
    first = bundle_of(tmp_path, "first.wgb", modules[0])
    import_(first, first.with_name(shutil.copy(first, tmp_path / "copy.wgb").name))
    (before,) = as_json("show", digest(modules[0]))["sources"]
    import_(bundle_of(tmp_path, "second.wgb", *modules).replace(first))
    (after,) = as_json("show", digest(modules[0]))["sources"]
    assert before["bundle"] == after["bundle"] and before["bundle_id"] != after["bundle_id"]


def test_keep_goes_by_content_for_every_profile_and_architecture(modules, tmp_path):
    fatbin = nvcc("sample.fatbin", "-fatbin", *gencode(80, 90), SOURCE)
    warpguard("add", "--arch", "all", "--profile", "forward", fatbin)
    add(fatbin)
    held = cached()
    add(modules[0])
    assert pruned("--keep", shutil.copy(fatbin, tmp_path)) == {digest(modules[0]): "not-kept"}
    assert cached() == held and len(as_json("list")["entries"]) == 3


@pytest.mark.parametrize("flags", [[], ["-Xptxas", "-O1"]])
def test_ptx_is_held_by_its_file(flags, modules, tmp_path):
    fatbin = shutil.copy(
        nvcc("ptx.fatbin", "-fatbin", "-arch=compute_80", *flags, SOURCE), tmp_path
    )
    add(fatbin, env={"WARPGUARD_DRIVER": STANDIN, "STANDIN_PTXAS": tool("ptxas")})
    assert pruned("--orphans") == pruned("--keep", fatbin) == {}
    assert list(pruned("--dry-run", "--keep", modules[0])) == list(cached())
    shutil.copy(modules[0], fatbin)
    assert list(pruned("--orphans").values()) == ["orphan"]


def test_keep_takes_a_log_for_what_was_made_at_run_time(modules, tmp_path):
    add(modules[0])
    load(tmp_path, modules[1], flags=AUTO)
    assert (
        "1 is a module seen only at run time"
        in warpguard("prune", "-n", "--keep", modules[0]).stderr
    )
    assert pruned("--keep", modules[0], tmp_path / "load.jsonl") == {}


def test_keep_removes_nothing_when_in_doubt(modules, tmp_path):
    add(*modules)
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.cubin").write_bytes(modules[1].read_bytes()[:1000])
    (tmp_path / "cut.wgb").write_bytes(bundle_of(tmp_path, "b", modules[1]).read_bytes()[:-1])
    assert "expected --keep FILE" in warpguard("prune", "--keep", status=2).stderr
    assert "without --keep" in warpguard("prune", modules[0], status=2).stderr
    assert "no GPU code" in warpguard("prune", "--keep", tmp_path / "empty", status=1).stderr
    for name in "missing", "cut.cubin", "cut.wgb":
        result = warpguard("prune", "--keep", modules[0], tmp_path / name, status=3)
        assert "removed nothing" in result.stderr
    assert len(cached()) == 3


def test_orphans_does_not_empty_a_cache_that_may_have_been_imported(tmp_path, cache):
    module = copy_sample(1, cache, tmp_path)
    warpguard("prune")
    for key in cached():
        # The sample's entries were made at run time. This turns each source into a path.
        reseal(cache, key, "1s", 284, b"/")
    assert "whether they were imported" in warpguard("prune", "--orphans", status=2).stderr
    add(module)
    assert len(pruned("--orphans")) == 2


def age(cache, module, days):
    then = int(time.time()) - days * DAY
    reseal(cache, digest(module), "<Q", AT_ADDED_TIME, then)
    os.utime(row_of(cache, digest(module))[1], (then, then))


def test_only_entries_made_at_run_time_expire(tmp_path, cache):
    from_file, from_both, stale, fresh = modules = variants(tmp_path / "in", 4)
    add(from_file)
    load(tmp_path, from_both, stale, fresh, flags=AUTO)
    add(from_both)
    for module in modules:
        age(cache, module, 5 if module == fresh else 40)
    warpguard("verify")
    assert pruned() == {}
    assert pruned("--max-age", 30) == {digest(stale): "expired"}
    assert pruned(*configure(tmp_path, "runtime_max_size = 1")) == {digest(fresh): "expired"}


def test_a_size_cap_takes_the_least_recently_used(modules, tmp_path, cache):
    load(tmp_path, *modules, flags=AUTO)
    for days, module in zip((30, 20, 10), modules, strict=True):
        age(cache, module, days)
    file = row_of(cache, digest(modules[0]))[1]
    load(tmp_path, modules[0])
    if file.stat().st_atime < time.time() - DAY:
        pytest.skip("this file system keeps no access times")
    assert pruned("--max-size", 2 * file.stat().st_blocks * 512) == {digest(modules[1]): "expired"}


def test_auto_mode_keeps_to_the_configs_limits_but_spares_what_it_just_added(
    modules, tmp_path, cache
):
    capped = *AUTO, *configure(tmp_path, "runtime_max_size = 1")
    assert load(tmp_path, *modules[:2], flags=capped).status == 0
    age(cache, modules[0], 1)
    assert load(tmp_path, modules[2], flags=capped).status == 0
    assert cached() == set(map(digest, modules[1:]))


def test_removal_frees_disk_and_stats_tells_what_is_used(tmp_path, cache):
    add(cubin())
    small = disk_bytes(cache), (cache / "cache.db").stat().st_size
    add(*variants(tmp_path / "in", 300))
    assert as_json("stats")["disk_bytes"] == disk_bytes(cache) > 10 * small[0]
    warpguard("remove", "--source", "module*")
    assert as_json("stats")["disk_bytes"] == disk_bytes(cache) < 2 * small[0]
    assert (cache / "cache.db").stat().st_size == small[1]
    assert_no_litter(cache)
