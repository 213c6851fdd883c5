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
from support.places import places
from support.process import run
from support.samples import is_sanitized
from support.sass import INSN, address, elf, patch
from support.toolkit import library, tool

STRUCTS = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
FRAME = re.compile(
    r"initial_location: +(?P<start>\w+)\s+address_range: +(?P<size>\w+)\s+function: +(?P<name>\S+)"
    r"\s+instructions.*\n(?P<rules>( +DW_CFA.*\n)*)"
)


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
                assert new(index << 32 | own) == expected, (name, index, offset)
                found += expected is not None
                if "CALL" in section.old[offset // INSN].text:
                    # A backtrace looks up a return address, or the place before it.
                    for place in (index << 32 | offset, index << 32 | offset + INSN):
                        assert new(place) == old(place), (name, index, offset)
        assert found > 20


def assert_loops_are_aligned(sections):
    for section in sections.values():
        for offset in section.own:
            target = section.old[offset // INSN].target()
            if target in section.starts and target < offset and target % 128 == 0:
                assert section.starts[target] % 128 == 0


def exercise_checks(result, sections):
    """The evaluator knows the original's places, so each branch into a copy is read as one."""
    origins = {
        (index, start): offset
        for index, section in sections.items()
        for offset, start in section.starts.items()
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
            lines[offset // INSN] = code.lines[own[offset] // INSN]
            data[offset : offset + INSN] = code.data[own[offset] : own[offset] + INSN]
        _, _, values = dataclasses.astuple(code)
        values = {at: addresses.get(value, value) for at, value in values.items()}
        for site in sites:
            Check(result.manifest["arch"], type(code)(bytes(data), lines, values), site).exercise()


@pytest.mark.parametrize(
    ("build", "arch", "bounds", "instructions"),
    [
        ("whole", "sm_90", "all", r"WARPSYNC.COLLECTIVE LEPC.*@ BRX BSSY CALL.REL\S+.R\d RET.REL"),
        ("whole", "sm_80", "all", r"LEPC.R\d+$ BRX CALL.REL"),
        ("whole", "sm_120", "all", "LEPC"),
        ("whole", "sm_75", "writes", "BSSY"),
        ("rdc", "sm_90", "all", "CALL.ABS RET.ABS"),
        ("rdc", "sm_80", "writes", "CALL.ABS"),
        ("debug", "sm_100", "writes", "CALL.ABS"),
    ],
)
def test_copies(build, arch, bounds, instructions, tmp_path):
    result = patch(places(build, arch), tmp_path, "--bounds", bounds)
    assert not [function for function in result.manifest["functions"] if "gaps" in function]
    if is_sanitized():
        return
    sections = compare(result, "--print-line-info-inline")
    moved = [s.old[offset // INSN] for s in sections.values() for offset in s.own]
    for pattern in instructions.split():
        assert any(re.search(pattern, line.text) for line in moved), pattern
    assert any(("line" if build == "debug" else "inlined at") in line.source for line in moved)
    shifted = [
        own for s in sections.values() for at, own in s.own.items() if at < own < len(s.old) * INSN
    ]
    assert shifted or bounds == "writes"
    assert not shifted or build != "debug", "-G's variables are described by their old slots"

    assert_loops_are_aligned(sections)
    tables = {".debug_line": line_rows, ".nv_debug_line_sass": line_rows}
    assert_tables_follow(result, sections, tables | {".debug_frame": frame_rows})
    exercise_checks(result, sections)


def test_ptx_lines(tmp_path):
    sections = compare(patch(places(), tmp_path, "--bounds", "all"), "--print-line-info-ptx")
    assert all(".nv_debug_ptx_txt" in section.old[0].source for section in sections.values())


@pytest.mark.parametrize("arch", ["sm_90", "sm_120"])
def test_library_code(arch, tmp_path):
    run(tool("cuobjdump"), "--extract-elf", f"{arch}.cubin", library("cublas"), cwd=tmp_path)
    cubins = sorted(tmp_path.glob("*.cubin"), key=lambda path: (path.stat().st_size, path.name))
    path = next(path for path in cubins if path.stat().st_size > 150_000)
    result = patch(path, tmp_path, "--bounds", "writes")
    assert not [function for function in result.manifest["functions"] if "gaps" in function]
    if not is_sanitized():
        sections = compare(result)
        lines = [line for section in sections.values() for line in section.old]
        assert any(line.reuses for line in lines)
        assert arch == "sm_90" or any("BRA.U" in line.text for line in lines)
        assert_loops_are_aligned(sections)
        assert_tables_follow(result, sections, {".debug_frame": frame_rows})
