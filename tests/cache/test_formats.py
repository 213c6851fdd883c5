"""Every release opens the samples that earlier ones left in tests/formats."""

import pytest

from support.paths import WARPGUARD
from support.process import warpguard
from support.samples import (
    FORMATS,
    LOADER,
    STANDIN,
    add,
    as_json,
    cached,
    digest,
    load,
    variants,
    with_own_mounts,
)
from support.stored import copy_sample, format_of

ENTRY_COUNTS = {"1": 3, "2": 4}


@pytest.fixture(params=sorted(path.name for path in FORMATS.iterdir() if path.is_dir()))
def sample(request):
    return FORMATS / request.param


def test_cache(sample, cache, tmp_path):
    module = copy_sample(sample.name, cache, tmp_path)
    assert as_json("show", digest(module))["totals"]["return"]["protected"] == 3
    assert len(cached()) == ENTRY_COUNTS[sample.name]
    assert f"Verified {ENTRY_COUNTS[sample.name]} of" in warpguard("verify").stdout
    assert "1 patched" in load(tmp_path, module).stderr
    assert as_json("rotate-key")["resealed_count"] == ENTRY_COUNTS[sample.name]


def test_manifest(sample, cache, tmp_path):
    module = copy_sample(sample.name, cache, tmp_path)
    result = warpguard("add", "--arch", "90", "--manifest", sample / "calls.json", module)
    assert "Added 1 module" in result.stdout


def test_bundle(sample):
    warpguard("import", "--trust", sample / "signer.pub", sample / "modules.wgb")
    assert len(cached()) == ENTRY_COUNTS[sample.name]


def test_log(sample):
    assert as_json("stats", sample / "run.jsonl")["load_count"] == 2


def test_a_read_only_cache_opens_whole_and_exports(sample, cache, tmp_path):
    module = copy_sample(sample.name, cache, tmp_path)
    warpguard("keygen", "-o", tmp_path / "signer")
    script = """mount --bind -o ro "$1" "$1"; "$2" verify; "$2" prune; "$2" run "$3" 1 "$4"
        "$2" export --sign "$5/signer" -o "$5/bundle" """
    env = {"WARPGUARD_DRIVER": STANDIN}
    result = with_own_mounts(script, cache, WARPGUARD, LOADER, module, tmp_path, env=env)
    assert (
        f"Verified {ENTRY_COUNTS[sample.name]} of" in result.stdout and "1 patched" in result.stderr
    )
    other = "--cache", tmp_path / "other"
    warpguard("import", *other, "--trust", tmp_path / "signer.pub", tmp_path / "bundle")
    assert cached(*other) == cached()


def test_entries_with_bounds(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPGUARD_BOUNDS", "all")
    sample, module = FORMATS / "2" / "bounds", copy_sample("2/bounds", cache, tmp_path)
    assert "Verified 2 of 2" in warpguard("verify").stdout
    for mode in ("writes", "all"):
        monkeypatch.setenv("WARPGUARD_BOUNDS", mode)
        assert "1 patched" in load(tmp_path, module).stderr
    assert as_json("stats", sample / "run.jsonl")["load_count"] == 1

    monkeypatch.setenv("WARPGUARD_CACHE", str(tmp_path / "imported"))
    warpguard("import", "--trust", sample / "signer.pub", sample / "modules.wgb")
    assert "Verified 2 of 2" in warpguard("verify").stdout
    monkeypatch.setenv("WARPGUARD_CACHE", str(tmp_path / "added"))
    result = warpguard("add", "--arch", "90", "--manifest", sample / "calls.json", module)
    assert "Added 1 module" in result.stdout


def describe(folder):
    """All that can be learnt about each entry, but for its size."""
    entries = {}
    for key in cached():
        warpguard("extract", key, "-o", folder / "patched")
        warpguard("extract", key, "--original", "-o", folder / "original")
        entries[key] = (
            as_json("show", key) | {"bytes": None},
            warpguard("manifest", key).stdout,
            digest(folder / "patched"),
            digest(folder / "original"),
        )
    return entries


def test_only_a_change_converts_format_1_and_nothing_is_lost(cache, tmp_path):
    module = copy_sample(1, cache, tmp_path)
    before, size = describe(tmp_path), as_json("stats")["bytes"]
    received = load(tmp_path, module).received
    warpguard("prune", "--dry-run")
    assert (cache / "cache.db").read_bytes() == (FORMATS / "1/cache/cache.db").read_bytes()
    assert "converting" in warpguard("prune").stderr
    assert format_of(cache) == 2
    assert describe(tmp_path) == before
    assert load(tmp_path, module).received == received
    assert as_json("stats")["bytes"] < 0.4 * size
    assert "Verified 3 of 3" in warpguard("verify").stdout


def test_converting_under_the_wrong_key_destroys_nothing(cache, tmp_path):
    copy_sample(1, cache, tmp_path)
    before, key = describe(tmp_path), (cache / "key").read_bytes()
    (cache / "key").write_bytes(key[:-1] + bytes([key[-1] ^ 1]))
    add(*variants(tmp_path, 1))
    (cache / "key").write_bytes(key)
    assert (format_of(cache), describe(tmp_path)) == (2, before)


def test_a_bundle_of_format_1_is_stored_packed(tmp_path):
    sample = FORMATS / "1"
    warpguard("import", "--trust", sample / "signer.pub", sample / "modules.wgb")
    assert as_json("stats")["bytes"] < 0.4 * (sample / "modules.wgb").stat().st_size
    warpguard("verify")
