"""Images that hold nothing of WarpGuard, under podman with its CDI spec and the stand-in driver."""

import contextlib
import json
import shutil

import pytest

from deploy.podman import BASE, gpu_spec, installed
from support.paths import WARPGUARD
from support.process import run
from support.samples import add, cached, configure, cubin, digest, read_lines, variants


@pytest.fixture
def start(podman, portable, old, tmp_path):
    """Gives a function that loads modules in a container."""
    (tmp_path / "data").mkdir()
    shutil.copy(old.root / "load_modules", tmp_path / "data")
    shutil.copy(cubin(), tmp_path / "data" / "known")
    variants(tmp_path / "data", 1)[0].rename(tmp_path / "data" / "unknown")
    add(cubin())

    def start(*job, settings=(), flags=(), image=(BASE,), command=portable.command, status=0):
        specs = [gpu_spec(old.driver)]
        specs += [json.loads(run(command, "cdi", *settings).stdout)] if command else []
        with contextlib.ExitStack() as stack:
            devices = [stack.enter_context(installed(spec)) for spec in specs]
            place = f"-v={tmp_path}/data:/data:ro", "-w=/data"
            return podman.run(*devices, *place, *flags, *image, *job, status=status)

    return start


BOTH = "./load_modules", 1, "known", "unknown"


@pytest.mark.parametrize("is_portable", [False, True])
def test_strict_mode(is_portable, start, portable, tmp_path):
    (tmp_path / "warpguard").mkdir()
    log, identity = tmp_path / "warpguard" / "log", tmp_path / "id"
    result = start(
        *BOTH,
        settings=["--log", log],
        flags=[f"--cidfile={identity}", "--hostname=web"],
        command=portable.command if is_portable else WARPGUARD,
    )
    assert result.stdout.startswith("loading unknown gave CUDA error")
    load, refusal, end = read_lines(log)
    assert (load["digest"], load["outcome"]) == (digest(cubin()), "protected")
    assert (refusal["reason"], end["patched_modules"]) == ("entry-missing", 1)
    assert (refusal["host"], refusal["container"]) == ("web", identity.read_text())


def test_without_the_device_nothing_is_checked(start):
    result = start(*BOTH, command=None)
    assert result.stdout == result.stderr == ""


def test_the_container_is_named_in_its_own_cgroup_namespace(start, tmp_path):
    (tmp_path / "warpguard").mkdir()
    log, identity = tmp_path / "warpguard" / "log", tmp_path / "id"
    start(*BOTH, settings=["--log", log], flags=["--cgroupns=private", f"--cidfile={identity}"])
    assert read_lines(log)[0]["container"] == identity.read_text()


def test_only_auto_mode_can_change_the_cache(start, portable):
    start(portable.command, "add", "unknown", status=None)
    assert len(cached()) == 1
    assert start(*BOTH, settings=["--mode", "auto"]).stdout == ""
    assert len(cached()) == 2


def test_the_config_and_the_images_own_search_path(start, portable, tmp_path):
    flags = configure(tmp_path, f"admit_unmodified = {digest(tmp_path / 'data' / 'unknown')}")
    job = portable.command, "run", "sh", "-c", 'echo "$LD_LIBRARY_PATH"; "$@"', "sh", *BOTH
    result = start(*job, settings=flags, flags=["-e=LD_LIBRARY_PATH=/own"])
    assert result.stdout.endswith(":/own\n")
    assert "2 modules admitted (1 patched)" in result.stderr


def test_a_user_reads_the_cache_through_a_group(start, cache):
    run("chgrp", "-R", 4242, cache)
    run("chmod", "-R", "g+rX", cache)
    run("chmod", "-R", "a+rX", cache.parent / "data")
    assert "loading known" in start(*BOTH, flags=["--user=1000"]).stdout
    assert "loading known" not in start(*BOTH, flags=["--user=1000", "--group-add=4242"]).stdout


def test_an_image_with_glibc_2_28(start, old):
    options = {
        "image": old.image,
        "flags": ["-e=LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu"],
    }
    assert start(*BOTH, **options).stdout.startswith("loading unknown gave CUDA error")

    # The loader would skip this build's audit library, and the program would run unprotected.
    result = start("/lib64/libc.so.6", command=WARPGUARD, status=None, **options)
    assert result.returncode and "GNU C Library" not in result.stdout
    assert "hook" in result.stderr
