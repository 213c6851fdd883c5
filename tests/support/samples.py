"""Small real modules, and the steps that tests of the command and of the cache share."""

import contextlib
import hashlib
import json
import sqlite3
from collections import namedtuple

import pytest

from support.paths import BUILD, ROOT
from support.process import run, warpguard
from support.toolkit import nvcc

SOURCE = ROOT / "tests" / "tools" / "sample.cu"
FORMATS = ROOT / "tests" / "formats"
STANDIN = BUILD / "tests" / "driver" / "libcuda.so.1"
LOADER = BUILD / "tests" / "tools" / "load_modules"

Load = namedtuple("Load", "status stderr reasons received")


def cubin(*flags, arch="sm_90"):
    return nvcc("sample.cubin", "-cubin", f"-arch={arch}", *flags, SOURCE)


def accesses():
    return nvcc(
        "accesses.cubin", "-cubin", "-arch=sm_90", "-lineinfo", SOURCE.with_name("accesses.cu")
    )


def unchecked(stores):
    """A module with this many stores that can get no bounds check."""
    flags = "-cubin", "-arch=sm_90", "-lineinfo", f"-DSTORES={stores}"
    return nvcc("unchecked.cubin", *flags, SOURCE.with_name("unchecked.cu"))


def manifest_of(module, *flags):
    return json.loads(warpguard("manifest", "--arch", "sm_90", *flags, module).stdout)


def gencode(*archs):
    return [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in archs]


def variants(folder, count, first=0):
    """Write `count` modules that differ only in their data, and return their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    template = cubin().read_bytes()
    paths = [folder / f"module{number:05}.cubin" for number in range(first, first + count)]
    for number, path in enumerate(paths, first + 1):
        path.write_bytes(template.replace(b"STAMP-00000000", b"STAMP-%08d" % number))
    return paths


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def add(*arguments, **options):
    return warpguard("add", "--arch", "sm_90", *arguments, **options)


def as_json(command, *arguments, **options):
    return json.loads(warpguard(command, "--json", *arguments, **options).stdout)


def cached(*arguments, **options):
    """The digests of the usable entries."""
    entries = as_json("list", *arguments, **options)["entries"]
    return {entry["digest"] for entry in entries if not entry["fault"]}


def configure(folder, text):
    """Write a config file, and return the flags that name it."""
    path = folder / "test.conf"
    path.write_text(text)
    return "--config", path


def sql(cache, statement, *parameters):
    """Run a statement on the cache's database, behind WarpGuard's back."""
    with contextlib.closing(sqlite3.connect(cache / "cache.db")) as database, database:
        return database.execute(statement, parameters).fetchall()


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def load(folder, *modules, flags=(), env=None):
    """Load modules under `warpguard run`. `received` has the digests that reached the stand-in."""
    log, trace = folder / "load.jsonl", folder / "trace.jsonl"
    log.unlink(missing_ok=True)
    trace.unlink(missing_ok=True)
    env = {"WARPGUARD_DRIVER": STANDIN, "STANDIN_TRACE": trace} | (env or {})
    result = warpguard("run", "--log", log, *flags, LOADER, 1, *modules, status=None, env=env)
    return Load(
        result.returncode,
        result.stderr,
        [event["reason"] for event in read_lines(log) if "reason" in event],
        [call["sha256"] for call in read_lines(trace) if "sha256" in call],
    )


def with_own_mounts(script, *arguments, **options):
    """Run a shell script whose mounts no other process sees."""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if run(*prefix, "mount -t tmpfs tmpfs /mnt", status=None).returncode != 0:
        pytest.skip("this machine allows no private mounts")
    return run(*prefix, script, "sh", *arguments, **options)


def is_sanitized():
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    return "address" in str(next(item for item in options if item["name"] == "b_sanitize")["value"])
