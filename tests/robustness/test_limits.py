"""Past each limit, the refusal names it, and takes little time and memory. `-s` prints figures."""

import os
import struct
import zlib

import pytest

from support.measure import measure
from support.samples import cubin as sample
from support.samples import is_sanitized
from support.sass import INSN
from support.synthetic import (
    ALLOC,
    CALLGRAPH,
    LINK,
    PROGBITS,
    SECTION,
    Cubin,
    move,
    transfer,
)

SECTION_TABLE_FIELD = 40


@pytest.fixture(autouse=True)
def without_sanitizers():
    if is_sanitized():
        pytest.skip("the sanitizers cannot start under a cap on address space")


def patched_kernel(cubin):
    kernel = cubin.kernel()
    kernel.switch(2)
    kernel.exit()
    return kernel


def edit_section(path, index, **fields):
    """Change a section's header, and grow the file with a hole if the section then needs it."""
    names = [
        "name",
        "type",
        "flags",
        "address",
        "offset",
        "size",
        "link",
        "info",
        "alignment",
        "entry",
    ]
    content = bytearray(path.read_bytes())
    at = struct.unpack_from("<Q", content, SECTION_TABLE_FIELD)[0] + index * SECTION.size
    header = dict(zip(names, SECTION.unpack_from(content, at), strict=True)) | fields
    SECTION.pack_into(content, at, *header.values())
    path.write_bytes(content)
    os.truncate(path, max(len(content), header["offset"] + header["size"]))


def cubin_size(cubin, path):
    data = cubin.add(".nv.global.init", PROGBITS, ALLOC, b"")
    edit_section(cubin.write(path), data, offset=4096, size=1 << 30)


def decompressed_size(cubin, path):
    packed, zstd = b"\x28\xb5\x2f\xfd" + bytes(60), 0x8000
    entry = struct.pack("<HHIQI8xI8xQ8xQ", 2, 0x101, 64, 64, 64, 90, zstd | 0x11, (1 << 30) + 1)
    path.write_bytes(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 128) + entry + packed)


def patched_size(cubin, path):
    patched_kernel(cubin)
    for _ in range(1 << 14):
        cubin.add(".pad", PROGBITS, 0, b"x", alignment=1 << 16)
    cubin.write(path)


def code_size(cubin, path):
    kernel = patched_kernel(cubin)
    edit_section(cubin.write(path), kernel.section, offset=4096, size=(1 << 28) + INSN)


def sections(cubin, path):
    count = (1 << 20) + 1
    content = bytearray(cubin.write(path).read_bytes())
    table = struct.unpack_from("<Q", content, SECTION_TABLE_FIELD)[0]
    struct.pack_into("<H", content, 60, 0)
    struct.pack_into("<Q", content, table + 32, count)
    path.write_bytes(content)
    os.truncate(path, table + count * SECTION.size)


def segments(cubin, path):
    cubin.write(path, segments=65)


def shared_names(cubin, path):
    name = cubin.name("n" * (1 << 20))
    for _ in range(1025):
        cubin.symbol(name, 0)
    cubin.write(path)


def repeated_names(cubin, path):
    cubin.function("n" * (1 << 20)).code += transfer(0x950, absolute=True) * 513
    cubin.write(path)


def manifest_size(cubin, path):
    cubin.function("n" * (1 << 20)).code += transfer(0x950, absolute=True) * 257
    cubin.write(path)


def sites(cubin, path):
    cubin.function().code += transfer(0x950, absolute=True) * ((1 << 21) + 1)
    cubin.write(path)


def targets(cubin, path):
    """Each return can go to each call site."""
    kernel, callee = cubin.kernel(), cubin.function()
    for _ in range(2048):
        kernel.call(callee)
        callee.ret(guard=0)
    kernel.exit()
    callee.ret()
    cubin.write(path)


def slow_values(cubin, path):
    """Each time round a long loop, a value gets only one stack slot further."""
    function = cubin.function()
    function.save_link()
    for slot in range(2, 1001):
        function.copy_slot(0, slot)
    start = len(function.code)
    for slot in range(1000, 1, -1):
        function.copy_slot(slot - 1, slot)
    function.code += move(LINK, 1) * 200_000
    function.relative(0x947, start, guard=0)
    function.restore_link()
    function.ret()
    cubin.write(path)


def large_states(cubin, path):
    function = cubin.function()
    for slot in range(1000):
        function.copy_slot(slot, slot + 1)
    for _ in range(140_000):
        function.code += transfer(0x94D, guard=0)
    function.restore_link()
    function.ret()
    cubin.write(path)


def blocks(cubin, path):
    cubin.function().code += transfer(0x94D) * ((1 << 22) + 1)
    cubin.write(path)


def prototypes(cubin, path):
    """Each call has to try each of many long prototypes on each function, and none matches."""
    kernel, callees = cubin.kernel(), [cubin.function() for _ in range(200)]
    for _ in range(200):
        kernel.call_pointer()
    kernel.exit()
    for callee in callees:
        callee.ret()
    own, called = (cubin.name("#" + "i" * 1000 + last) for last in "ab")
    rows = [(0, -2), *((f.symbol, own) for f in callees)]
    rows += [(0, -3), *[(kernel.symbol, called)] * 400]
    cubin.add(".nv.callgraph", CALLGRAPH, 0, b"".join(struct.pack("<Ii", *row) for row in rows))
    cubin.write(path)


def reach(cubin, path):
    """Each kernel reaches one function that has many calls."""
    shared, leaf = cubin.function(), cubin.function()
    for _ in range(30_000):
        shared.call(leaf)
    shared.ret()
    leaf.ret()
    for _ in range(5000):
        kernel = cubin.kernel()
        kernel.call(shared)
        kernel.exit()
    cubin.write(path)


LIMITS = {
    cubin_size: "larger than 1 GiB",
    decompressed_size: "entry is larger than 1 GiB",
    patched_size: "patched cubin would be larger than 1 GiB",
    code_size: "more than 268435456 bytes of code",
    sections: "1048577 sections",
    segments: "65 segments",
    shared_names: "names take more than",
    repeated_names: "names of its sites",
    manifest_size: "the manifest would have more than",
    sites: "more than 2097152 sites",
    targets: "more than 4194304 targets",
    blocks: "more than 4194304 blocks",
    slow_values: "steps",
    large_states: "stack slots exceed",
    prototypes: "steps",
    reach: "its kernels reach more than",
}


def refusal(*arguments):
    cost = measure("add", "--arch", "sm_90", "--jobs", 1, *arguments)
    print(cost)
    assert 2 < cost.status < 10, cost.output
    assert cost.seconds < 15
    return cost.output


@pytest.mark.parametrize("write", LIMITS)
def test_a_cubin_past_a_limit(write, tmp_path):
    path = tmp_path / "large.cubin"
    write(Cubin(), path)
    output = refusal(path)
    path.unlink()
    assert "[limit-exceeded]" in output
    assert LIMITS[write] in output
    assert path.name in output


def test_a_manifest_that_is_too_large(tmp_path):
    path = tmp_path / "large.json"
    path.touch()
    os.truncate(path, (1 << 28) + 1)
    assert "[limit-exceeded]" in refusal("--manifest", path, sample())


def test_a_manifest_that_nests_without_end(tmp_path):
    path = tmp_path / "deep.json"
    path.write_text("[" * 1_000_000)
    assert "maximum parsing depth" in refusal("--manifest", path, sample())


def test_a_compressed_section_is_not_inflated(tmp_path):
    path = Cubin().write(tmp_path / "packed.cubin")
    edit_section(path, 1, flags=0x800)
    assert "section 1 is compressed" in refusal(path)


def test_compressed_debug_data_is_not_inflated(tmp_path):
    size = 100 << 20
    cubin = Cubin()
    patched_kernel(cubin)
    cubin.add(".debug_line", PROGBITS, 0, bytes(16))
    cubin.add(
        ".zdebug_info", PROGBITS, 0, b"ZLIB" + size.to_bytes(8, "big") + zlib.compress(bytes(size))
    )
    cost = measure("add", "--arch", "sm_90", cubin.write(tmp_path / "packed.cubin"))
    assert cost.status == 0, cost.output
    assert cost.mebibytes < 50


def test_mercury_sections_cannot_repeat_the_same_bytes(tmp_path):
    cubin = Cubin()
    copies = [cubin.add(".nv.merc.x", PROGBITS, 0x10000000, b"") for _ in range(3)]
    path = cubin.write(tmp_path / "overlap.cubin")
    for index in copies:
        edit_section(path, index, offset=0, size=path.stat().st_size)
    assert "sections overlap" in refusal(path)
