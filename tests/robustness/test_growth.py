"""Ten times the input takes about ten times the time and memory. `-s` prints the figures."""

import pytest

from support import shapes
from support.measure import measure
from support.samples import is_sanitized


def cost_of_adding(shape, count, folder):
    cost = measure("add", "--arch", "sm_90", "--jobs", 1, shapes.write(shape, count, folder))
    assert cost.status == 0, cost.output
    assert "(1 patched)" in cost.output
    assert " 0 gaps" in cost.output
    return cost


def costs(shape, count, folder):
    if is_sanitized():
        pytest.skip("the sanitizers distort both figures")
    small, large = (cost_of_adding(shape, size, folder) for size in (count, 10 * count))
    print(f"{shape.__name__}: {count} take {small}; {10 * count} take {large}")
    return small, large


@pytest.mark.parametrize("shape", shapes.LINEAR)
def test_cost_is_linear(shape, tmp_path):
    small, large = costs(shape, 1000, tmp_path)
    # Quadratic work would give 100. The slack is for a busy machine and a coarse clock.
    assert large.seconds < 30 * max(small.seconds, 0.05)
    assert large.mebibytes < 12 * small.mebibytes
