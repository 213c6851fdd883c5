"""Each memory error is stopped and named, and what only resembles one is not."""

import ctypes
import json
import os
from ctypes import addressof, byref, c_size_t, c_void_p

import pytest

from guard.guarded import PAGE, TYPED, kernels
from shim import cuda_api as api
from support.process import warpguard

# How each kind is allocated and freed. Every call takes a spare last argument or ignores it.
KINDS = {
    "plain": ("cuMemAlloc_v2", "cuMemFree_v2"),
    "managed": ("cuMemAllocManaged", "cuMemFree_v2"),
    "stream-ordered": ("cuMemAllocAsync", "cuMemFreeAsync"),
    "pinned": ("cuMemHostAlloc", "cuMemFreeHost"),
}


def reasons(violations):
    return [violation["reason"] for violation in violations]


@pytest.mark.parametrize("size", [1000, PAGE + 1000])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_exact_bounds_and_liveness(guarded, kind, size):
    def scenario(cuda, path, name, allocate, free, size):
        cuda.start()
        kernel = cuda.function(path, name)
        start = cuda.get(allocate, size, 0)
        cuda.ok("cuMemsetD8_v2", start, 1, size)
        assert cuda.launch(kernel, arguments=api.Arguments(start)) == 0
        assert cuda.cuMemsetD8_v2(start + 1, 1, size) == api.NOT_PERMITTED
        assert getattr(cuda, free)(start + 8, 0) == api.NOT_PERMITTED
        cuda.ok(free, start, 0)
        assert cuda.launch(kernel, arguments=api.Arguments(start + 8)) == api.NOT_PERMITTED
        assert cuda.cuMemsetD8_v2(start, 1, 1) == api.NOT_PERMITTED
        assert getattr(cuda, free)(start, 0) == api.NOT_PERMITTED
        cuda.ok(free, 0, 0)

    found = guarded.stops(scenario, kernels(), TYPED, *KINDS[kind], size)
    expected = "out-of-bounds invalid-free use-after-free use-after-free double-free"
    assert reasons(found) == expected.split()
    assert {(item["kind"], item["size"], item["action"]) for item in found} == {
        (kind, size, "trapped")
    }
    assert all("libffi" in item["allocated_at"].split(" < ")[0] for item in found)
    assert ["freed_at" in item for item in found] == [False, False, True, True, True]
    assert found[2]["message"].startswith("argument 1 of kernel typed(int*, char) points 8 bytes")
    assert len(guarded.launches()) == 1


def test_pitched_memory_ends_with_its_last_row(guarded):
    def scenario(cuda):
        cuda.start()
        pitch = c_size_t()
        start = cuda.get("cuMemAllocPitch_v2", byref(pitch), 600, 3, 4)
        assert pitch.value == 1024
        cuda.ok("cuMemsetD2D8_v2", start, pitch, 0, 1024, 3)
        assert cuda.cuMemsetD2D8_v2(start, pitch, 0, 1, 4) == api.NOT_PERMITTED
        assert cuda.cuMemAllocPitch_v2(byref(c_void_p()), byref(pitch), 8, 3, 5) == 1

    (found,) = guarded.stops(scenario)
    assert "ends 1 past the end of the pitched allocation of 3072 bytes" in found["message"]


def test_the_programs_own_mappings_join_up_and_end(guarded):
    def scenario(cuda, path, name, page):
        cuda.start()
        start = cuda.get("cuMemAddressReserve", 3 * page, 0, 0, 0)
        for piece in (start, start + page):
            cuda.ok("cuMemMap", piece, page, 0, cuda.get("cuMemCreate", page, 0, 0), 0)
        cuda.ok("cuMemsetD32_v2", start, 0, 2 * page // 4)
        assert cuda.cuMemsetD32_v2(start + 4, 0, 2 * page // 4) == api.NOT_PERMITTED
        cuda.ok("cuMemUnmap", start, 2 * page)
        late = api.Arguments(start + page + 4)
        assert cuda.launch(cuda.function(path, name), arguments=late) == api.NOT_PERMITTED
        assert cuda.cuMemUnmap(start, page) == api.NOT_PERMITTED

    found = guarded.stops(scenario, kernels(), TYPED, PAGE)
    assert reasons(found) == ["out-of-bounds", "use-after-free", "double-free"]


def test_a_free_of_foreign_memory_or_by_the_wrong_call_is_invalid(guarded):
    def scenario(cuda):
        cuda.start()
        assert cuda.cuMemFree_v2(addressof(api.memory(b"host"))) == api.NOT_PERMITTED
        assert cuda.cuMemFree_v2(cuda.get("cuMemHostAlloc", 8, 0)) == api.NOT_PERMITTED
        assert cuda.cuMemFreeHost(cuda.get("cuMemAlloc_v2", 8)) == api.NOT_PERMITTED

    assert reasons(guarded.stops(scenario)) == ["invalid-free"] * 3


def test_every_form_of_copy_and_memset_is_checked(guarded):
    def scenario(cuda, path):
        import struct

        def box(to, source, rows, depth=None):
            """A CUDA_MEMCPY2D, or a CUDA_MEMCPY3D, of rows of 16 bytes."""
            if depth is None:
                sides = [word for at in (source, to) for word in (0, 0, 2, 0, at, 0, 16)]
                return api.memory(struct.pack("16Q", *sides, 16, rows))
            sides = [w for at in (source, to) for w in (0, 0, 0, 0, 2, 0, at, 0, 0, 16, rows)]
            return api.memory(struct.pack("25Q", *sides, 16, rows, depth))

        def nodes(kind, content):
            """Each generic call, with a node of this type. The stand-in writes to each."""
            added = byref(c_void_p())
            for name, before in [
                ("cuGraphAddNode", (added, 1, 0, 0)),
                ("cuGraphAddNode_v2", (added, 1, 0, 0, 0)),
                ("cuGraphAddNode_v3", (added, 1, 0, 0, 0)),
                ("cuGraphNodeSetParams", (1,)),
                ("cuGraphNodeSetParams_v2", (1,)),
                ("cuGraphExecNodeSetParams", (1, 1)),
            ]:
                yield name, (*before, api.memory(struct.pack("i12x240s", kind, content)))

        def forms(at, room, size):
            """Each call, with arguments that use `size` bytes at `at`."""
            rows = size // 16
            for to, source in ((at, room), (room, at)):
                for name in ("", "DtoD", "HtoD", "DtoH"):
                    yield f"cuMemcpy{name}", (to, source, size)
                yield "cuMemcpyPeer", (to, 0, source, 0, size)
                for name in ("2D", "2DUnaligned"):
                    yield f"cuMemcpy{name}", (box(to, source, rows),)
                for name in ("3D", "3DPeer"):
                    yield f"cuMemcpy{name}", (box(to, source, 1, rows),)
                lists = api.pointers(room, to), api.pointers(room, source), api.pointers(1, size)
                yield "cuMemcpyBatch", (*lists, 2)
                sides = [word for side in (source, to) for word in (1, side, 0, 0, 0)]
                operation = api.memory(struct.pack("14Q", *sides, 16, rows, 1, 0))
                yield "cuMemcpy3DBatch", (1, operation)
                yield "cuMemcpy3DWithAttributes", (operation,)
                yield "cuMemcpyWithAttributes", (to, source, size)
                fabric = api.memory(struct.pack("8Q", 1, source, 0, 1, to, 0, size, 0))
                yield "cuFabricCpyBatch", (1, fabric)
                yield from nodes(1, bytes(16) + box(to, source, rows, 1).raw)
                yield from nodes(14, struct.pack("4Q", 2, *map(ctypes.addressof, lists)))
                yield from nodes(18, struct.pack("2Q", 1, ctypes.addressof(fabric)))
                yield "cuGraphAddMemcpyNode", (0, 0, 0, 0, box(to, source, rows, 1))
            for name in ("DtoA", "HtoA"):
                yield f"cuMemcpy{name}", (0, 0, at, size)
            for name in ("AtoD", "AtoH"):
                yield f"cuMemcpy{name}", (at, 0, 0, size)
            for width in (1, 2, 4):
                yield f"cuMemsetD{8 * width}", (at, 0, size // width)
                yield f"cuMemsetD2D{8 * width}", (at, 16, 0, 16 // width, rows)
            node = api.memory(struct.pack("QQIIQQ", at, 16, 0, 4, 4, rows))
            yield "cuGraphAddMemsetNode", (0, 0, 0, 0, node)
            yield from nodes(2, node.raw)

        cuda.start()
        standin = ctypes.CDLL(path)
        start, room = cuda.get("cuMemAlloc_v2", 64), cuda.get("cuMemAlloc_v2", 4096)
        endings = "", "_ptds", "_v2", "_v2_ptds", "Async", "Async_ptsz", "Async_v2", "Async_v2_ptsz"
        tried = set()
        for size, expected in ((64, 0), (80, api.NOT_PERMITTED)):
            for stem, arguments in forms(start, room, size):
                for name in (stem + ending for ending in (endings if "Node" not in stem else [""])):
                    if hasattr(standin, name):
                        assert getattr(cuda, name)(*arguments, *[0] * 5) == expected, name
                        tried.add(name)
        print(len(tried))

    result = guarded.play(scenario, guarded.standin, status=1)
    assert result.stdout == "92\n", result.stderr
    assert set(guarded.reasons("violation")) == {"out-of-bounds"}


@pytest.mark.parametrize("ending", ["free", "synchronize", "reset", "exit"])
@pytest.mark.parametrize(
    ("size", "offset"),
    [(1001, 1001), (1024, 1055), (1024, -1), (PAGE + 3, PAGE + 3), (PAGE + 3, -9)],
)
def test_a_write_into_padding_is_found(guarded, size, offset, ending):
    def scenario(cuda, path, size, offset, ending):
        cuda.start()
        start = cuda.get("cuMemAlloc_v2", size)
        assert cuda.launch(cuda.function(path, "untyped")) == 0
        ctypes.memset(start, 0, size)
        ctypes.memset(start + offset, 0, 1)
        if ending == "free":
            assert cuda.cuMemFree_v2(start) == api.NOT_PERMITTED
        elif ending == "synchronize":
            assert cuda.cuCtxSynchronize() == api.NOT_PERMITTED
        elif ending == "reset":
            cuda.ok("cuDevicePrimaryCtxReset_v2", 0)

    (found,) = guarded.stops(scenario, kernels(), size, offset, ending)
    assert found["reason"] == "out-of-bounds"
    assert int(found["address"], 16) - int(found["allocation"], 16) == offset


def test_one_allocations_canary_does_not_pass_for_anothers(guarded):
    def scenario(cuda):
        cuda.start()
        ctypes.memmove(cuda.get("cuMemAlloc_v2", 100), cuda.get("cuMemAlloc_v2", 100), 104)

    assert reasons(guarded.stops(scenario)) == ["out-of-bounds"]


@pytest.mark.parametrize("later_allocations", [0, 10])
def test_a_write_to_a_freed_slot_is_found(guarded, later_allocations):
    def scenario(cuda, later_allocations):
        cuda.start()
        start = cuda.get("cuMemAlloc_v2", 1000)
        cuda.ok("cuMemFree_v2", start)
        ctypes.memset(start + 500, 0, 4)
        for _ in range(later_allocations):  # enough to fill the page, and have it unmapped
            cuda.ok("cuMemFree_v2", cuda.get("cuMemAlloc_v2", 500_000))

    (found,) = guarded.stops(scenario, later_allocations)
    assert found["reason"] == "use-after-free" and "offsets 500 to 503" in found["message"]


def test_every_launch_route_stops_a_freed_pointer(guarded):
    def scenario(cuda, path, name):
        cuda.start()
        freed = cuda.get("cuMemAlloc_v2", 64)
        cuda.ok("cuMemFree_v2", freed)
        for load in ("cuModuleLoadData", "cuLibraryLoadData"):
            kernel = cuda.function(path, name, load)
            for call, packed in api.ROUTES:
                if call not in api.LEGACY_LAUNCHES:
                    arguments = api.Arguments(freed, packed=packed)
                    assert cuda.launch(kernel, call, arguments) == api.NOT_PERMITTED, call

    assert reasons(guarded.stops(scenario, kernels(), TYPED)) == ["use-after-free"]
    assert guarded.launches() == []
    assert guarded.count("violations_trapped") == 2 * (len(api.ROUTES) - len(api.LEGACY_LAUNCHES))


@pytest.mark.parametrize("name", ["_Z7integeryc", "_Z7wrapped6Holderc", "untyped"])
def test_a_word_not_declared_a_pointer_stops_nothing_but_explains_a_fault(guarded, name):
    def scenario(cuda, path, typed, name, standin):
        cuda.start()
        freed = cuda.get("cuMemAlloc_v2", 4 << 20)
        cuda.ok("cuMemFree_v2", freed)
        # The stand-in gives the second kernel the first one's handle.
        module = cuda.load(path)
        assert cuda.launch(cuda.get("cuModuleGetFunction", module, typed.encode())) == 0
        cuda.ok("cuModuleUnload", module)
        assert cuda.launch(cuda.function(path, name), arguments=api.Arguments(freed)) == 0
        if standin:
            api.Cuda(standin).standin_fault()
        assert cuda.cuCtxSynchronize() == cuda.cuCtxSynchronize() == (700 if standin else 0)

    guarded.passes(scenario, kernels(), TYPED, name, None)
    assert guarded.count("stale_arguments") == 1
    (found,) = guarded.stops(scenario, kernels(), TYPED, name, guarded.standin)
    assert found["reason"] == "memory-fault" and found["size"] == 4 << 20 and found["freed_at"]


@pytest.mark.parametrize("mode", ["auto", "diagnostic"])
@pytest.mark.parametrize("ending", ["launch", "exit"])
def test_a_fault_is_trapped_in_every_mode(guarded, mode, ending):
    def scenario(cuda, path, standin, ending):
        cuda.start()
        cuda.get("cuMemAlloc_v2", 4 << 20)
        kernel = cuda.function(path, "untyped")
        assert cuda.launch(kernel) == 0
        api.Cuda(standin).standin_fault()
        if ending == "launch":
            assert cuda.launch(kernel) == 700
            os._exit(0)

    (found,) = guarded.stops(scenario, kernels(), guarded.standin, ending, mode=mode)
    assert (found["reason"], found["action"]) == ("memory-fault", "trapped")
    assert found["message"].endswith("the last one launched was untyped")


def test_host_memory_at_a_freed_address_is_no_use_after_free(guarded):
    def scenario(cuda, path, name):
        cuda.start()
        kernel = cuda.function(path, name)
        start = cuda.get("cuMemAllocManaged", 1 << 20, 1)
        cuda.ok("cuMemFree_v2", start)
        mmap = ctypes.CDLL(None).mmap
        mmap.restype = c_void_p
        fixed_private_anonymous = 0x100022
        assert mmap(c_void_p(start), 4096, 3, fixed_private_anonymous, -1, 0) == start
        assert cuda.launch(kernel, arguments=api.Arguments(start)) == 0
        cuda.ok("cuMemcpyHtoD_v2", cuda.get("cuMemAlloc_v2", 8), start, 8)

    guarded.passes(scenario, kernels(), TYPED)


def misbehave(cuda, expected_copy, expected_free):
    cuda.start()
    start = cuda.get("cuMemAlloc_v2", 100)
    for _ in range(3):
        assert cuda.cuMemsetD32_v2(start, 0, 26) == expected_copy
    cuda.ok("cuMemFree_v2", start)
    assert cuda.cuMemFree_v2(start) == expected_free


def test_diagnostic_mode_records_and_goes_on(guarded):
    result = guarded.play(misbehave, 0, api.INVALID_VALUE, mode="diagnostic")
    assert [item["action"] for item in guarded.events("violation")] == ["continued"] * 2
    assert "4 violations, 1 allocation guarded (1 sharing a page, 0 unfenced)" in result.stderr


def test_findings_reach_the_terminal_the_stats_and_the_report(guarded):
    result = guarded.play(misbehave, api.NOT_PERMITTED, api.NOT_PERMITTED, status=1, mode="strict")
    line = result.stderr.splitlines()[1]
    assert line.startswith("warpguard: violation (trapped) [double-free]: cuMemFree was given the")
    assert "; allocated at " in line and "; freed at " in line
    stats = json.loads(warpguard("stats", "--json", guarded.log).stdout)
    assert stats["violation_count"] == len(stats["memory_errors"]) == 2
    assert stats["reasons"] == {"out-of-bounds": 1, "double-free": 1}
    page = warpguard("report", guarded.log).stdout
    assert "Memory errors" in page and "ends 4 past the end of the plain allocation" in page


def test_the_guard_is_off_unless_a_flag_variable_or_file_asks(guarded):
    guarded.passes(misbehave, 0, api.INVALID_VALUE, flags=())
    assert guarded.traced("grants") == []
    stopped = misbehave, api.NOT_PERMITTED, api.NOT_PERMITTED
    assert guarded.stops(*stopped, flags=(), env={"WARPGUARD_GUARD": "on"})
    guarded.configure("guard = on")
    assert guarded.stops(*stopped, flags=())
