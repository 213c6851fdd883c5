"""Kills, full disks and failing calls lose no earlier entry and leave no half-written one."""

import collections
import os
import random
import re
import shutil
import signal
import stat

import pytest

from support.paths import BUILD, WARPGUARD
from support.process import run, warpguard
from support.samples import add, as_json, cached, digest, is_sanitized, variants, with_own_mounts
from support.stored import assert_no_litter, copy_sample, disk_bytes

# The state of the files changes only at these calls, so a kill anywhere else is one of these kills.
WRITING_CALLS = (
    "openat,mkdir,write,pwrite64,sendfile,fsync,syncfs,ftruncate,rename,link,unlink,unlinkat,"
    "fchown,fchmod"
)
# Every point, for the commands that have fewer. Converting is `remove` on a cache of format 1.
KILLS = {"add": 50, "import": 50, "prune": 30, "rotate-key": 40, "convert": 40}
# LeakSanitizer cannot work under a tracer.
TRACED = {"ASAN_OPTIONS": "detect_leaks=0"}


class Scene:
    """A cache, and a command that changes it. `reset` puts the cache back."""

    def __init__(self, command, folder, cache):
        self.name, self.folder, self.cache = command, folder, cache
        self.verified = {}
        if command == "convert":
            module = copy_sample(1, cache, folder)
            self.before = cached()
            self.command = "remove", digest(module)
            self.after = self.before - {digest(module)}
        else:
            self.fill(command, folder)
        shutil.copytree(cache, folder / "pristine")

    def fill(self, command, folder):
        self.earlier = variants(folder / "earlier", 30)
        later = variants(folder / "later", 14, first=30)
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
            self.command = "import", "-j1", "--trust", folder / "signer.pub", folder / "bundle"
        elif command == "prune":
            add(*later)
            shutil.rmtree(folder / "later")
            self.before, self.after = self.after, self.before
            self.command = "prune", "-j1", "--orphans"
        else:
            self.after = self.before
            self.command = ("rotate-key",)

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
        """Most faults leave the very same files, which need only one look."""
        files = frozenset(
            (path, status.st_mode, stat.S_ISREG(status.st_mode) and hash(path.read_bytes()))
            for path in self.cache.rglob("*")
            for status in [path.lstat()]
        )
        if files not in self.verified:
            warpguard("verify")
            self.verified[files] = cached()
        digests = self.verified[files]
        assert self.before & self.after <= digests <= self.before | self.after
        assert digests == self.after or not succeeded


@pytest.fixture(params=KILLS)
def scene(request, tmp_path, cache):
    return Scene(request.param, tmp_path, cache)


def test_a_kill(scene):
    count = 10 if is_sanitized() else KILLS[scene.name]
    points = scene.points(count)
    assert len(points) >= min(count, 20)
    for name, number in points:
        result = scene.traced("-e", f"inject={name}:signal=KILL:when={number}")
        assert result.returncode == -signal.SIGKILL
        scene.assert_intact()
    if cached() != scene.after:
        warpguard(*scene.command)
    warpguard("prune")
    scene.assert_intact(succeeded=True)
    assert_no_litter(scene.cache)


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
    for name, number in [("link", 1), ("unlink", 1), ("fsync", 1), ("fsync", 3), ("rename", 1)]:
        tracer = "strace", "-o", os.devnull, "-e", f"inject={name}:signal=KILL:when={number}"
        run(*tracer, WARPGUARD, "add", "--arch", "sm_90", module, status=-signal.SIGKILL)
        add(module)
        assert cached() == {digest(module)}
        shutil.rmtree(cache)


def test_the_next_writer_clears_what_a_killed_one_left(tmp_path, cache):
    scene = Scene("add", tmp_path, cache)
    scene.traced("-e", "inject=rename:signal=KILL:when=1")
    assert len(list(cache.glob("parts/*"))) == 44
    assert as_json("stats")["disk_bytes"] == disk_bytes(cache)
    add(*variants(tmp_path, 1, first=100))
    assert_no_litter(cache)


def test_a_disk_that_really_fills(tmp_path):
    script = """mount -t tmpfs -o size=200k tmpfs "$1"; export WARPGUARD_CACHE=$1/cache
        "$2" add -q --arch sm_90 "$3"
        "$2" add -q --arch sm_90 "$4" || echo "add gave $?"
        "$2" verify"""
    (tmp_path / "disk").mkdir()
    variants(tmp_path / "few", 3)
    variants(tmp_path / "many", 100, first=3)
    result = with_own_mounts(
        script, tmp_path / "disk", WARPGUARD, tmp_path / "few", tmp_path / "many"
    )
    assert re.search(r"(disk is full|No space left on device) \[io-error\]", result.stderr)
    assert result.stdout == "add gave 3\nVerified 3 of 3 entries\n"


# One entry frees too little for a new index, and a hundred free enough.
@pytest.mark.parametrize(("pattern", "left"), [("module00000*", 199), ("module000*", 100)])
def test_removal_on_a_full_disk(pattern, left, tmp_path):
    script = """mount -t tmpfs -o size=4m tmpfs "$1"; export WARPGUARD_CACHE=$1/cache
        "$2" add -q --arch sm_90 "$3"
        cat /dev/zero >"$1/filler" || df --output=avail "$1" | tail -1
        "$2" remove --source "$4" | tail -1; df --output=avail "$1" | tail -1
        "$2" verify; "$2" explain --arch sm_90 "$3/module00000.cubin" || true
        rm "$1/filler"; "$2" prune; ls "$1/cache/parts" | wc -l"""
    (tmp_path / "disk").mkdir()
    variants(tmp_path / "in", 200)
    result = with_own_mounts(script, tmp_path / "disk", WARPGUARD, tmp_path / "in", pattern)
    before, removed, after, verified, *explained, file_count = result.stdout.splitlines()
    assert int(before) == 0 < int(after)
    assert removed.startswith(f"Removed {200 - left} ")
    assert verified == f"Verified {left} of {left} entries"
    assert "[entry-missing]" in "".join(explained)
    assert int(file_count) == left
    assert ("the index stays as it was" in result.stderr) == (left == 199)
