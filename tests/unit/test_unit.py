"""Runs the cmocka program that meson builds from each tests/unit/test_*.c."""

from pathlib import Path

import pytest

from support.paths import BUILD
from support.process import run

PROGRAMS = sorted(source.stem for source in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, tmp_path):
    result = run(BUILD / "tests" / "unit" / name, cwd=tmp_path)
    assert "[       OK ]" in result.stdout
