"""A guess is a live object that has the pointer, or else none."""

import ctypes


def test_a_parameter_is_guessed_only_inside_a_writable_object(bounded):
    def scenario(cuda):
        from launches.model import UNKNOWN

        live, gone = cuda.allocate(100), cuda.allocate(100)
        cuda.free(gone)
        for pointer in (live[0], live[1] - 1):
            assert cuda.run("guess", pointer).object == live
        for pointer in (live[0] - 1, live[1], gone[0], cuda.module + 64, 0):
            assert cuda.run("guess", pointer).object == UNKNOWN

    bounded.play(scenario)
    assert bounded.events("unresolved") == []


def test_a_variables_content_is_fetched_for_later_launches(bounded):
    def scenario(cuda):
        from launches.model import UNKNOWN

        # The stand-in puts the variable at its module's own address.
        held = ctypes.c_uint64.from_address(cuda.module + 8)
        first, second = cuda.allocate(100), cuda.allocate(200)

        def guesses(count):
            return [cuda.run("guess").range(112) for _ in range(count)]

        held.value = first[0] + 8
        assert guesses(4) == [UNKNOWN, first, first, first]
        held.value = second[0]
        assert guesses(5) == [first] * 4 + [second]
        graph = cuda.instantiate(cuda.graph(0, name="guess"))
        assert cuda.replay(graph)[0].range(112) == second
        cuda.free(second)
        assert guesses(1) == [cuda.replay(graph)[0].range(112)] == [UNKNOWN]

        allocated, _ = cuda.pool()
        allocated(first[0] + 16, 32)
        held.value = first[0] + 16
        assert guesses(8)[-1] == UNKNOWN, "a pool may lay it out anew under a graph"

    bounded.play(scenario)
