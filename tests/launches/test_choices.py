"""A choice has an object just where a launch leaves one open. The patcher made these layouts."""

from ctypes import addressof

import pytest
from verify.test_choices import patched

from shim import cuda_api as api


@pytest.fixture
def play(bounded, tmp_path):
    """A scenario is given each kernel's private offset, and the place of its choice's limit."""
    result = patched(tmp_path)
    places = {
        kernel["name"]: [kernel["private_offset"], kernel["bounds"]["limits"][-1]["place"]]
        for kernel in result.manifest["kernels"]
    }
    environment = {"BOUNDED_CUBIN": result.original}
    return lambda scenario, *more: bounded.play(scenario, places, *more, env=environment)


def test_a_batch_has_an_object_unless_it_is_a_table(bounded, play):
    def scenario(cuda, places):
        from launches.model import PRIVATE_OFFSETS, UNKNOWN

        PRIVATE_OFFSETS["batched"], place = places["batched"]
        start, end = cuda.allocate(100)
        for packed in (False, True):
            launch = cuda.run("batched", api.Arguments(start, 0, packed))
            assert launch.range(place) == (start, end - 4) and not launch.snapshot()
            for is_table in (1, -128):
                launch = cuda.run("batched", api.Arguments(start, is_table, packed))
                assert launch.range(place) == UNKNOWN and (start, end) in launch.snapshot()

    play(scenario)
    assert bounded.events("unresolved") == []


@pytest.mark.parametrize("is_address", [0, 1])
def test_a_word_without_an_object_matters_only_as_an_address(is_address, bounded, play):
    def scenario(cuda, places, is_address):
        from launches.model import PRIVATE_OFFSETS, UNKNOWN

        PRIVATE_OFFSETS["flagged"], place = places["flagged"]
        cuda.allocate(100)
        launch = cuda.run("flagged", api.Arguments(0x5000, is_address))
        assert launch.range(place) == UNKNOWN and bool(launch.snapshot()) == is_address

    play(scenario, is_address)
    assert len(bounded.events("unresolved")) == is_address


def test_open_cases_must_agree(play):
    def scenario(cuda, places):
        import struct
        from types import SimpleNamespace

        from launches.model import PRIVATE_OFFSETS, UNKNOWN, freed

        PRIVATE_OFFSETS["split"], place = places["split"]
        (a, end), (b, _), gone = cuda.allocate(100), cuda.allocate(200), cuda.allocate(300)
        cuda.free(gone)

        def limit(*values):
            buffer = api.memory(struct.pack("QQi", *values))
            each = api.pointers(*(addressof(buffer) + at for at in (0, 8, 16)))
            return cuda.run("split", SimpleNamespace(pointers=each, extra=None)).range(place)

        own = a, end - 4
        assert [limit(a, b, mode) for mode in (-(1 << 31), -1, 1)] == [own] * 3
        assert [limit(a, b, mode) for mode in (2, 256, (1 << 31) - 1)] == [UNKNOWN] * 3
        assert [limit(a, a + 8, 2), limit(a, 0, 2), limit(0, a, 2)] == [own] * 3
        assert [limit(a, gone[0], 2), limit(gone[0], a, 2), limit(0, a, 1)] == [UNKNOWN] * 3
        assert limit(gone[0], a, 1) == freed(gone[0])

    play(scenario)
