import pytest

from launches.bench import Bounded


@pytest.fixture
def bounded(tmp_path):
    return Bounded(tmp_path)
