"""Every release opens the samples that earlier ones left in tests/formats."""

import json
import shutil

import pytest

from support.process import warpguard
from support.samples import FORMATS, as_json, cached, load


@pytest.fixture(params=sorted(path.name for path in FORMATS.iterdir() if path.is_dir()))
def sample(request):
    return FORMATS / request.param


def open_cache(sample, cache, folder):
    """Returns the original of the module that has checks."""
    shutil.copytree(sample / "cache", cache)
    cache.chmod(0o700)
    (cache / "key").chmod(0o600)
    digest = json.loads((sample / "calls.json").read_text())["module_digest"]
    assert as_json("show", digest)["totals"]["return"]["protected"] == 3
    warpguard("extract", "--original", digest, "-o", folder / "calls.cubin")
    return folder / "calls.cubin"


def test_cache(sample, cache, tmp_path):
    module = open_cache(sample, cache, tmp_path)
    assert len(cached()) == 3
    assert "Verified 3 of 3" in warpguard("verify").stdout
    assert "1 patched" in load(tmp_path, module).stderr
    assert as_json("rotate-key")["resealed_count"] == 3


def test_manifest(sample, cache, tmp_path):
    module = open_cache(sample, cache, tmp_path)
    result = warpguard("add", "--arch", "90", "--manifest", sample / "calls.json", module)
    assert "Added 1 module" in result.stdout


def test_bundle(sample):
    warpguard("import", "--trust", sample / "signer.pub", sample / "modules.wgb")
    assert len(cached()) == 3


def test_log(sample):
    assert as_json("stats", sample / "run.jsonl")["load_count"] == 2
