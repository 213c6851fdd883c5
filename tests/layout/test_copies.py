"""Moved code as nvdisasm and pyelftools read it, and its checks as the evaluator runs them."""

import bisect
import dataclasses
import io
import re

import pytest
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.structs import DWARFStructs

from support.checks import Check, read_code
from support.copies import compare
from support.paths import ROOT
from support.process import run
from support.samples import digest, is_sanitized, load
from support.sass import INSN, address, elf, patch
from support.toolkit import library, nvcc, tool
from support.trial import places, start_trial

STRUCTS = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
FRAME = re.compile(
    r"initial_location: +(?P<start>\w+)\s+address_range: +(?P<size>\w+)\s+function: +(?P<name>\S+)"
    r"\s+instructions.*\n(?P<rules>( +DW_CFA.*\n)*)"
)
SCHEDULE = (1 << 17) - 1 << 105


def relocated(file, name):
    """A debug section, with each section's index as the high half of its addresses."""
    index = file.get_section_index(name)
    data, symbols = bytearray(file.get_section(index).data()), file.get_section_by_name(".symtab")
    for table in file.iter_sections():
        if table["sh_type"] not in ("SHT_REL", "SHT_RELA") or table["sh_info"] != index:
            continue
        for reloc in table.iter_relocations():
            symbol, at = symbols.get_symbol(reloc["r_info_sym"]), reloc["r_offset"]
            in_place = int.from_bytes(data[at : at + 8], "little")
            value = symbol["st_value"] + (reloc["r_addend"] if reloc.is_RELA() else in_place)
            if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF":
                data[at : at + 8] = (symbol["st_shndx"] << 32 | value).to_bytes(8, "little")
    return io.BytesIO(data)


def line_rows(path, name):
    """Each row's address, and its file and line; those are None where a sequence ends."""
    stream, start, rows = relocated(elf(path.read_bytes()), name), 0, []
    while start < len(stream.getvalue()):
        stream.seek(start)
        header = STRUCTS.Dwarf_lineprog_header.parse_stream(stream)
        end = start + 4 + header["unit_length"]
        program = LineProgram(header, stream, STRUCTS, start + 10 + header["header_length"], end)
        names = [entry.name for entry in header["file_entry"]] or [b""]
        for state in (entry.state for entry in program.get_entries() if entry.state):
            source = None if state.end_sequence else (names[state.file - 1], state.line)
            rows.append((state.address, source))
        start = end
    return rows


def frame_rows(path, _):
    """The same for the rules so far, from cuobjdump: pyelftools misreads 64-bit entries."""
    symbols = elf(path.read_bytes()).get_section_by_name(".symtab").iter_symbols()
    sections, rows = {symbol.name: symbol["st_shndx"] for symbol in symbols}, []
    for entry in FRAME.finditer(run(tool("cuobjdump"), "--dump-elf", path).stdout):
        if entry["name"] not in sections:  # the linker dropped the function
            continue
        start, size = (
            sections[entry["name"]] << 32 | int(entry["start"], 16),
            int(entry["size"], 16),
        )
        distance, rules = 0, ()
        rows.append((start, rules))
        for rule in entry["rules"].splitlines():
            if "advance_loc4" in rule:
                distance = (distance + 4 * int(rule.split()[-1])) % 2**32
            elif distance < size:
                rules += (rule,)
                rows.append((start + distance, rules))
        rows.append((start + size, None))
    return rows


def covering(rows):
    """A function from an address to what the row that covers it says."""
    spans = sorted(
        (start, end, value)
        for (start, value), (end, _) in zip(rows, rows[1:], strict=False)
        if value is not None and start < end
    )
    assert all(left[1] <= right[0] for left, right in zip(spans, spans[1:], strict=False))

    def look_up(place):
        start, end, value = spans[bisect.bisect(spans, place, key=lambda span: span[0]) - 1]
        return value if start <= place < end else None

    return look_up


def assert_tables_follow(result, sections, tables):
    for name, read in tables.items():
        old, new = (covering(read(path, name)) for path in (result.original, result.patched))
        found = 0
        for index, section in sections.items():
            for offset, own in section.own.items():
                expected = old(index << 32 | offset)
                assert new(index << 32 | offset) == expected
                assert new(index << 32 | own) == expected, (name, index, offset)
                found += expected is not None
        assert found > 20


def assert_schedule_is_kept(result, sections):
    files = [elf(path.read_bytes()) for path in (result.original, result.patched)]
    for index, section in sections.items():
        old, new = (file.get_section(index).data() for file in files)
        for offset, own in section.own.items():
            bits = [int.from_bytes(code[:INSN], "little") for code in (old[offset:], new[own:])]
            if section.old[offset // INSN].text == section.new[own // INSN].text:
                assert bits[0] & SCHEDULE == bits[1] & SCHEDULE
            target = section.old[offset // INSN].target()
            if target is not None and target < offset and target % 128 == 0:
                assert offset in section.sites or section.new[own // INSN].target() % 128 == 0


def exercise_checks(result, sections):
    """The evaluator knows the original's places, so each branch into a copy is read as one."""
    origins = {
        (index, start): offset
        for index, section in sections.items()
        for offset, starts in section.starts.items()
        for start in starts
    }
    addresses = {address(*new): address(new[0], old) for new, old in origins.items()}

    def translate(index, line):
        match = re.fullmatch(r"(.*(?:BRA|CALL\.REL\S*) )(0x[0-9a-f]+)", line)
        place = match and origins.get((index, int(match[2], 16)))
        return line if place is None else match[1] + hex(place)

    for index, code in read_code(result).items():
        lines = [translate(index, line) for line in code.lines]
        data, own = bytearray(code.data), sections[index].own if index in sections else {}
        sites = [site for site in result.rewritten() if site["section"] == index]
        for offset in (site["offset"] for site in sites if site["offset"] in own):
            lines[offset // INSN] = lines[own[offset] // INSN]
            data[offset : offset + INSN] = data[own[offset] : own[offset] + INSN]
        _, _, values = dataclasses.astuple(code)
        values = {at: addresses.get(value, value) for at, value in values.items()}
        for site in sites:
            Check(result.manifest["arch"], type(code)(bytes(data), lines, values), site).exercise()


@pytest.mark.parametrize(
    ("build", "arch", "insertion", "stride", "instructions"),
    [
        (
            "whole",
            "sm_90",
            "read",
            1,
            r"WARPSYNC.COLLECTIVE LEPC.*@ BRX BSSY CALL.REL\S+.R\d RET.REL",
        ),
        ("whole", "sm_80", "nop", 1, r"LEPC.R\d+$ BRX CALL.REL"),
        ("whole", "sm_120", "detour", 1, "LEPC"),
        ("whole", "sm_75", "nop", 2, "BSSY"),
        ("rdc", "sm_90", "detour", 1, "CALL.ABS RET.ABS"),
        ("rdc", "sm_80", "read", 2, "RET.ABS"),
        ("debug", "sm_100", "nothing", 1, "CALL.ABS"),
    ],
)
def test_copies(build, arch, insertion, stride, instructions, tmp_path, monkeypatch):
    start_trial(monkeypatch, tmp_path, insertion, stride=stride)
    result = patch(places(build, arch), tmp_path)
    assert not [move for move in result.manifest["moves"] if "reason" in move]
    if is_sanitized():
        return
    sections = compare(result, "--print-line-info-inline")
    moved = [s.old[offset // INSN] for s in sections.values() for offset in s.own]
    for pattern in instructions.split():
        assert any(re.search(pattern, line.text) for line in moved), pattern
    wanted = "inlined at" if stride == 1 and build != "debug" else "line"
    assert any(wanted in line.source for line in moved)
    assert any(section.inserted for section in sections.values()) == (insertion != "nothing")

    assert_schedule_is_kept(result, sections)
    tables = {".debug_line": line_rows, ".nv_debug_line_sass": line_rows}
    assert_tables_follow(result, sections, tables | {".debug_frame": frame_rows})
    exercise_checks(result, sections)


def test_ptx_lines(tmp_path, monkeypatch):
    start_trial(monkeypatch, tmp_path)
    sections = compare(patch(places(), tmp_path), "--print-line-info-ptx")
    assert all(".nv_debug_ptx_txt" in section.old[0].source for section in sections.values())


@pytest.mark.parametrize(("arch", "insertion"), [("sm_90", "read"), ("sm_120", "nop")])
def test_library_code(arch, insertion, tmp_path, monkeypatch):
    start_trial(monkeypatch, tmp_path, insertion)
    run(tool("cuobjdump"), "--extract-elf", f"{arch}.cubin", library("cublas"), cwd=tmp_path)
    cubins = sorted(tmp_path.glob("*.cubin"), key=lambda path: (path.stat().st_size, path.name))
    result = patch(next(path for path in cubins if path.stat().st_size > 150_000), tmp_path)
    assert not [move for move in result.manifest["moves"] if "reason" in move]
    if not is_sanitized():
        sections = compare(result)
        lines = [line for section in sections.values() for line in section.old]
        assert any(line.reuses for line in lines)
        assert arch == "sm_90" or any("BRA.U" in line.text for line in lines)
        assert_schedule_is_kept(result, sections)
        assert_tables_follow(result, sections, {".debug_frame": frame_rows})


def test_the_driver_gets_moved_code_that_has_no_check(tmp_path, monkeypatch):
    start_trial(monkeypatch, tmp_path)
    source = ROOT / "tests" / "gpu" / "workloads" / "stray_store.cu"
    path = nvcc("stray_store.cubin", "-cubin", "-arch=sm_90", source)
    loaded = load(tmp_path, path, flags=["--mode", "auto"])
    result = patch(path, tmp_path)
    assert not result.rewritten()
    assert loaded.received == [digest(result.patched)] != [digest(path)]
