"""The spec that `cdi` writes. tests/deploy gives it to podman."""

import json

import jsonschema
import pytest
import referencing.jsonschema

from support.paths import SHIM, TOOLCHAIN, WARPGUARD
from support.process import run, warpguard
from support.samples import LOADER, STANDIN, add, configure, cubin, variants


def edits(*arguments):
    (device,) = json.loads(warpguard("cdi", *arguments).stdout)["devices"]
    return device["containerEdits"]


def mounts(*arguments):
    found = edits(*arguments)["mounts"]
    assert all(mount["hostPath"] == mount["containerPath"] for mount in found)
    return {mount["hostPath"]: "rw" in mount["options"] for mount in found}


def test_the_spec_follows_the_schema(tmp_path):
    folder = next(TOOLCHAIN.glob("cdi/**/schema/defs.json"), None) or pytest.skip("no CDI schema")
    schema, definitions = (
        json.loads(folder.with_name(name).read_text()) for name in ("schema.json", "defs.json")
    )
    registry = referencing.Registry().with_resource(
        "defs.json", referencing.jsonschema.DRAFT7.create_resource(definitions)
    )
    validator = jsonschema.Draft7Validator(schema, registry=registry)
    add(cubin())
    assert "warpguard/shim=a.1 " in warpguard("cdi", "-o", tmp_path / "spec", "a.1").stdout
    spec = json.loads((tmp_path / "spec").read_text())
    validator.validate(spec)
    del spec["devices"][0]["containerEdits"]["mounts"][0]["hostPath"]
    assert not validator.is_valid(spec)


def test_its_variables_alone_protect_a_program(tmp_path):
    add(cubin())
    variables = edits()["env"]
    assert not [text for text in variables if text.startswith(("LD_LIBRARY", "WARPGUARD_MODE"))]
    (unknown,) = variants(tmp_path, 1)
    place = f"LD_LIBRARY_PATH={STANDIN.parent}"
    result = run("env", "-i", place, *variables, LOADER, 1, cubin(), unknown)
    assert result.stdout.count("\n") == 1 and str(unknown) in result.stdout
    assert "[entry-missing]" in result.stderr


def test_its_hook_fails_unless_the_libraries_load():
    add(cubin())
    (hook,) = edits()["hooks"]
    run(hook["path"], *hook["args"][1:])
    assert "cannot load" in run(hook["path"], *hook["args"][1:], cubin(), status=1).stderr


def test_what_is_mounted(cache, tmp_path):
    add(cubin())
    always = {str(WARPGUARD): False, str(SHIM.parent): False}
    assert mounts() == always | {str(cache): False}
    assert mounts("--mode", "auto") == always | {str(cache): True}
    assert "WARPGUARD_MODE=auto" in edits("--mode", "auto")["env"]

    (cache / "key").rename(tmp_path / "cache.key")
    (tmp_path / "warpguard-logs").mkdir()
    flags = configure(tmp_path, "key_file = cache.key\nlog = warpguard-logs/%p\nmode = auto")
    files = {"cache": True, "cache.key": False, "test.conf": False, "warpguard-logs": True}
    assert mounts(*flags) == always | {str(tmp_path / name): files[name] for name in files}
    assert f"WARPGUARD_CONFIG={flags[1]}" in edits(*flags)["env"]


def test_mistakes_write_no_spec(tmp_path):
    output = "-o", tmp_path / "spec"
    assert "[cache-missing]" in warpguard("cdi", *output, status=5).stderr
    add(cubin())
    for name in ("", "a b", "a=b", "a-", ".a"):
        warpguard("cdi", *output, name, status=2)
    for log in ("/log", "/tmp/warpguard.jsonl"):
        assert "one of its own" in warpguard("cdi", *output, "--log", log, status=4).stderr
    warpguard("cdi", *output, "--log", tmp_path / "warpguard-absent" / "log", status=3)
    assert not (tmp_path / "spec").exists()
