"""Every release opens the samples that earlier ones left in tests/formats."""

import pytest

from support.process import warpguard
from support.samples import FORMATS, as_json, cached, digest, load
from support.stored import copy_sample


@pytest.fixture(params=sorted(path.name for path in FORMATS.iterdir() if path.is_dir()))
def sample(request):
    return FORMATS / request.param


def test_cache(sample, cache, tmp_path):
    module = copy_sample(sample.name, cache, tmp_path)
    assert as_json("show", digest(module))["totals"]["return"]["protected"] == 3
    assert len(cached()) == 3
    assert "Verified 3 of 3" in warpguard("verify").stdout
    assert "1 patched" in load(tmp_path, module).stderr
    assert as_json("rotate-key")["resealed_count"] == 3


def test_manifest(sample, cache, tmp_path):
    module = copy_sample(sample.name, cache, tmp_path)
    result = warpguard("add", "--arch", "90", "--manifest", sample / "calls.json", module)
    assert "Added 1 module" in result.stdout


def test_bundle(sample):
    warpguard("import", "--trust", sample / "signer.pub", sample / "modules.wgb")
    assert len(cached()) == 3


def test_log(sample):
    assert as_json("stats", sample / "run.jsonl")["load_count"] == 2
