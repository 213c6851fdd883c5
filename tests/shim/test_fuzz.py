"""The parsers that run inside the protected program."""

import struct

from shim.bench import concatenated, fatbin, original, ptx
from support.fuzz import fuzz
from support.samples import accesses, add, digest, unchecked
from support.stored import read_parts


def seeds(cache):
    images = (original(80), 80), (original(), 90), (ptx(), 80)
    yield from (fatbin(*images, compression=mode) for mode in ("speed", "size"))
    yield fatbin((original(), 90))
    yield concatenated((original(80), 80), (original(), 90), (ptx(), 80), (ptx(), 90))
    yield original()
    yield ptx()
    yield b"// warpguard-ptx-job 1 sm_90 0=32 7=3\n.version 8.0"
    yield b"// warpguard-ptx-job 2 sm_90 0=32 --opt-level=2 -g --fmad false\n.version 8.0"
    yield struct.pack("<9I2s3I2s2s", 1, 0, 0, 1, 1, 2, 9, 16, 0, b"k", 7, 0, 64, b"f", b"s")
    for module in accesses(), unchecked(2):
        add("--bounds", "all", module)
        yield read_parts(cache, digest(module))["roster"]


def test_the_parsers_survive_fuzzing(cache, tmp_path):
    fuzz("shim", seeds(cache), tmp_path)
