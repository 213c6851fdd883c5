"""The sites that we find against nvdisasm, on cubins from the toolkit's own libraries."""

import re

import pytest

from support.process import run
from support.samples import as_json, is_sanitized
from support.sass import INSN, assert_no_warning, disassemble, elf, patch
from support.toolkit import library, tool

SAMPLES = [
    *[("cublas", arch) for arch in ("sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120")],
    *[("curand", arch) for arch in ("sm_80", "sm_89", "sm_90", "sm_120")],
]
SAMPLE_BYTES = 1_200_000  # nvdisasm needs several seconds for each megabyte

CLASSES = {
    "return": re.compile(r"RET"),
    "indirect-call": re.compile(r"CALL\S* (U?R\d|c\[)"),
    "indirect-branch": re.compile(r"BRX|JMX|JMP c\["),
}


def sample(name, arch, folder):
    """The library's smallest cubins that have returns, as cuobjdump extracts them."""
    run(tool("cuobjdump"), "--extract-elf", f"{arch}.cubin", library(name), cwd=folder)
    chosen, size = [], 0
    for path in sorted(folder.iterdir(), key=lambda path: (path.stat().st_size, path.name)):
        if chosen and size + path.stat().st_size > SAMPLE_BYTES:
            break
        if as_json("inspect", "--arch", "all", path)["totals"]["return"]["protected"]:
            chosen.append(path)
            size += path.stat().st_size
    return chosen


def sites_by_nvdisasm(paths, arch):
    """For each cubin, its sites. nvdisasm is slow to start, so one run reads all the code."""
    sections = [
        (path, index, section.data())
        for path in paths
        for index, section in enumerate(elf(path.read_bytes()).iter_sections())
        if section.name.startswith(".text")
    ]
    code = b"".join(data for _, _, data in sections)
    lines, sites = disassemble(code, arch), {path: set() for path in paths}
    assert len(lines) * INSN == len(code)
    texts = (re.sub(r"^@\S+ +", "", line) for line in lines)
    for path, index, data in sections:
        for offset, text in zip(range(0, len(data), INSN), texts, strict=False):
            sites[path] |= {(index, offset, name) for name in CLASSES if CLASSES[name].match(text)}
    return sites


@pytest.mark.parametrize(("name", "arch"), SAMPLES)
def test_against_nvdisasm(name, arch, tmp_path):
    if is_sanitized() and (name, arch) != ("curand", "sm_90"):
        pytest.skip("one sample is enough under the sanitizers")
    (tmp_path / "cubins").mkdir()
    paths = sample(name, arch, tmp_path / "cubins")
    assert paths
    for path, theirs in sites_by_nvdisasm(paths, arch).items():
        result = patch(path, tmp_path)
        ours = {(s["section"], s["offset"], s["class"]) for s in result.manifest["sites"]}
        assert {site for site in ours if site[2] in CLASSES} == theirs != set()
        # This takes a run of nvdisasm for each cubin, and neighbours are much alike.
        if path in paths[::-2]:
            assert_no_warning(result)


@pytest.mark.parametrize("name", ["cublas", "curand"])
def test_every_site_is_protected_or_fixed(name):
    archs = [word for arch in (75, 80, 86, 89, 90) for word in ("--arch", f"sm_{arch}")]
    report = as_json("inspect", "--no-libraries", *archs, library(name))
    assert report["gap_count"] == 0
    assert report["totals"]["return"]["protected"] > 1000
