"""Following PyTorch's allocator, here a small one of the same shape."""

import ctypes
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import pytest
from shim.scenario import sanitizer_environment

from shim import cuda_api as api
from support.process import run


def build(folder, *flags):
    command = "c++", "-std=c++17", "-shared", "-fPIC", Path(__file__).with_name("allocator.cpp")
    run(*command, "-DPROFILER", "-o", folder / "libc10.so")
    run(*command, *flags, folder / "libc10.so", "-o", folder / "libc10_cuda.so")
    return folder / "libc10_cuda.so"


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_each_tensor_is_an_object(bounded, binding, tmp_path):
    def scenario(cuda, library):
        from launches.model import freed

        torch = ctypes.CDLL(library)
        torch.take.restype = torch.take_raw.restype = c_void_p
        start, end = cuda.allocate(1 << 20)
        torch.use_block(c_void_p(start))

        def size_at(pointer):
            low, high = cuda.run("scale", pointer).object
            return high - low

        tensor = torch.take(c_size_t(401))
        assert torch.take(c_size_t(1 << 50)) is None, "it throws"
        assert torch.take(c_size_t(13)) is None, "and the next block is not of that size"
        assert [size_at(tensor), size_at(torch.take_raw(c_size_t(600)))] == [401, 1024]
        torch.give_back(c_void_p(tensor))
        assert cuda.run("scale", tensor).object == freed(tensor)
        assert ctypes.c_int64.in_dll(torch, "reported").value == 1024, "the profiler still hears"

        graph = cuda.get("cuGraphCreate", 0)
        cuda.ok("cuStreamBeginCaptureToGraph", None, graph, None, None, 0, 0)
        tensor = torch.take(c_size_t(100))
        assert cuda.launch(cuda.kernel(), arguments=api.Arguments(tensor + 1)) == 0
        torch.give_back(c_void_p(tensor))
        cuda.ok("cuStreamEndCapture", None, byref(c_void_p()))
        assert cuda.replay(cuda.instantiate(graph))[0].object == (tensor, tensor + 100)
        # torch.compile makes tensors of a replay's results, and does not tell its allocator.
        assert size_at(tensor) == size_at(torch.take(c_size_t(8))) == end - start

    # A sanitizer lets exceptions be thrown only if their library was there when it started.
    env = {"LD_PRELOAD": sanitizer_environment().get("LD_PRELOAD", "") + " libstdc++.so.6"}
    library = build(tmp_path, f"-Wl,-z,relro,-z,{binding}")
    assert bounded.play(scenario, library, env=env).stderr == ""


def test_no_page_is_spent_to_keep_its_blocks_apart(bounded, tmp_path):
    def scenario(cuda, library):
        torch, block, size = ctypes.CDLL(library), c_void_p(), c_size_t(2 << 20)

        def asked(start):
            found = c_size_t()
            assert cuda.standin.cuMemGetAddressRange_v2(byref(start), byref(found), start) == 0
            return found.value - size.value

        torch.new_block(cuda.library.cuMemAlloc_v2, size, byref(block))
        assert [asked(block), asked(c_void_p(cuda.allocate(size.value)[0]))] == [0, 32]

    bounded.play(scenario, build(tmp_path))


def test_an_unknown_allocator_keeps_its_blocks_and_gets_advice(bounded, tmp_path):
    def scenario(cuda, library):
        ctypes.CDLL(library)
        for block in (cuda.allocate(4096), cuda.allocate(4096)):
            assert cuda.run("scale", block[0] + 512).object == block

    said = bounded.play(scenario, build(tmp_path, "-DSILENT")).stderr
    assert said.count("set PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync") == 1
