"""Each kind of memory is an object, exact to the byte, for just as long as it lives."""

import ctypes
import os
from ctypes import addressof, byref, c_size_t, c_void_p

import pytest

from shim import cuda_api as api
from support.paths import ROOT
from support.process import run


@pytest.mark.parametrize("guard", ["off", "on"])
def test_each_kind_begins_and_ends(bounded, guard):
    def scenario(cuda):
        import struct

        from launches.model import freed

        host = api.memory(bytes(1000))
        part = struct.pack("QQ72x", 0, 1000)

        def register():
            cuda.ok("cuMemHostRegister_v2", host, 1000, 0)
            return addressof(host)

        def unmap(start):
            cuda.ok("cuGraphicsUnmapResources", 1, api.pointers(start), None)

        kinds = [
            (("cuMemAlloc_v2", 1000), "cuMemFree_v2"),
            (("cuMemAllocManaged", 1000, 1), "cuMemFree_v2"),
            (("cuMemAllocHost_v2", 1000), "cuMemFreeHost"),
            (("cuMemHostAlloc", 1000, 0), "cuMemFreeHost"),
            (("cuMemAllocAsync", 1000, None), "cuMemFreeAsync"),
            (("cuMemAllocFromPoolAsync", 1000, 1, None), "cuMemFreeAsync"),
            (("cuMemPoolImportPointer", 1, None), "cuMemFreeAsync"),
            (("cuExternalMemoryGetMappedBuffer", 1, part), "cuMemFree_v2"),
            (("cuGraphicsResourceGetMappedPointer_v2", None, 1 << 40), unmap),
            (register, "cuMemHostUnregister"),
        ]
        for begin, end in kinds:
            start = begin() if callable(begin) else cuda.get(*begin)
            launch = cuda.run("gather", start)
            assert launch.object == (start, start + 1000), begin
            assert launch.object in launch.snapshot(), begin
            end(start) if callable(end) else cuda.ok(end, start, None)
            launch = cuda.run("gather", start)
            assert launch.object == freed(start), begin
            assert len(launch.snapshot()) == 3, "the variables, and nothing of the shim's own"

        start = cuda.get("cuMemAllocPitch_v2", byref(c_size_t()), 1000, 3, 4)
        assert cuda.run("scale", start).object == (start, start + 3072)

    bounded.play(scenario, env={"WARPGUARD_GUARD": guard})
    assert bounded.events("violation") == []


def test_memory_of_another_process_lives_until_its_last_close(bounded):
    def scenario(cuda):
        from launches.model import freed

        class Handle(ctypes.Structure):
            _fields_ = [("bytes", ctypes.c_char * 64)]

        (start,) = {cuda.get("cuIpcOpenMemHandle", Handle(), 0) for _ in range(2)}
        for left in ((start, start + 1000), freed(start)):
            cuda.ok("cuIpcCloseMemHandle", start)
            assert cuda.run("scale", start).object == left

    bounded.play(scenario)


def test_mappings_join_split_and_become_read_only(bounded):
    def scenario(cuda):
        import struct

        from launches.model import READ_ONLY, freed

        page = 2 << 20
        start = cuda.get("cuMemAddressReserve", 4 * page, 0, 0, 0)

        def allow(number, device, flags):
            access = struct.pack("3i", 1, device, flags)
            cuda.ok("cuMemSetAccess", start + number * page, page, access, 1)

        def objects():
            found = cuda.run("gather").snapshot()
            return [(a - start, b - start) for a, b in found if 0 <= a - start < 4 * page]

        for number in (0, 2, 1):
            handle = cuda.get("cuMemCreate", page, None, 0)
            cuda.ok("cuMemMap", start + number * page, page, 0, handle, 0)
            allow(number, 0, 3)
        allow(2, 1, 1)
        assert objects() == [(0, 3 * page)], "one GPU may still write"
        assert cuda.run("scale", start + 2 * page).object == (start, start + 3 * page)
        allow(2, 0, 1)
        assert objects() == [(0, 2 * page), (2 * page, 3 * page + READ_ONLY)]
        cuda.ok("cuMemUnmap", start, page)
        assert objects()[0] == (page, 2 * page)
        assert cuda.run("scale", start).object == freed(start)

    bounded.play(scenario)


def test_spacing_is_asked_of_the_driver_and_hidden_from_the_program(bounded):
    def scenario(cuda):
        def size(of, start):
            found = c_size_t()
            of.get("cuMemGetAddressRange_v2", byref(found), start)
            assert of.get("cuPointerGetAttribute", 12, start) == found.value
            return found.value

        for asked, given in ((1000, 1000), (1024, 1056)):
            start, end = cuda.allocate(asked)
            assert (size(cuda, start), size(cuda.standin, start)) == (asked, given)
            assert cuda.run("scale", end).object == (start, end)
        cuda.standin.standin_fail(b"cuMemAlloc_v2", api.OUT_OF_MEMORY)
        assert size(cuda.standin, cuda.allocate(1024)[0]) == 1024

    bounded.play(scenario)


def test_a_capture_tells_apart_what_it_allocates_at_one_address(bounded):
    def scenario(cuda):
        graph, starts = cuda.get("cuGraphCreate", 0), set()
        cuda.ok("cuStreamBeginCaptureToGraph", None, graph, None, None, 0, 0)
        for size in (1000, 3000, 100):
            starts.add(start := cuda.get("cuMemAllocAsync", size, None))
            assert cuda.launch(cuda.kernel(), arguments=api.Arguments(start)) == 0
            cuda.ok("cuMemFreeAsync", start, None)
        cuda.ok("cuStreamEndCapture", None, byref(c_void_p()))
        assert starts == {start}
        launches = cuda.replay(cuda.instantiate(graph))
        assert [launch.object[1] - start for launch in launches] == [1000, 3000, 100]
        assert cuda.run("scale", start).object == (start, start + 3000)

    bounded.play(scenario)


def test_a_pools_pieces_are_objects_and_its_gaps_are_not(bounded):
    def scenario(cuda):
        from launches.model import UNKNOWN, freed

        allocated, free = cuda.pool()
        start, end = block = cuda.allocate(4096)
        allocated(start + 512, 100)
        allocated(start + 1024, 200)
        for address, size in ((end - 8, 9), (None, 8), (start, 0), (start, 2**64 - 1)):
            allocated(address, size)
        free(start + 513)
        launch = cuda.run("gather", start + 512)
        assert launch.object == (start + 512, start + 612)
        assert [b - a for a, b in launch.snapshot() if start <= a < end] == [100, 200]
        assert cuda.run("scale", start).object == UNKNOWN
        free(start + 512)
        assert cuda.run("scale", start + 512).object == freed(start + 512)
        cuda.free(block)
        assert cuda.run("scale", start + 1024).object == freed(start + 1024)

        pageable = addressof(kept := api.memory(bytes(64)))
        assert cuda.run("scale", pageable).object == UNKNOWN
        allocated(kept, 64)
        assert cuda.run("scale", pageable).object == (pageable, pageable + 64)
        free(kept)
        assert cuda.run("scale", pageable).object == freed(pageable)

    bounded.play(scenario)


def test_variables_are_found_late_and_end_with_their_module(bounded):
    def scenario(cuda):
        from launches.model import READ_ONLY

        other = [cuda.load(cuda.cubin) for _ in range(2)][1]  # the stand-in packs them closely
        before = set(cuda.run("gather").snapshot())
        assert sorted(end - start for start, end in before) == [5, 24, 16 + READ_ONLY]
        start = cuda.get("cuModuleGetGlobal_v2", None, other, b"counters")
        assert cuda.run("scale", start + 1).object == (start, start + 24)
        assert len(set(cuda.run("gather").snapshot()) - before) == 2
        cuda.ok("cuModuleUnload", other)
        assert set(cuda.run("gather").snapshot()) == before

    bounded.play(scenario)


def test_a_reset_ends_only_what_its_context_owned(bounded):
    def scenario(cuda):
        from launches.model import freed

        own, pooled = cuda.allocate(100), cuda.get("cuMemAllocAsync", 100, None)
        cuda.start(1)
        other = cuda.allocate(100)
        cuda.ok("cuDevicePrimaryCtxReset_v2", 0)
        cuda.module = cuda.load(cuda.cubin)
        found = [cuda.run("scale", start).object for start in (own[0], pooled, other[0])]
        assert found == [freed(own[0]), (pooled, pooled + 100), other]

    bounded.play(scenario, env={"STANDIN_GPUS": "90,90"})


def test_a_forked_child_has_none_of_its_parents_objects(bounded):
    def scenario(cuda):
        from launches.model import UNKNOWN

        inherited = cuda.allocate(100)
        if (child := os.fork()) == 0:
            own = cuda.allocate(100)
            found = [cuda.run("scale", start).object for start, _ in (inherited, own)]
            os._exit(found != [UNKNOWN, own])
        assert os.waitpid(child, 0)[1] == 0
        assert cuda.run("scale", inherited[0]).object == inherited

    bounded.play(scenario)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_pool_header_reaches_the_shim_and_needs_none(bounded, language, tmp_path):
    def scenario(cuda, library):
        start, _ = cuda.allocate(4096)
        pool = api.Cuda(library)
        pool.give(start, 100)
        assert cuda.run("scale", start).object == (start, start + 100)
        pool.take(start)
        assert cuda.run("scale", start).object[1] == 1

    source = """
        #include <warpguard_pool.h>
        void give(void *piece, size_t size) __asm__("give"), take(void *piece) __asm__("take");
        void give(void *piece, size_t size) { warpguard_pool_allocated(piece, size); }
        void take(void *piece) { warpguard_pool_freed(piece); }
        int main(void) { char piece = 0; give(&piece, 1); take(&piece); return 0; }
    """
    (tmp_path / "pool.c").write_text(source)
    flags = "-Wall", "-Wextra", "-Werror", "-I", ROOT / "abi", "-x", language, tmp_path / "pool.c"
    run("cc", *flags, "-o", tmp_path / "alone")
    run("cc", *flags, "-shared", "-fPIC", "-o", tmp_path / "pool.so")
    run(tmp_path / "alone")
    bounded.play(scenario, tmp_path / "pool.so")
