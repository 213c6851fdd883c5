"""Cubins as pyelftools and nvdisasm read them, with none of WarpGuard's own code."""

import hashlib
import io
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

from support.process import run, warpguard
from support.samples import digest
from support.toolkit import once, tool, version

INSN = 16
LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;")
LOW_32, HIGH_32 = 0x38, 0x39
WHOLE_ADDRESS = (0x3A, 0x4B)


def disassemble(code, arch):
    """The text of each instruction, with branch targets as offsets from the start of `code`."""
    name = arch.replace("sm_", "SM").replace("SM90", "SM90a").replace("aa", "a")

    def write(draft):
        draft.write_bytes(code)
        listing = run(tool("nvdisasm"), "--binary", name, "--no-dataflow", draft).stdout
        lines = "".join(f"{match[2]}\n" for match in LINE.finditer(listing))
        draft.write_bytes(zlib.compress(lines.encode(), 1))

    key = hashlib.sha256(version("nvdisasm").encode() + code).hexdigest()[:24]
    return zlib.decompress(once(f"{key}/{name}", write).read_bytes()).decode().splitlines()


def elf(content):
    return ELFFile(io.BytesIO(content))


def address(section, offset):
    """Where these tests pretend that the driver has put a place, with high halves that differ."""
    return (
        (0x7F00 + section % 3) << 32 | section << 20 | offset
        if section
        else 0x7E << 40 | offset << 8
    )


def relocated_immediates(file, section):
    """What the driver would write into each relocated instruction of a code section."""
    values = {}
    for table in file.iter_sections("SHT_RELA"):
        symbols = file.get_section(table["sh_link"])
        for reloc in table.iter_relocations() if table["sh_info"] == section else ():
            symbol = symbols.get_symbol(reloc["r_info_sym"])
            if symbol["st_shndx"] == "SHN_UNDEF":
                target = address(0, reloc["r_info_sym"])
            else:
                target = address(symbol["st_shndx"], symbol["st_value"] + reloc["r_addend"])
            if reloc["r_info_type"] in (LOW_32, HIGH_32):
                shift = 32 if reloc["r_info_type"] == HIGH_32 else 0
                values[reloc["r_offset"]] = target >> shift & 0xFFFFFFFF
            elif reloc["r_info_type"] in WHOLE_ADDRESS:
                values[reloc["r_offset"]] = target
    return values


@dataclass
class Patch:
    original: Path
    patched: Path
    manifest: dict

    def rewritten(self):
        return [site for site in self.manifest["sites"] if site["rewrite"]["form"] != "none"]


def patch(original, folder, *flags):
    """Add a cubin to the test's cache, and take out what was stored."""
    warpguard("add", "--arch", "all", *flags, original, status=None)
    patched = folder / f"{digest(original)[:12]}.cubin"
    warpguard("extract", *flags, digest(original), "-o", patched)
    manifest = json.loads(warpguard("manifest", *flags, digest(original)).stdout)
    return Patch(original, patched, manifest)


def assert_no_warning(result):
    """nvdisasm exits with 0 after a warning. It has two for any cubin of ABI 7, patched or not."""
    warnings = run(tool("nvdisasm"), result.patched).stderr
    if warnings:
        assert elf(result.original.read_bytes())["e_ident"]["EI_ABIVERSION"] == 7, warnings
        assert warnings == run(tool("nvdisasm"), result.original).stderr
