"""The table of live objects is true for each launch, and stays so while its kernel may run."""

from ctypes import c_void_p

from shim import cuda_api as api


def test_it_is_uploaded_only_when_it_is_needed_and_new(bounded):
    def scenario(cuda):
        kept = cuda.allocate(64)
        assert cuda.run("scale", kept[0]).snapshot() == [] and not cuda.uploads
        first = cuda.run("scale", 12345)
        assert kept in first.snapshot() and len(cuda.uploads) == 1
        first = cuda.run("gather")
        assert cuda.run("gather").table == first.table and not cuda.uploads
        passing = cuda.allocate(32)
        second = cuda.run("gather")
        assert passing in second.snapshot() and passing not in first.snapshot()
        cuda.free(passing)
        assert cuda.run("gather").table == first.table and not cuda.uploads
        assert not any(start <= first.table < end % 2**63 for start, end in second.snapshot())

    bounded.play(scenario)


def test_a_running_kernel_finds_what_is_allocated_after_its_launch(bounded):
    def scenario(cuda):
        launch = cuda.run("gather")
        late = [cuda.allocate(size) for size in range(1, 50)]
        for allocation in late[::2]:
            cuda.free(allocation)
        late = late[1::2] + [cuda.allocate(77)]
        assert sorted(launch.later()) == sorted(launch.snapshot() + late)

    bounded.play(scenario)


def test_it_stays_true_as_it_grows_and_as_its_slots_are_used_again(bounded):
    def scenario(cuda):
        import random

        random.seed(14)
        block, (allocated, freed), live = cuda.allocate(1 << 20), cuda.pool(), {}
        for step in range(300):
            for _ in range(50):
                start = block[0] + 64 * random.randrange(1 << 14)
                if live.pop(start, None):
                    freed(start)
                else:
                    live[start] = start + 1 + step % 32
                    allocated(start, live[start] - start)
            launch = cuda.run("gather")
            assert all(upload["bytes"] <= 1 << 16 for upload in cuda.uploads)
            if step % 20 == 0:
                inside = [entry for entry in launch.snapshot() if block[0] <= entry[0] < block[1]]
                assert inside == sorted(live.items())
        assert len(cuda.uploads) > 1, "the table never outgrew one copy"

    bounded.play(scenario)


def test_snapshots_take_little_memory_and_a_loop_uploads_none(bounded):
    def scenario(cuda):
        block, (allocated, freed) = cuda.allocate(1 << 20), cuda.pool()
        for number in range(1000):
            allocated(block[0] + 64 * number, 64)

        def uploads(sizes):
            found = []
            for size in sizes:
                allocated(block[1] - 1024, size)
                assert (block[1] - 1024, block[1] - 1024 + size) in cuda.run("gather").snapshot()
                found += [upload["uploads_to"] for upload in cuda.uploads]
                freed(block[1] - 1024)
            return found

        assert len(uploads(range(1, 61))) == 60 and not uploads(range(1, 61))
        assert len(set(uploads(range(1, 300)))) * 16_000 < 1.5 * 2**20

    bounded.play(scenario)


def test_a_kernel_that_is_only_confined_needs_no_upload_for_a_piece(bounded):
    def scenario(cuda):
        block, (allocated, _) = cuda.allocate(4096), cuda.pool()
        allocated(block[0], 8)
        assert block in cuda.run("scale", 12345).snapshot()
        allocated(block[0] + 64, 8)
        assert block in cuda.run("scale", 12345).snapshot() and not cuda.uploads
        assert (block[0] + 64, block[0] + 72) in cuda.run("gather").snapshot()

    bounded.play(scenario)


def test_a_snapshot_leaves_the_literals_of_other_modules_to_the_list(bounded):
    def scenario(cuda, has_list):
        def variables():
            start = cuda.get("cuModuleGetGlobal_v2", c_void_p(), cuda.module, b"counters")
            return [start, start + 40]  # where the stand-in has `$str`

        if not has_list:
            cuda.standin.standin_fail(b"cuMemHostRegister_v2", api.NOT_SUPPORTED)
        starts, other = variables(), cuda.module
        cuda.module = [cuda.load(cuda.cubin) for _ in range(2)][1]  # as they lie closely
        starts += variables()
        launch = cuda.run("gather")
        listed = [start in dict(launch.snapshot()) for start in starts]
        assert listed == [True, not has_list, True, True]
        assert not has_list or starts[1] in dict(launch.later())
        cuda.get("cuModuleGetGlobal_v2", c_void_p(), other, b"$str")
        assert starts[1] in dict(cuda.run("gather").snapshot()), "the program has asked for it"

    for has_list in (1, 0):
        bounded.play(scenario, has_list)


def test_no_stream_writes_a_table_that_another_may_be_reading(bounded):
    def scenario(cuda):
        import threading

        owners = {}

        def launch(stream, call="cuLaunchKernel"):
            cuda.ok("cuCtxSetCurrent", cuda.context)
            own = cuda.allocate(8)
            assert own in cuda.run("gather", 0, call, stream).snapshot()
            (upload,) = cuda.uploads
            return upload["uploads_to"], upload["stream"]

        def launch_alone(*arguments):
            table, stream = launch(*arguments)
            assert owners.setdefault(table, stream) == stream

        cuda.standin.standin_stall(1)
        for _ in range(20):
            stream = cuda.get("cuStreamCreate", 0)  # the same handle each time
            for _ in range(3):
                launch_alone(stream)
            cuda.ok("cuStreamDestroy_v2", stream)
            thread = threading.Thread(target=launch_alone, args=(None, "cuLaunchKernel_ptsz"))
            thread.start()
            thread.join()
        assert len(set(owners.values())) == 40
        cuda.standin.standin_stall(0)
        assert all(launch(cuda.get("cuStreamCreate", 0))[0] in owners for _ in range(20))

    bounded.play(scenario)


def test_if_an_upload_fails_the_kernel_still_finds_every_object(bounded):
    def scenario(cuda):
        cuda.run("gather")
        own = cuda.allocate(8)
        cuda.standin.standin_fail(b"cuMemcpyHtoDAsync_v2", 999)
        launch = cuda.run("gather")
        assert launch.snapshot() == [] and own in launch.later()
        assert own in cuda.run("gather").snapshot()

    bounded.play(scenario)


def test_a_host_that_cannot_register_memory_needs_the_upload(bounded):
    def scenario(cuda):
        cuda.standin.standin_fail(b"cuMemHostRegister_v2", api.NOT_SUPPORTED)
        own = cuda.allocate(8)
        launch = cuda.run("gather", own[0])
        assert launch.object == own and own in launch.snapshot() and not launch.records
        cuda.allocate(8)
        cuda.standin.standin_fail(b"cuMemcpyHtoDAsync_v2", 999)
        assert cuda.launch(cuda.kernel("gather")) == api.NOT_PERMITTED

    bounded.play(scenario)
    assert bounded.reasons() == ["driver-failed"]
