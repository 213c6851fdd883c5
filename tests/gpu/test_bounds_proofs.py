"""A guard that lets one word too many through is not taken for a proof."""

import pytest

from support.bounded import SOURCES, Bounded
from support.runs import build

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("case", range(4), ids=["guard", "minimum", "loop", "steps"])
def test_only_the_store_past_the_last_word_is_stopped(case, tmp_path):
    program = build("guards", SOURCES / "guards.cu")
    assert not Bounded(tmp_path, "writes", "auto", program, "twin", case, status=0).complaints()
    (found,) = Bounded(tmp_path, "writes", "auto", program, "bug", case, status=1).violations
    assert (found["reason"], found["action"]) == ("shared-out-of-bounds", "trapped")
