"""Many processes on one cache, and a cache that its readers cannot write."""

import os
import shutil
import struct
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
    load,
    variants,
    with_own_mounts,
)
from support.stored import copy_sample, row_of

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
        run("chmod", "-R", "g+rX,o=", home / "cache")
        warpguard("rotate-key", env=env)
        (later,) = variants(home, 1)
        add(later, env=env, umask=0o077)

        member = {"env": env, "user": service, "group": group, "extra_groups": [], "cwd": home}
        assert "2 patched" in run(command, "run", loader, 1, module, later, **member).stderr
        run(command, "remove", digest(cubin()), status=3, **member)
        run(command, "run", loader, 1, module, status=1, **(member | {"group": service}))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("version", [1, 2])
def test_new_files_take_the_owner_group_mode_and_acl_of_the_index(version, tmp_path, cache):
    if version == 1:
        copy_sample(1, cache, tmp_path)
    else:
        add(cubin())
    # Version 2, then the owner, user 777, the group, the mask and others: see acl(5).
    grants = [(1, 6, -1), (2, 4, 777), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *grant) for grant in grants)
    run("chown", "-R", "54321:54322", cache)
    os.setxattr(cache / "cache.db", "system.posix_acl_access", acl)
    (module,) = variants(tmp_path, 1)
    add(module, umask=0o077)
    for path in cache / "cache.db", row_of(cache, digest(module))[1]:
        assert path.stat().st_mode & 0o777 == 0o640
        assert os.getxattr(path, "system.posix_acl_access") == acl
    assert {(path.stat().st_uid, path.stat().st_gid) for path in cache.rglob("*")} == {
        (54321, 54322)
    }
    assert (cache / "parts").stat().st_mode & 0o777 == 0o755


def test_adding_what_a_read_only_cache_has_is_no_failure(tmp_path, cache):
    add(cubin())
    script = """mount --bind -o ro "$1" "$1"; "$2" add --arch sm_90 "$3"; "$2" prune"""
    result = with_own_mounts(script, cache, WARPGUARD, shutil.copy(cubin(), tmp_path))
    assert "1 was already cached" in result.stdout
    assert "sources of cached modules were not recorded" in result.stderr


def test_a_folder_whose_name_means_something_in_a_uri(tmp_path):
    odd = "--cache", tmp_path / "a b?mode=memory#%41"
    add(*odd, cubin())
    assert load(tmp_path, cubin(), flags=odd).status == 0
