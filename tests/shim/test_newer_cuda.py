"""The calls and the kinds of image that came after CUDA 13.0."""

import ctypes
import struct
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import pytest

from shim import cuda_api as api
from shim.bench import (
    STANDIN,
    concatenated,
    digest,
    fatbin,
    job_digest,
    module_digest,
    original,
    patched,
    private_param,
    ptx,
)
from support.paths import ROOT
from support.process import run, warpguard
from support.samples import as_json, cached
from support.toolkit import newest, nvcc

TILE_KERNEL = 'extern "C" __tile_global__ void put(int *value) { *value = 7; }\n'


def load(cuda, path, expected=0):
    cuda.start()
    assert cuda.try_load(path)[0] == expected


def test_the_new_graph_calls_carry_the_private_parameter(bench):
    def scenario(cuda, path):
        cuda.start()
        for load in ("cuModuleLoadData", "cuLibraryLoadData"):
            function = cuda.function(path, call=load)
            for call in api.NEWER_GRAPH_CALLS:
                for packed in (False, True):
                    assert cuda.launch(function, call, api.Arguments(packed=packed)) == 0

    bench.plant()
    bench.play(scenario, original())
    launches = bench.launches()
    assert len(launches) == 8 and all(private_param(launch).record for launch in launches)
    assert {launch["params"][:18] for launch in launches} == {api.Arguments().content.hex()}


def test_the_new_queries_answer_as_for_the_original(bench):
    def scenario(cuda, path):
        cuda.start()
        count, read = c_size_t(), api.AnyNode()
        for name in ("scale", "bare", "plain"):
            function = cuda.function(path, name)
            cuda.ok("cuFuncGetParamCount", function, byref(count))
            print(count.value, cuda.cuFuncGetParamCount(function, None))
            cuda.ok("cuKernelGetParamCount", cuda.function(path, name, api.LOADS[-1]), byref(count))
            print(count.value)
        given, graph = api.Arguments(packed=True), cuda.get("cuGraphCreate", 0)
        params = byref(cuda.node_params(cuda.function(path), given))
        node = cuda.get("cuGraphAddKernelNode_v2", graph, None, 0, params)
        assert cuda.call(cuda.address("cuGraphNodeGetParams"), node, byref(read)) == 0
        print(api.packed_bytes(read.kernel.extra))

    bench.plant()
    native = bench.play(scenario, original(), library=STANDIN).stdout
    assert native.startswith("2 1\n2\n0 1\n0\n")
    assert bench.play(scenario, original()).stdout == native


@pytest.mark.parametrize("packed", [False, True])
def test_a_recapture_differs_only_where_the_programs_arguments_do(bench, packed):
    def scenario(cuda, path, packed):
        node_type = ctypes.POINTER(api.AnyNode)

        @ctypes.CFUNCTYPE(ctypes.c_int, c_void_p, c_void_p, node_type, node_type, ctypes.c_int)
        def differs(data, node, before, after, status):
            for kernel in (before[0].kernel, after[0].kernel):
                small = kernel.pointers and ctypes.string_at(kernel.pointers[1], 1)
                print(data, small or api.packed_bytes(kernel.extra)[8:])
            return 0

        cuda.start()
        function, graph = cuda.function(path), cuda.get("cuGraphCreate", 0)
        first, stream = api.Arguments(packed=packed), cuda.get("cuStreamCreate", 0)
        cuda.get("cuGraphAddKernelNode_v2", graph, 0, 0, byref(cuda.node_params(function, first)))
        assert cuda.cuStreamBeginRecaptureToGraph(stream, 0, None, differs, 5) == api.INVALID_VALUE
        for small in (3, 4, 4):
            cuda.ok("cuStreamBeginRecaptureToGraph", stream, 0, graph, differs, 5)
            arguments = api.Arguments(small=small, packed=packed)
            assert cuda.launch(function, arguments=arguments, stream=stream) == 0
            cuda.ok("cuStreamEndCapture", stream, byref(c_void_p()))
        assert cuda.run_graph(graph) == cuda.launch(function, stream=stream) == 0

    bench.plant()
    native = bench.play(scenario, original(), packed, library=STANDIN).stdout
    assert native == "5 b'\\x03'\n5 b'\\x04'\n"
    assert bench.play(scenario, original(), packed).stdout == native
    replayed, launched = map(private_param, bench.launches())
    assert replayed.record and replayed.nonce != launched.nonce


def test_a_call_that_no_header_declares_is_refused_when_made(bench):
    def scenario(cuda):
        cuda.start()
        assert cuda.call(cuda.address("cuSubgridCreate", 99000)) == api.NOT_PERMITTED

    bench.play(scenario)
    assert bench.reasons() == ["unknown-variant"] and bench.traced("call") == []


def test_the_loaders_thread_count_does_not_change_a_job(bench):
    def scenario(cuda, path):
        cuda.start()
        image = api.memory(Path(path).read_bytes())
        cuda.get("cuModuleLoadDataEx", image, 1, api.numbers(35), api.pointers(4))

    bench.plant(key=job_digest(), ptx_sm=90)
    bench.play(scenario, ptx())
    assert bench.loaded() == [digest(patched())]


@pytest.mark.parametrize("options", [(), ("--ident=kernels8",), ("--ident=kernels.cu",)])
@pytest.mark.parametrize("gpu", [80, 90, 120])
def test_each_part_of_a_concatenated_entry_is_the_module_that_it_would_be_alone(
    bench, gpu, options
):
    images = (ptx(), 80), (ptx(), 90), (original(80), 80), (original(), 90)
    image = concatenated(*images, options=options)
    wanted = module_digest(fatbin(*images), gpu)
    warpguard("add", "--arch", f"sm_{gpu}", image)
    assert list(cached()) == [wanted]
    bench.play(load, image, env={"STANDIN_GPUS": gpu})
    assert [event["digest"] for event in bench.events("load")] == [wanted]


@pytest.mark.parametrize(
    "offset, value",
    [(0x14, 0), (0x40, 3), (0x40, 1), (0x44, 4), (0x44, 1 << 20), (0x8C, 1 << 20), (0x90, 0)],
    ids=["no-table", "more", "fewer", "short", "long", "part-outside", "empty-part"],
)
def test_a_damaged_concatenated_entry_is_refused(bench, tmp_path, offset, value):
    image = bytearray(concatenated((original(80), 80), (original(), 90)).read_bytes())
    struct.pack_into("<I", image, 16 + offset, value)
    (tmp_path / "bad.fatbin").write_bytes(image)
    bench.play(load, tmp_path / "bad.fatbin", api.INVALID_IMAGE)
    assert bench.reasons() == ["bad-image"]
    warpguard("inspect", "--arch", "sm_90", tmp_path / "bad.fatbin", status=3)


@pytest.mark.parametrize("form", ["-tilefatbin", "-tilebc"])
def test_tile_ir_is_refused_by_name(bench, tmp_path, form):
    (tmp_path / "tile.cu").write_text(TILE_KERNEL)
    image = tmp_path / "tile"
    options = "-std=c++20", "--enable-tile", "-arch=compute_90", form
    run(newest("bin/nvcc"), *options, tmp_path / "tile.cu", "-o", image)
    result = bench.play(load, image, api.NOT_PERMITTED)
    assert "[unsupported-image]: the code is Tile IR" in result.stderr and bench.loaded() == []
    inspection = ["inspect", "--arch", "sm_90", image, original()]
    assert [(row["source"], row["kind"]) for row in as_json(*inspection)["left_out"]] == [
        (str(image), "Tile IR")
    ]
    warpguard(*inspection, "--fail-on-skip", status=1)


def test_an_unknown_entry_beside_a_cubin_is_mentioned(bench, tmp_path):
    image = bytearray(fatbin((original(), 90), (patched(), 90)).read_bytes())
    second = 16 + sum(struct.unpack_from("<IQ", image, 20))
    image[second] = 0x77
    (path := tmp_path / "odd.fatbin").write_bytes(image)
    bench.plant()
    assert "unknown kind 0x77" in bench.play(load, path).stderr
    result = warpguard("inspect", "--arch", "sm_90", "--fail-on-skip", path, status=1)
    assert f"{path}: left out 1 unknown module" in result.stderr


def test_a_program_built_with_ewp_is_added():
    source = ROOT / "tests" / "gpu" / "workloads" / "dispatch.cu"
    result = as_json("add", "--arch", "sm_90", nvcc("ewp", "-ewp", "-arch=sm_90", source))
    assert result["patched_count"] > 0 and result["gap_count"] == 0 and result["failures"] == []
