"""The stored formats as docs/formats.md gives them, for tests that go behind WarpGuard's back."""

import hmac
import json
import shutil
import struct

from support.process import warpguard
from support.samples import FORMATS, sql

PARTS = "gaps", "roster", "manifest", "payload", "original"
AT_FLAGS, AT_ADDED_TIME, AT_PARTS, AT_BOUNDS = 68, 72, 80, 280


def split_parts(record, content):
    parts, at = {}, 0
    for number, name in enumerate(PARTS):
        (size,) = struct.unpack_from("<Q", record, AT_PARTS + 40 * number)
        parts[name], at = content[at : at + size], at + size
    return parts


def row_of(cache, key):
    """The record of the entry with this digest, and the file that holds its parts."""
    ((record, file),) = sql(
        cache, "SELECT record, file FROM entries WHERE digest = ?", bytes.fromhex(key)
    )
    return bytearray(record), cache / "parts" / f"{file % 2**64:016x}"


def read_parts(cache, key):
    record, file = row_of(cache, key)
    return split_parts(record, file.read_bytes())


def write_parts(cache, key, **changes):
    row_of(cache, key)[1].write_bytes(b"".join((read_parts(cache, key) | changes).values()))


def flipped(content):
    changed = bytearray(content or b"\0")
    changed[len(changed) // 2] ^= 1
    return bytes(changed)


def reseal(cache, key, layout, offset, value):
    """Change a field of a record, as the holder of the key can."""
    record, _ = row_of(cache, key)
    struct.pack_into(layout, record, offset, value)
    tag = hmac.digest((cache / "key").read_bytes()[12:44], record, "sha256")
    statement = "UPDATE entries SET record = ?, tag = ? WHERE digest = ?"
    sql(cache, statement, record, tag, bytes.fromhex(key))


def format_of(cache):
    return int.from_bytes((cache / "cache.db").read_bytes()[60:64], "big")


def copy_sample(version, cache, folder):
    """Make `cache` a copy of a released sample, and return its module that has checks."""
    sample = FORMATS / str(version)
    shutil.copytree(sample / "cache", cache)
    cache.chmod(0o700)
    (cache / "key").chmod(0o600)
    key = json.loads((sample / "calls.json").read_text())["module_digest"]
    warpguard("extract", "--cache", cache, "--original", key, "-o", folder / "calls.cubin")
    return folder / "calls.cubin"


def disk_bytes(cache):
    return sum(path.lstat().st_blocks * 512 for path in [cache, *cache.rglob("*")])


def assert_no_litter(cache):
    ((count,),) = sql(cache, "SELECT count(*) FROM entries")
    assert len(list(cache.glob("parts/*"))) == count
    assert not (cache / "cache.db.new").exists()
