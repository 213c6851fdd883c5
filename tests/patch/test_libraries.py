"""The sites that we find against nvdisasm, on cubins from the toolkit's own libraries."""

import re

import pytest

from support.process import run
from support.samples import as_json, is_sanitized
from support.sass import assert_no_warning, elf, patch
from support.toolkit import library, tool

SAMPLES = [
    *[("cublas", arch) for arch in ("sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120")],
    *[("curand", arch) for arch in ("sm_80", "sm_89", "sm_90", "sm_120")],
]
SAMPLE_BYTES = 1_200_000  # nvdisasm needs several seconds for each megabyte

SECTION = re.compile(r"\s*\.section\s+(\.text[^,]+),")
INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+(?:@\S+ )?\s*(.*?)\s*;")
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


def instructions(listing):
    """Section, offset and text of each of a listing's instructions."""
    section = None
    for line in listing.splitlines():
        if match := SECTION.match(line):
            section = match[1]
        elif match := INSTRUCTION.match(line):
            yield section, int(match[1], 16), match[2]


def compare_sites(result, listing):
    file = elf(result.original.read_bytes())
    ours = {
        (file.get_section(site["section"]).name, site["offset"], site["class"])
        for site in result.manifest["sites"]
        if site["class"] in CLASSES
    }
    theirs = {
        (section, offset, name)
        for section, offset, text in instructions(listing)
        for name, pattern in CLASSES.items()
        if pattern.match(text)
    }
    assert ours == theirs
    assert ours


@pytest.mark.parametrize(("name", "arch"), SAMPLES)
def test_against_nvdisasm(name, arch, tmp_path):
    if is_sanitized() and (name, arch) != ("curand", "sm_90"):
        pytest.skip("one sample is enough under the sanitizers")
    (tmp_path / "cubins").mkdir()
    paths = sample(name, arch, tmp_path / "cubins")
    assert paths
    for path in paths:
        listing = run(tool("nvdisasm"), "--print-code", path).stdout
        result = patch(path, tmp_path)
        compare_sites(result, listing)
        assert_no_warning(result)


@pytest.mark.parametrize("name", ["cublas", "curand"])
def test_every_site_is_protected_or_fixed(name):
    archs = [word for arch in (75, 80, 86, 89, 90) for word in ("--arch", f"sm_{arch}")]
    report = as_json("inspect", "--no-libraries", *archs, library(name))
    assert report["gap_count"] == 0
    assert report["totals"]["return"]["protected"] > 1000
