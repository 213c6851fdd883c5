"""Short seeded runs of the fuzzers for cubins, SASS, manifests and the verifier."""

import json
import struct

import pytest

from support import shapes
from support.checks import read_code
from support.fuzz import FUZZ_BUILD, build, fuzz
from support.kernels import cubin
from support.places import places
from support.process import run
from support.samples import accesses, is_sanitized, manifest_of, unchecked
from support.sass import INSN, patch


def tiny_seeds(folder):
    return [shapes.write(shape, 3, folder) for shape in shapes.LINEAR]


def seeds(folder):
    small = [
        cubin("busy_switch", build, arch)
        for build in ("whole", "rdc")
        for arch in ("sm_80", "sm_120")
    ]
    large = [cubin("hijack_recursion", "lineinfo"), cubin("hijack_forward", "rdc")]
    return tiny_seeds(folder) + small + large + [places("whole", "sm_80"), places("rdc")]


@pytest.mark.skipif(is_sanitized(), reason="the fuzzers have a sanitized build of their own")
def test_the_patch_of_every_seed_is_accepted(tmp_path):
    """Otherwise the fuzzer would pass on a verifier that rejects everything."""
    target, demand = "tests/fuzz/fuzz_patch", {"WARPGUARD_TEST_WELL_FORMED": 1}
    build(target)
    paths = seeds(tmp_path)
    assert run(FUZZ_BUILD / target, *paths, env=demand).stderr.count("Executed") == len(paths)

    (tmp_path / "cut").write_bytes(paths[0].read_bytes()[:-1])
    refused = run(FUZZ_BUILD / target, "cut", env=demand, status=None, cwd=tmp_path)
    assert refused.returncode and "a well-formed cubin failed" in refused.stderr


def test_patch_then_verify(tmp_path):
    fuzz("patch", seeds(tmp_path), tmp_path, runs=3000)


def test_patch_then_verify_on_tiny_cubins(tmp_path):
    """Compiled cubins are slow to run, and would take nearly all of the time from these."""
    fuzz("patch", tiny_seeds(tmp_path), tmp_path, runs=3000)


@pytest.mark.parametrize(("bounds", "runs"), [("off", 2000), ("all", 400)])
def test_verifier_and_manifests(bounds, runs, tmp_path):
    inputs = []
    for path in seeds(tmp_path):
        result = patch(path, tmp_path, "--bounds", bounds)
        original, patched = path.read_bytes(), result.patched.read_bytes()
        sizes = struct.pack("<II", len(original), len(patched))
        inputs.append(sizes + original + patched + json.dumps(result.manifest).encode())
    fuzz("verify", inputs, tmp_path, runs=runs)


def test_instructions(tmp_path):
    code = read_code(patch(cubin("hijack_recursion"), tmp_path)).popitem()[1]
    examples = {line.split()[0]: number for number, line in enumerate(code.lines)}
    inputs = [
        struct.pack("<BHH", sm, number, 9) + code.data[number * INSN :][:INSN]
        for number in examples.values()
        for sm in (75, 90, 120)
    ]
    fuzz("sass", inputs, tmp_path, runs=300_000)


def test_manifests(tmp_path):
    manifests = [patch(path, tmp_path).manifest for path in seeds(tmp_path)]
    # Short texts leave each mutation a better chance to meet something new.
    texts = [
        json.dumps(manifest | {"sites": [site | {"id": 0}], "surface": surface})
        for manifest in manifests
        for site in manifest["sites"][:3]
        for surface in ("none", "backward", "forward")
    ]
    edited = "// reviewed\n" + texts[0][:-1] + ", /* all */ } # done"
    for module in accesses(), unchecked(2):
        texts.append(json.dumps(manifest_of(module, "--bounds", "all")))
    inputs = [text.encode() for text in [*texts, *map(json.dumps, manifests[:2]), edited]]
    fuzz("manifest", [*inputs, edited.encode("utf-16"), edited.encode("utf-8-sig")], tmp_path)
