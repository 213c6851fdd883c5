"""Starts the tests that take longest first, so that none is left running alone at the end."""

import itertools
from pathlib import Path

HERE = Path(__file__).parent
LONG = "framework", "test_workload[", "torch", "tensor_has", "each_bug_is", "test_twins"


def pytest_collection_modifyitems(items):
    if not all(HERE in item.path.parents for item in items):
        return
    long = [item for item in items if any(word in item.name for word in LONG)]
    short = [item for item in items if item not in long]
    # A worker of pytest-xdist holds two tests at a time, so two long ones must not be neighbours.
    pairs = itertools.zip_longest(long, short)
    items[:] = [item for pair in pairs for item in pair if item]
