"""Whatever is done to a cache, the shim names the reason and the driver gets nothing."""

import os
import shutil
import struct

import pytest

from support.process import warpguard
from support.samples import add, as_json, configure, cubin, digest, load, sql, variants
from support.stored import (
    AT_BOUNDS,
    AT_FLAGS,
    PARTS,
    copy_sample,
    flipped,
    read_parts,
    reseal,
    row_of,
    write_parts,
)


@pytest.fixture
def victim(tmp_path):
    """A module in row 1 of the cache, beside another in row 2."""
    modules = variants(tmp_path / "in", 2)
    add("--jobs", 1, *modules)
    assert load(tmp_path, modules[0]).status == 0
    return modules[0]


def assert_refused(folder, module, reason, flags=()):
    result = load(folder, module, flags=flags)
    assert (result.status, result.reasons, result.received) == (1, [reason], [])
    verdict = as_json("explain", *flags, "--arch", "all", module, status=1)["modules"][0]
    assert verdict["fault"]["reason"] == reason


def flip_a_bit(cache, module, column):
    key = digest(module)
    if column in PARTS and (cache / "parts").exists():
        write_parts(cache, key, **{column: flipped(read_parts(cache, key)[column])})
        return
    ((value,),) = sql(cache, f"SELECT {column} FROM entries WHERE digest = ?", bytes.fromhex(key))
    sql(
        cache,
        f"UPDATE entries SET {column} = ? WHERE digest = ?",
        flipped(value),
        bytes.fromhex(key),
    )


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ("key_id", "entry-foreign"),
        ("tag", "entry-tampered"),
        ("record", "entry-tampered"),
        ("gaps", "part-tampered"),
        ("roster", "part-tampered"),
        ("manifest", "part-tampered"),
        ("payload", "part-tampered"),
    ],
)
def test_a_changed_column(column, reason, victim, tmp_path, cache):
    flip_a_bit(cache, victim, column)
    assert_refused(tmp_path, victim, reason)
    assert f"[{reason}]" in warpguard("verify", status=1).stdout
    assert load(tmp_path, victim, flags=["--mode", "auto"]).received == []
    assert load(tmp_path, victim, flags=["--mode", "diagnostic"]).received in ([], [digest(victim)])
    assert "replacing it" in add(victim).stderr
    assert load(tmp_path, victim).status == 0


@pytest.mark.parametrize(
    ("column", "reason"), [("tag", "entry-tampered"), ("payload", "part-tampered")]
)
def test_damage_in_format_1_is_refused_before_and_after_its_conversion(
    column, reason, tmp_path, cache
):
    module = copy_sample(1, cache, tmp_path)
    flip_a_bit(cache, module, column)
    assert_refused(tmp_path, module, reason)
    assert "converting" in add(*variants(tmp_path, 1)).stderr
    assert_refused(tmp_path, module, reason)


def test_a_changed_original_is_found_by_verify_as_the_shim_never_reads_it(victim, cache):
    flip_a_bit(cache, victim, "original")
    assert "original was changed" in warpguard("verify", status=1).stdout


@pytest.mark.parametrize("kind", ["no payload", "another's file", "no file", "a FIFO", "a folder"])
def test_parts_dropped_or_swapped(kind, victim, tmp_path, cache):
    file = row_of(cache, digest(victim))[1]
    if kind == "no payload":
        write_parts(cache, digest(victim), payload=b"")
    elif kind == "another's file":
        sql(cache, "UPDATE entries SET file = (SELECT file FROM entries WHERE id = 2)")
    else:
        file.unlink()
        {"a FIFO": os.mkfifo, "a folder": os.mkdir, "no file": id}[kind](file)
    assert_refused(tmp_path, victim, "part-tampered")
    assert "replacing it" in add(victim).stderr
    assert "Verified 2 of 2" in warpguard("verify").stdout


def test_entries_with_and_without_bounds_checks_lie_side_by_side(victim, tmp_path, cache):
    sql(cache, "UPDATE entries SET bounds = 1 WHERE id = 1")
    assert "[entry-misplaced]" in warpguard("verify", status=1).stdout
    reseal(cache, digest(victim), "<I", AT_BOUNDS, 1)
    assert "not with `bounds = off`" in load(tmp_path, victim).stderr
    add(victim)
    assert [entry["fault"] for entry in as_json("list", digest(victim))["entries"]] == [None] * 2
    assert load(tmp_path, victim).status == 0


def test_an_entry_moved_to_another_digest(victim, tmp_path, cache):
    sql(cache, "UPDATE entries SET digest = ? WHERE id = 1", bytes.fromhex(digest(cubin())))
    assert_refused(tmp_path, cubin(), "entry-misplaced")
    assert_refused(tmp_path, victim, "entry-missing")


def test_an_entry_moved_to_another_architecture(victim, tmp_path, cache):
    sql(cache, "UPDATE entries SET ptx_sm = 80 WHERE id = 1")
    assert_refused(tmp_path, victim, "entry-missing")
    assert "[entry-misplaced]" in warpguard("verify", status=1).stdout


def test_a_weaker_profiles_entry_passed_off_as_full(tmp_path, cache):
    add("--profile", "forward", cubin())
    sql(cache, "UPDATE entries SET profile = 'full'")
    assert_refused(tmp_path, cubin(), "entry-misplaced")


def test_gaps_cannot_be_hidden(tmp_path, cache):
    add("--profile", "forward", cubin())
    write_parts(cache, digest(cubin()), gaps=b"")
    assert_refused(tmp_path, cubin(), "part-tampered", ("--profile", "forward"))


@pytest.mark.parametrize("name", ["cache.db", "key"])
def test_another_hosts_database_or_key(name, victim, tmp_path, cache):
    add("--cache", tmp_path / "other", victim)
    shutil.copy(tmp_path / "other" / name, cache / name)
    assert_refused(tmp_path, victim, "entry-foreign")


def plant_endless_view(cache):
    sql(cache, "ALTER TABLE entries RENAME TO old")
    endless = "WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT x FROM r) SELECT max(x) FROM r"
    sql(cache, f"CREATE VIEW entries AS SELECT * FROM old WHERE ({endless})")


def replace_with_fifo(path):
    path.unlink()
    os.mkfifo(path)


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


DAMAGE = {
    "no database": (lambda cache: (cache / "cache.db").unlink(), "cache-missing"),
    "emptied": (lambda cache: os.truncate(cache / "cache.db", 0), "cache-missing"),
    "truncated": (lambda cache: os.truncate(cache / "cache.db", 6000), "cache-corrupt"),
    "not SQLite": (lambda cache: overwrite(cache / "cache.db", 0, b"x" * 99), "cache-corrupt"),
    "a FIFO": (lambda cache: replace_with_fifo(cache / "cache.db"), "cache-corrupt"),
    "not ours": (lambda cache: sql(cache, "PRAGMA application_id = 1"), "cache-corrupt"),
    "no table": (lambda cache: sql(cache, "DROP TABLE entries"), "cache-corrupt"),
    "a view": (plant_endless_view, "cache-corrupt"),
    "newer": (lambda cache: sql(cache, "PRAGMA user_version = 3"), "newer-format"),
    "no key": (lambda cache: (cache / "key").unlink(), "key-missing"),
    "short key": (lambda cache: os.truncate(cache / "key", 30), "key-invalid"),
    "not a key": (lambda cache: overwrite(cache / "key", 0, b"x"), "key-invalid"),
    "newer key": (lambda cache: overwrite(cache / "key", 8, struct.pack("<I", 2)), "newer-format"),
    "readable key": (lambda cache: (cache / "key").chmod(0o604), "key-exposed"),
    "writable key": (lambda cache: (cache / "key").chmod(0o660), "key-exposed"),
    "open folder": (lambda cache: cache.chmod(0o777), "key-exposed"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_cache(kind, victim, tmp_path, cache):
    damage, reason = DAMAGE[kind]
    damage(cache)
    assert_refused(tmp_path, victim, reason)
    assert f"[{reason}]" in warpguard("verify", status=3 if "newer" in kind else 5).stderr


def test_add_does_not_replace_a_lost_key(victim, cache):
    (cache / "key").unlink()
    assert "[key-missing]" in add(victim, status=5).stderr
    assert not (cache / "key").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_key_planted_by_another_user(victim, tmp_path, cache):
    os.chown(cache / "key", 12345, -1)
    assert_refused(tmp_path, victim, "key-exposed")


def test_a_revoked_patcher_version(victim, tmp_path):
    revoked = configure(tmp_path, "min_patcher_version = 1000")
    assert_refused(tmp_path, victim, "entry-stale", revoked)
    assert "[entry-stale]" in warpguard("verify", *revoked, status=1).stdout
    assert "upgrade" in add(*revoked, victim, status=4).stderr
    assert load(tmp_path, victim, flags=[*revoked, "--mode", "auto"]).received == []
    assert [entry["why"] for entry in as_json("prune", *revoked)["entries"]] == ["entry-stale"] * 2


def backdate(cache, module, reviewed):
    """Make it an entry of patcher version 0."""
    reseal(cache, digest(module), "<I", 56, 0)
    reseal(cache, digest(module), "<I", AT_FLAGS, 2 | reviewed)


def test_auto_mode_replaces_a_revoked_entry(victim, tmp_path, cache):
    backdate(cache, victim, reviewed=False)
    assert_refused(tmp_path, victim, "entry-stale")
    assert load(tmp_path, victim, flags=["--mode", "auto"]).status == 0


def test_a_revoked_review_is_not_silently_widened(victim, tmp_path, cache):
    backdate(cache, victim, reviewed=True)
    assert "--manifest again" in add(victim, status=1).stderr
    assert load(tmp_path, victim, flags=["--mode", "auto"]).received == []


def test_the_key_reaches_no_output_log_bundle_or_environment(victim, tmp_path, cache):
    warpguard("keygen", "-o", tmp_path / "signer")
    warpguard("export", "--sign", tmp_path / "signer", "-o", tmp_path / "bundle")
    commands = "run env", "list --json", "config show", "stats", "report", "doctor"
    text = "".join(warpguard(*command.split(), status=None).stdout for command in commands)
    files = tmp_path / "load.jsonl", tmp_path / "bundle", cache / "cache.db", *cache.glob("parts/*")
    everything = text.encode() + b"".join(file.read_bytes() for file in files)
    secret = (cache / "key").read_bytes()[-32:]
    assert secret[:8] not in everything
    assert secret[:8].hex().encode() not in everything.lower()
