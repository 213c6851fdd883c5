"""Many processes on one cache, and a cache that its readers cannot write."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.paths import BUILD, WARPGUARD
from support.process import run, warpguard
from support.samples import (
    LOADER,
    STANDIN,
    add,
    cached,
    cubin,
    digest,
    variants,
    with_own_mounts,
)

ON_STANDIN = {"WARPGUARD_DRIVER": STANDIN}


def test_64_readers_beside_4_writers_are_never_refused(tmp_path):
    stable = variants(tmp_path / "stable", 4)
    add(*stable)
    readers_done = threading.Event()

    def write(number):
        modules = variants(tmp_path / f"writer{number}", 10, first=100 * (number + 1))
        while True:
            add(*modules)
            warpguard("rotate-key")
            if readers_done.is_set():
                return modules
            warpguard("remove", *map(digest, modules))

    def read(_):
        return warpguard("run", LOADER, 10, *stable, env=ON_STANDIN).stderr

    with ThreadPoolExecutor(68) as pool:
        writers = [pool.submit(write, number) for number in range(4)]
        try:
            summaries = list(pool.map(read, range(64)))
        finally:
            readers_done.set()
    assert all("40 modules admitted" in summary for summary in summaries)
    written = [module for writer in writers for module in writer.result()]
    assert cached() == set(map(digest, stable + written))
    warpguard("verify")


def test_eight_processes_make_one_cache_at_once(tmp_path):
    modules = variants(tmp_path, 8)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda module: add(module, cubin()), modules))
    assert cached() == set(map(digest, [*modules, cubin()]))


def test_a_lock_that_is_never_released_ends_in_a_refusal(cache):
    add(cubin())
    # SQLite adds up the time that it asked to sleep, so skipping the sleeps skips the wait.
    tracer = "strace", "-o", os.devnull, "-e", "inject=clock_nanosleep:retval=0"
    env = ON_STANDIN | {"LD_LIBRARY_PATH": BUILD / "shim", "ASAN_OPTIONS": "detect_leaks=0"}
    with contextlib.closing(sqlite3.connect(cache / "cache.db")) as database:
        database.execute("BEGIN EXCLUSIVE")
        assert "[cache-busy]" in run(*tracer, LOADER, 1, cubin(), env=env).stderr


def test_a_cache_on_a_read_only_mount(cache):
    add(cubin())
    script = """mount --bind -o ro "$1" "$1"
        "$2" verify; "$2" run "$3" 1 "$4"; "$2" rotate-key || echo "rotation gave $?" """
    result = with_own_mounts(script, cache, WARPGUARD, LOADER, cubin(), env=ON_STANDIN)
    assert "1 patched" in result.stderr
    assert "rotation gave 3" in result.stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_an_administrator_populates_and_a_service_only_reads():
    """The set-up of docs/deployment.md, in a folder that other users can reach."""
    group, service = 54321, 54322
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        shutil.copytree(BUILD / "shim", home / "shim", ignore=shutil.ignore_patterns("*.p"))
        (home / "tools").mkdir()
        command = shutil.copy(WARPGUARD, home / "tools")
        driver, loader, module = (shutil.copy(path, home) for path in (STANDIN, LOADER, cubin()))
        env = {"WARPGUARD_CACHE": home / "cache", "WARPGUARD_DRIVER": driver, "HOME": home}
        env["XDG_CONFIG_HOME"] = home
        add(module, env=env)
        run("chgrp", "-R", group, home / "cache")
        run("chmod", "-R", "g+rX", home / "cache")
        warpguard("rotate-key", env=env)

        member = {"env": env, "user": service, "group": group, "extra_groups": [], "cwd": home}
        assert "1 patched" in run(command, "run", loader, 1, module, **member).stderr
        run(command, "remove", digest(cubin()), status=3, **member)
        run(command, "run", loader, 1, module, status=1, **(member | {"group": service}))
