"""A reader waits for no other process, and whoever does wait says so."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import pytest
from shim.scenario import sanitizer_environment

from support.paths import BUILD, ROOT, WARPGUARD
from support.process import run, warpguard
from support.samples import LOADER, STANDIN, add, cached, cubin, digest, load, sql, variants
from support.stored import copy_sample, format_of, row_of

# LeakSanitizer cannot work under a tracer.
ENV = {"WARPGUARD_DRIVER": str(STANDIN), "ASAN_OPTIONS": "detect_leaks=0"}
UNLAUNCHED = ENV | {"LD_LIBRARY_PATH": str(BUILD / "shim")}
# A wait is counted in sleeps, so skipping them skips it.
NO_SLEEP = {
    "LD_PRELOAD": BUILD / "tests/cache/libno_sleep.so",
    "ASAN_OPTIONS": "verify_asan_link_order=0",
}
ADD = WARPGUARD, "add", "--arch", "sm_90"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def start():
    """Starts a command in a process group of its own, which does not outlive the test."""
    started = []

    def start(*command, env=ENV):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        words = list(map(str, command))
        started.append(
            subprocess.Popen(words, env=os.environ | env, start_new_session=True, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def stopped_at(start, tmp_path):
    """Starts a command, and returns once it has stopped after a system call."""

    def stopped_at(call, *command, on=None, when=1, env=ENV):
        trace = tmp_path / f"trace-{time.monotonic_ns()}"
        flags = (
            "-o",
            trace,
            "-e",
            f"inject={call}:signal=STOP:when={when}",
            *(("-P", on) if on else ()),
        )
        process = start("strace", *flags, *command, env=env)
        wait_until(lambda: trace.exists() and "stopped by SIGSTOP" in trace.read_text())
        return process

    return stopped_at


def finish(process):
    os.killpg(process.pid, signal.SIGCONT)
    output = process.communicate(timeout=60)
    assert process.returncode == 0, output
    return output


def test_loads_go_on_while_commands_are_stopped_and_killed():
    bench = sys.executable, ROOT / "bench" / "availability.py", "faults", "--points", 24
    result = run(*bench, "--build", BUILD, "--sample", cubin(), env=sanitizer_environment())
    assert "24 points" in result.stdout and ", 0 failed" in result.stdout


def test_a_reader_locks_nothing_and_writes_nothing(tmp_path, cache):
    add(cubin())
    tracer = "strace", "-f", "-y", "-o", tmp_path / "trace"
    assert run(*tracer, WARPGUARD, "run", LOADER, 1, cubin(), env=ENV).stdout == ""
    calls = [line for line in (tmp_path / "trace").read_text().splitlines() if f"{cache}/" in line]
    assert any("/parts/" in call for call in calls)
    for word in "SETLK", "flock(", "O_RDWR", "O_WRONLY", "-journal", "-wal":
        assert [call for call in calls if word in call] == []


def test_a_stopped_reader_holds_up_nobody_and_then_finds_the_new_key(stopped_at, tmp_path, cache):
    add(cubin())
    reader = stopped_at("pread64", LOADER, 1, cubin(), on=cache / "cache.db", env=UNLAUNCHED)
    warpguard("rotate-key")
    assert load(tmp_path, cubin()).status == 0
    assert finish(reader) == ("", "")


def test_a_reader_whose_entry_is_replaced_under_it_starts_again(stopped_at, cache):
    add(cubin())
    # Its last read of the index gives the row, and next it opens the parts.
    command, index = (LOADER, 1, cubin()), cache / "cache.db"
    last = run("strace", "-P", index, *command, env=UNLAUNCHED).stderr.count("pread64(")
    reader = stopped_at("pread64", *command, on=index, when=last, env=UNLAUNCHED)
    old_file = row_of(cache, digest(cubin()))[1]
    warpguard("remove", digest(cubin()))
    add(cubin())
    assert not old_file.exists()
    assert finish(reader) == ("", "")


def test_a_stopped_writer_holds_up_only_a_miss_and_that_says_so(start, stopped_at, tmp_path):
    known, pending, missed = variants(tmp_path, 3)
    add(known)
    writer = stopped_at("fsync", *ADD, pending)
    assert load(tmp_path, known).status == 0
    assert load(tmp_path, missed).reasons == ["entry-missing"]
    warpguard("verify", timeout=30)
    job = start(WARPGUARD, "run", "--mode", "auto", LOADER, 1, missed)
    assert job.stderr.readline().startswith("warpguard: waiting for process ")
    finish(writer)
    assert "1 patched" in finish(job)[1]
    assert cached() == set(map(digest, [known, pending, missed]))


def test_a_lock_that_is_never_released_ends_in_an_error(stopped_at, tmp_path):
    first, second, third = variants(tmp_path, 3)
    add(first)
    stopped_at("fsync", *ADD, second)
    assert "[cache-busy]" in add(third, env=NO_SLEEP, status=5).stderr


def test_one_of_a_herd_patches_and_the_others_find_it_cached(start, cache):
    add(cubin("-DNO_SURFACE"))
    script = 'for i in 1 2 3 4 5 6 7 8; do "$0" 1 "$1" & done; wait'
    job = start(WARPGUARD, "run", "--mode", "auto", "sh", "-c", script, LOADER, cubin())
    assert "8 modules admitted (8 patched)" in finish(job)[1]
    assert sql(cache, "SELECT max(id) FROM entries") == [(2,)]


def locks_on(cache):
    """The process that holds each lock on the cache."""
    inode = (cache / "lock").stat().st_ino
    with open("/proc/locks") as locks:
        return [int(line.split()[4]) for line in locks if f":{inode} " in line]


@pytest.fixture
def patcher_at_work(start, stopped_at, tmp_path, cache):
    """An auto-mode job whose helper has claimed its module, and waits for a stopped writer."""
    first, second, missed = variants(tmp_path, 3)
    add(first)
    writer = stopped_at("fsync", *ADD, second)
    before = set(locks_on(cache))
    script = 'trap "" INT TERM HUP USR1; exec "$0" 1 "$1"'
    job = start("sh", "-c", script, LOADER, missed, env=UNLAUNCHED | {"WARPGUARD_MODE": "auto"})
    wait_until(lambda: set(locks_on(cache)) - before)
    (helper,) = set(locks_on(cache)) - before
    yield writer, job, helper, missed
    if helper in locks_on(cache):
        os.kill(helper, signal.SIGKILL)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_another_takes_over_from_a_patcher(fate, patcher_at_work, start, tmp_path, cache):
    writer, _, helper, missed = patcher_at_work
    others = [start(*ADD, missed) for _ in range(3)]
    os.kill(helper, fate)
    finish(writer)
    assert sorted(finish(other)[0][:7] for other in others) == ["Added 0", "Added 0", "Added 1"]


def test_the_helper_outlives_signals_to_the_job(patcher_at_work):
    writer, job, helper, missed = patcher_at_work
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1:
        os.killpg(job.pid, number)
    os.kill(helper, signal.SIGUSR2)
    os.killpg(job.pid, signal.SIGKILL)
    finish(writer)
    wait_until(lambda: digest(missed) in cached())


@contextlib.contextmanager
def earlier_release_in_mid_write(cache):
    """It changed the file in place, under SQLite's lock and with a journal."""
    with contextlib.closing(sqlite3.connect(cache / "cache.db")) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("CREATE TABLE filler (content)")
        database.execute("INSERT INTO filler VALUES (zeroblob(200000))")
        yield database


def test_a_lock_on_format_1_holds_up_no_cached_module(tmp_path, cache):
    module = copy_sample(1, cache, tmp_path)
    with earlier_release_in_mid_write(cache):
        assert "1 patched" in warpguard("run", LOADER, 1, module, env=ENV, timeout=30).stderr
        assert (
            "[cache-busy]"
            in run(LOADER, 1, *variants(tmp_path, 1), env=UNLAUNCHED | NO_SLEEP).stderr
        )


def test_an_interrupted_write_to_format_1_is_left_to_a_command(tmp_path, cache):
    module = copy_sample(1, tmp_path / "live", tmp_path)
    with earlier_release_in_mid_write(tmp_path / "live") as database:
        database.execute("UPDATE entries SET tag = zeroblob(32), original = zeroblob(200000)")
        shutil.copytree(tmp_path / "live", cache)
    files = {path: path.read_bytes() for path in cache.iterdir()}
    assert "[cache-interrupted]" in run(LOADER, 1, module, env=UNLAUNCHED).stderr
    assert {path: path.read_bytes() for path in cache.iterdir()} == files
    assert load(tmp_path, module).status == 0
    assert format_of(cache) == 1
