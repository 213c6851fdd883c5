"""Runs the libFuzzer targets of tests/fuzz, under AddressSanitizer and UBSan."""

import fcntl
import os
import shutil

import pytest

from support.paths import BUILD, ROOT
from support.process import run
from support.samples import is_sanitized

FUZZ_BUILD = BUILD / "fuzzing"
CHECKS = "-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -g1"


def build(target):
    with (BUILD / "fuzzing.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (FUZZ_BUILD / "build.ninja").exists():
            options = "-Dfuzzing=true", "-Db_sanitize=address,undefined", "-Db_lundef=false"
            run("meson", "setup", FUZZ_BUILD, ROOT, *options, "-Doptimization=1",
                f"-Dc_args={CHECKS}", env={"CC": "clang"})  # fmt: skip
        run("ninja", "-C", FUZZ_BUILD, target, timeout=900)


def fuzz(name, seeds, folder, runs=20_000):
    """A short seeded run, or one of WARPGUARD_TEST_FUZZ_SECONDS. `seeds` are paths or bytes.

    An input that fails is left in `folder`.
    """
    if is_sanitized():
        pytest.skip("the fuzzers have a sanitized build of their own")
    target = f"tests/fuzz/fuzz_{name}"
    build(target)
    corpus = folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        if isinstance(seed, bytes):
            (corpus / str(number)).write_bytes(seed)
        else:
            shutil.copy(seed, corpus / str(number))
    seconds = int(os.environ.get("WARPGUARD_TEST_FUZZ_SECONDS", "0"))
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    limits = "-timeout=20", "-close_fd_mask=3"
    result = run(FUZZ_BUILD / target, *length, *limits, corpus, cwd=folder, timeout=seconds + 600)
    assert "DONE" in result.stderr
    print(*result.stderr.splitlines()[-2:], sep="\n")
