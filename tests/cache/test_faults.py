"""Kills, full disks and failing calls lose no earlier entry and leave no half-written one."""

import collections
import os
import random
import re
import shutil
import signal

import pytest

from support.paths import BUILD, WARPGUARD
from support.process import run, warpguard
from support.samples import (
    LOADER,
    STANDIN,
    add,
    cached,
    digest,
    is_sanitized,
    load,
    variants,
    with_own_mounts,
)

# The state of the files changes only at these calls, so a kill anywhere else is one of these kills.
WRITING_CALLS = "openat,write,pwrite64,fsync,fdatasync,ftruncate,rename,link,unlink,fchown,fchmod"
# 200 in all. Removing writes little, so `prune` has few such calls.
KILLS = {"add": 60, "import": 60, "prune": 20, "rotate-key": 60}
# LeakSanitizer cannot work under a tracer.
TRACED = {"ASAN_OPTIONS": "detect_leaks=0"}


class Scene:
    """A cache, and a command that changes it. `reset` puts the cache back."""

    def __init__(self, command, folder, cache):
        self.folder, self.cache = folder, cache
        self.earlier = variants(folder / "earlier", 30)
        later = variants(folder / "later", 40, first=30)
        self.before = set(map(digest, self.earlier))
        self.after = self.before | set(map(digest, later))
        add(*self.earlier)
        if command == "add":
            self.command = "add", "--jobs", 1, "--arch", "sm_90", folder / "later"
        elif command == "import":
            other = "--cache", folder / "other"
            add(*other, *later)
            warpguard("keygen", "-o", folder / "signer")
            warpguard("export", *other, "--sign", folder / "signer", "-o", folder / "bundle")
            self.command = "import", "--trust", folder / "signer.pub", folder / "bundle"
        elif command == "prune":
            add(*later)
            shutil.rmtree(folder / "later")
            self.before, self.after = self.after, self.before
            self.command = "prune", "--orphans"
        else:
            self.after = self.before
            self.command = ("rotate-key",)
        shutil.copytree(cache, folder / "pristine")

    def reset(self):
        shutil.rmtree(self.cache)
        shutil.copytree(self.folder / "pristine", self.cache)

    def traced(self, *flags):
        self.reset()
        tracer = "strace", "-qq", "-o", self.folder / "trace", "-e", f"trace={WRITING_CALLS}"
        return run(*tracer, *flags, WARPGUARD, *self.command, status=None, env=TRACED)

    def points(self, count):
        """Seeded picks among the command's calls, from its first touch of the cache on."""
        self.traced()
        calls, points = collections.Counter(), []
        for line in (self.folder / "trace").read_text().splitlines():
            name = line.split("(")[0]
            calls[name] += 1
            if (points or str(self.cache) in line) and "O_RDONLY" not in line:
                points.append((name, calls[name]))
        # The rare calls are the commit's own steps, so they all come first.
        random.Random(1).shuffle(points)
        return sorted(points, key=lambda point: calls[point[0]] > 12)[:count]

    def assert_intact(self, succeeded=False):
        warpguard("verify")
        digests = cached()
        assert self.before & self.after <= digests <= self.before | self.after
        assert digests == self.after or not succeeded


@pytest.fixture(params=KILLS)
def scene(request, tmp_path, cache):
    return Scene(request.param, tmp_path, cache)


def test_a_kill(scene):
    count = 10 if is_sanitized() else KILLS[scene.command[0]]
    points = scene.points(count)
    assert len(points) == count
    for name, number in points:
        result = scene.traced("-e", f"inject={name}:signal=KILL:when={number}")
        assert result.returncode == -signal.SIGKILL
        scene.assert_intact()
    warpguard(*scene.command)
    scene.assert_intact(succeeded=True)


@pytest.mark.parametrize("failure", ["error=EIO:when={}", "error=ENOSPC:when={}+"])
def test_a_failing_call(failure, scene):
    statuses = set()
    for name, number in scene.points(20):
        result = scene.traced("-e", f"inject={name}:{failure.format(number)}")
        statuses.add(result.returncode)
        assert "Sanitizer" not in result.stderr
        scene.assert_intact(succeeded=result.returncode == 0)
    assert 3 in statuses
    assert statuses <= {0, 3, 5}


def test_a_failing_allocation(scene):
    if is_sanitized():
        pytest.skip("the sanitizer has its own allocator")

    def attempt(number):
        scene.reset()
        env = {"LD_PRELOAD": BUILD / "tests/cache/libfail_malloc.so", "FAIL_ALLOCATION": number}
        return warpguard(*scene.command, status=None, env=env)

    limit = 64
    while "fail_malloc" in attempt(limit).stderr:
        limit *= 2
    statuses = set()
    for number in random.Random(1).sample(range(1, limit), 60):
        result = attempt(number)
        assert 0 <= result.returncode <= 6, f"allocation {number}: {result.stderr}"
        statuses.add(result.returncode)
        scene.assert_intact(succeeded=result.returncode == 0)
    assert 6 in statuses


def test_a_kill_while_the_cache_is_first_made(tmp_path, cache):
    (module,) = variants(tmp_path, 1)
    for name, number in [("link", 1), ("unlink", 1), ("fsync", 1), ("fsync", 2), ("pwrite64", 3)]:
        tracer = "strace", "-o", os.devnull, "-e", f"inject={name}:signal=KILL:when={number}"
        run(*tracer, WARPGUARD, "add", "--arch", "sm_90", module, status=-signal.SIGKILL)
        add(module)
        assert cached() == {digest(module)}
        shutil.rmtree(cache)


def test_the_shim_leaves_an_interrupted_write_to_the_command(tmp_path, cache):
    scene = Scene("add", tmp_path, cache)
    scene.traced("-e", "inject=unlink:signal=KILL:when=1")
    files = {path: path.read_bytes() for path in cache.iterdir()}
    unlaunched = {"LD_LIBRARY_PATH": BUILD / "shim", "WARPGUARD_DRIVER": STANDIN}
    assert "[cache-interrupted]" in run(LOADER, 1, scene.earlier[0], env=unlaunched).stderr
    assert {path: path.read_bytes() for path in cache.iterdir()} == files
    assert load(tmp_path, scene.earlier[0]).status == 0


def test_a_disk_that_really_fills(tmp_path):
    script = """mount -t tmpfs -o size=600k tmpfs "$1"; export WARPGUARD_CACHE=$1/cache
        "$2" add -q --arch sm_90 "$3"
        "$2" add -q --arch sm_90 "$4" || echo "add gave $?"
        "$2" verify"""
    (tmp_path / "disk").mkdir()
    variants(tmp_path / "few", 3)
    variants(tmp_path / "many", 100, first=3)
    result = with_own_mounts(
        script, tmp_path / "disk", WARPGUARD, tmp_path / "few", tmp_path / "many"
    )
    assert re.search(r"disk is full \[io-error\]", result.stderr)
    assert result.stdout == "add gave 3\nVerified 3 of 3 entries\n"
