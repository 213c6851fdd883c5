"""The order of the tests, and compiling their programs where there is no GPU."""

import collections
import itertools
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LONG = "framework", "test_workload[", "torch", "tensor_has"


@pytest.fixture(autouse=True)
def only_compile(monkeypatch):
    """Under `run --compile-for`, a test ends when it starts anything but nvcc."""

    class Compiler(subprocess.Popen):
        def __init__(self, command, **options):
            if Path(command[0]).name != "nvcc":
                pytest.skip("only compiling")
            super().__init__(command, **options)

    if os.environ.get("WARPGUARD_TEST_COMPILE_FOR"):
        monkeypatch.setattr(subprocess, "Popen", Compiler)


def pytest_collection_modifyitems(items):
    """The longest start first, and then each test function's first case, its second, and so on.

    So no long test is left running alone at the end, and a run that is cut short has tried each.
    """
    if not all(HERE in item.path.parents for item in items):
        return
    counts = collections.defaultdict(itertools.count)
    turns = {item: next(counts[item.path, item.originalname]) for item in items}
    long = [item for item in items if any(word in item.name for word in LONG)]
    short = sorted((item for item in items if item not in long), key=turns.get)
    # A worker of pytest-xdist holds two tests at a time, so two long ones must not be neighbours.
    pairs = itertools.zip_longest(long, short)
    items[:] = [item for pair in pairs for item in pair if item]
