"""Running a test's inner function in a fresh process, since the shim's state is per process."""

import functools
import inspect
import json
import os
import re
import sys
import textwrap
from pathlib import Path

from support.paths import ROOT, SHIM
from support.process import run


def scenario_command(function, arguments, library, wrapper="shim.cuda_api.Cuda"):
    """The command that calls function(cuda, *arguments), where `cuda` is a `wrapper`.

    The function sees no name of its own module: only `api`, which is cuda_api, and those below.
    """
    plain = [str(item.absolute()) if isinstance(item, Path) else item for item in arguments]
    program = "\n".join(
        [
            f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})",
            "import ctypes, os",
            "from ctypes import addressof, byref, c_size_t, c_void_p",
            "from pathlib import Path",
            "from shim import cuda_api as api",
            f"import {wrapper.rpartition('.')[0]}",
            textwrap.dedent(inspect.getsource(function)),
            f"{function.__name__}({wrapper}({str(library)!r}), *{plain!r})",
        ]
    )
    return [sys.executable, "-S", "-c", program]


@functools.cache
def sanitizer_environment():
    """A sanitized shim needs its runtime loaded first. Python's own leaks are not ours."""
    runtimes = re.findall(r"=> (\S*lib(?:asan|clang_rt\.asan)\S*)", run("ldd", SHIM).stdout)
    options = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
    return {"LD_PRELOAD": runtimes[0], "ASAN_OPTIONS": options} if runtimes else {}


def read_lines(path):
    """A JSON Lines file's objects. No file means none."""
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
