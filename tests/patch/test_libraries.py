"""Our decoder against nvdisasm, on cubins from the toolkit's own libraries."""

import re

import pytest

from support.paths import BUILD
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
INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+(@\S+ )?\s*(.*?)\s*;.*?(// \|.*)?$")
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
    """Section, offset, guard, text and life-range chart of each of a listing's instructions."""
    section = None
    for line in listing.splitlines():
        if match := SECTION.match(line):
            section = match[1]
        elif match := INSTRUCTION.match(line):
            yield section, int(match[1], 16), match[2], match[3], match[4]


def marked_registers(listing):
    """For each instruction, the registers that nvdisasm's life-range chart says it writes."""
    written, section, digits = {}, None, []
    for line in listing.splitlines():
        chart = line.partition("// |")[2].split("|")[0]
        if match := SECTION.match(line):
            section, digits = match[1], []
        elif match := INSTRUCTION.match(line):
            columns = [i for i, mark in enumerate(chart) if mark in "^x"]
            registers = {int("".join(row[i] for row in digits)) for i in columns}
            written[section, int(match[1], 16)] = registers
        elif re.fullmatch(r"[ #]*\d+ *", chart) and "#" not in "".join(digits):
            digits.append(chart)  # the heading spells each register's number downwards
    return written


def mask(text):
    return sum({1 << int(number) for number in re.findall(r"(?<![A-Z_])P([0-6])\b", text)})


def compare_sites(result, listing):
    file = elf(result.original.read_bytes())
    ours = {
        (file.get_section(site["section"]).name, site["offset"], site["class"])
        for site in result.manifest["sites"]
        if site["class"] in CLASSES
    }
    theirs = {
        (section, offset, name)
        for section, offset, _, text, _ in instructions(listing)
        for name, pattern in CLASSES.items()
        if pattern.match(text)
    }
    assert ours == theirs
    assert ours


def compare_effects(path, listing):
    """Our answers may be wider than the truth, except for the predicates that we call dead."""
    lines = map(
        str.split, run(BUILD / "tests" / "patch" / "describe_code", path).stdout.splitlines()
    )
    ours = {(name, int(offset)): list(map(int, rest)) for name, offset, *rest in lines}
    written = marked_registers(listing)
    assert any(written.values())
    for section, offset, guard, text, _ in instructions(listing):
        first, count, read, killed = ours[section, offset]
        if not text.startswith("CALL"):  # the chart shows what the callee writes
            assert written[section, offset] <= set(range(first, first + count)), text
        # Results come first among the operands: at most one register, and then predicates.
        results, inputs = re.fullmatch(
            r"\S+((?: U?R\w+,)?(?: U?P\w,)*(?: R\w+,)?)(.*)", text
        ).groups()
        if text.startswith("PLOP3"):
            results, inputs = re.fullmatch(r"\S+( \w+, \w+,)(.*)", text).groups()
        if text.startswith(("BRA", "EXIT", "BREAK", "WARPSYNC")):
            results, inputs = "", text
        assert mask(f"{guard} {inputs}") & ~read == 0, text
        assert text.startswith("R2P") or killed & ~(0 if guard else mask(results)) == 0, text


@pytest.mark.parametrize(("name", "arch"), SAMPLES)
def test_against_nvdisasm(name, arch, tmp_path):
    if is_sanitized() and arch != "sm_90":
        pytest.skip("one architecture is enough under the sanitizers")
    (tmp_path / "cubins").mkdir()
    paths = sample(name, arch, tmp_path / "cubins")
    assert paths
    for path in paths:
        options = "--print-code", "--print-life-ranges", "--life-range-mode", "narrow"
        listing = run(tool("nvdisasm"), *options, path).stdout
        result = patch(path, tmp_path)
        compare_sites(result, listing)
        compare_effects(path, listing)
        assert_no_warning(result)


@pytest.mark.parametrize("name", ["cublas", "curand"])
def test_every_site_is_protected_or_fixed(name):
    archs = [word for arch in (75, 80, 86, 89, 90) for word in ("--arch", f"sm_{arch}")]
    report = as_json("inspect", "--no-libraries", *archs, library(name))
    assert report["gap_count"] == 0
    assert report["totals"]["return"]["protected"] > 1000
