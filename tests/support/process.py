"""Running programs, with their output in the failure message."""

import os
import subprocess

from support.paths import WARPGUARD


def run(*command, status=0, env=None, timeout=300, **options):
    """Run a command and demand `status`, unless that is None. `env` adds to the environment."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
        errors="backslashreplace",
        timeout=timeout,
        check=False,
        **options,
    )
    assert status in (None, result.returncode), (
        f"{' '.join(words)} gave {result.returncode}, not {status}\n{result.stdout}{result.stderr}"
    )
    return result


def warpguard(*arguments, **options):
    """Run the command under test. Each test has a cache of its own: see conftest.py."""
    return run(WARPGUARD, *arguments, **options)
