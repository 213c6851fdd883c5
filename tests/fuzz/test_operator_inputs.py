"""The parsers of what an operator hands to the command."""

import zipfile

from support.fuzz import fuzz
from support.paths import ROOT
from support.process import run, warpguard
from support.samples import FORMATS, SOURCE, cubin, gencode
from support.toolkit import nvcc


def test_config(tmp_path):
    rules = f"[warpguard]\r\naccept_gap = '{'ab' * 32}:7:0x10' # why\nlog=~/%p\n".encode()
    fuzz("config", [*(ROOT / "examples").glob("*.conf"), rules, b"mode: strict"], tmp_path)


def test_scan(tmp_path):
    host = nvcc("sample.o", "-c", *gencode(90), "-DNO_SURFACE", SOURCE)
    fatbin = nvcc("sample.fatbin", "-fatbin", *gencode(90), "-DNO_SURFACE", SOURCE)
    run("ar", "rcs", tmp_path / "lib.a", host, fatbin)
    fuzz("scan", [cubin(), host, fatbin, tmp_path / "lib.a"], tmp_path)


def test_bundle(tmp_path):
    fuzz("bundle", FORMATS.glob("*/*.wgb"), tmp_path, runs=3000)


def test_log(tmp_path):
    hostile = b'{"version":1,"event":"violation","kernel":"<script>\\u001b"}'
    fuzz("log", [*FORMATS.glob("*/*.jsonl"), hostile], tmp_path, runs=5000)


def test_admission(tmp_path):
    site = b'{"reason":"the profile leaves it out","section":7,"offset":%d,"window":""}'
    fuzz("admission", [site % 16 + site % 32], tmp_path, runs=5000)


def test_baseline(tmp_path):
    known = tmp_path / "known"
    warpguard("inspect", "--arch", "sm_90", "--profile", "backward", "--sarif", known, cubin())
    fuzz("baseline", [known], tmp_path, runs=2000)


def test_unpack(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("a", "text" * 50)
    run("tar", "-czf", "a.tgz", "a.whl", cwd=tmp_path)
    fuzz("unpack", [tmp_path / "a.whl", tmp_path / "a.tgz"], tmp_path, runs=300)
