"""The private parameter reaches every kind of launch, and the program never sees it."""

import ctypes
import os
from ctypes import byref, c_size_t, c_void_p

import pytest

from shim import cuda_api as api
from shim.bench import MODE_CONTINUE, STANDIN, digest, original, private_param

GIVEN = api.Arguments().content.hex()


def launch_by_every_route(cuda, path, name, load):
    cuda.start()
    function = cuda.function(path, name, load)
    for call, packed in api.ROUTES:
        assert cuda.launch(function, call, api.Arguments(packed=packed)) == 0, call


@pytest.mark.parametrize("load", ["cuModuleLoadData", "cuLibraryLoadData"])
@pytest.mark.parametrize("name, prefix", [("scale", GIVEN + "00" * 7), ("bare", "")])
def test_every_route_carries_the_private_parameter(bench, name, prefix, load):
    bench.plant()
    bench.play(launch_by_every_route, original(), name, load)
    launches = bench.launches()
    direct = [call if "Graph" not in call else "cuGraphLaunch" for call, _ in api.ROUTES]
    assert [launch["call"] for launch in launches] == direct
    assert {launch["params"][:-96] for launch in launches} == {prefix}
    params = [private_param(launch) for launch in launches]
    (shared,) = {param._replace(nonce=0) for param in params}
    assert shared.key and shared.record and shared.record % 16 == 0 and shared.mode == 0
    assert len({param.nonce for param in params}) == len(params)


def test_a_kernel_outside_the_roster_is_launched_as_it_is(bench):
    bench.plant()
    bench.play(launch_by_every_route, original(), "plain", "cuModuleLoadData")
    assert [launch["params"] for launch in bench.launches()] == [GIVEN] * len(api.ROUTES)
    (counts,) = bench.events("exit")
    assert counts["launches"] == sum("Graph" not in call for call, _ in api.ROUTES)
    assert counts["patched_launches"] == 0


def launch_each(cuda, paths, names):
    cuda.start()
    for path in paths:
        module = cuda.load(path)
        for name in names:
            assert cuda.launch(cuda.get("cuModuleGetFunction", module, name.encode())) == 0


def test_keys_differ_by_process_and_module_and_records_by_kernel(bench, tmp_path):
    bench.plant()
    twin = tmp_path / "twin.cubin"
    twin.write_bytes(original().read_bytes().replace(b"Cuda compilation", b"CUDA COMPILATION"))
    bench.plant(key=digest(twin))
    keys = set()
    for _ in range(8):
        result = bench.play(launch_each, [str(original()), str(twin)], ["scale", "bare"])
        params = [private_param(launch) for launch in bench.launches()]
        assert params[0].key == params[1].key
        assert len({param.record for param in params}) == 4
        for param in params:
            assert param.subkey == (param.key << 1) % 2**128 ^ (0x87 if param.key >> 127 else 0)
            assert param.key.to_bytes(16, "little").hex() not in bench.log.read_text()
            keys.add(param.key)
        assert result.stderr == ""
    assert len(keys) == 16


def test_diagnostic_mode_tells_the_checks_to_continue(bench):
    bench.plant()
    bench.play(launch_each, [str(original())], ["scale"], mode="diagnostic")
    assert private_param(bench.launches()[0]).mode == MODE_CONTINUE


def test_a_long_packed_buffer_cannot_set_the_private_parameter(bench):
    def scenario(cuda, path):
        cuda.start()
        arguments = api.Arguments(packed=True)
        forged = api.memory(arguments.content + b"CONT" * 64)
        arguments.extra[1] = ctypes.addressof(forged)
        arguments.size.value = 64
        assert cuda.launch(cuda.function(path), arguments=arguments) == 0

    bench.plant()
    bench.play(scenario, original())
    assert b"CONT".hex() not in bench.launches()[0]["params"]


def test_malformed_arguments_launch_nothing(bench):
    def scenario(cuda, path):
        cuda.start()
        function = cuda.function(path)
        plain, packed = api.Arguments(), api.Arguments(packed=True)
        for pointers, extra, expected in [
            (None, None, api.INVALID_VALUE),
            (plain.pointers, packed.extra, api.INVALID_VALUE),
            (None, api.pointers(0), api.INVALID_VALUE),
            (None, api.pointers(9, 9, 0), api.NOT_PERMITTED),
        ]:
            assert cuda.cuLaunchKernel(function, *api.SHAPE, None, pointers, extra) == expected

    bench.plant()
    bench.play(scenario, original())
    assert bench.launches() == [] and bench.reasons() == ["unknown-variant"]


def test_every_way_to_get_a_function_binds_it(bench):
    def scenario(cuda, path, standin):
        cuda.start()
        private = api.Cuda(standin)
        module, library = cuda.load(path), cuda.load(path, "cuLibraryLoadData")
        listed = api.pointers(*[0xDEAD] * 8), api.pointers(*[0xDEAD] * 8)
        cuda.ok("cuModuleEnumerateFunctions", listed[0], 8, module)
        cuda.ok("cuLibraryEnumerateKernels", listed[1], 8, library)
        functions = [*listed[0][:3], *listed[1][:3]]
        functions += [cuda.get("cuKernelGetFunction", kernel) for kernel in listed[1][:3]]

        instance = cuda.get("cuLibraryGetModule", cuda.load(path, "cuLibraryLoadData"))
        functions.append(cuda.get("cuModuleGetFunction", instance, b"scale"))
        functions.append(private.get("cuModuleGetFunction", cuda.load(path), b"scale"))
        unseen = private.get("cuLibraryGetKernel", cuda.load(path, "cuLibraryLoadData"), b"scale")
        functions.append(private.get("cuKernelGetFunction", unseen))
        library = cuda.load(path, "cuLibraryLoadData")
        functions.append(private.get("cuLibraryGetKernel", library, b"scale"))
        for function in functions:
            assert cuda.launch(function) == 0

    bench.plant()
    bench.play(scenario, original(), STANDIN)
    launches = [launch for launch in bench.launches() if launch["kernel"] != "plain"]
    assert len(launches) == 10 and len({private_param(launch).key for launch in launches}) == 1


@pytest.mark.parametrize("mode", ["strict", "auto", "diagnostic"])
def test_a_function_loaded_by_a_private_route_is_not_launched(bench, mode):
    def scenario(cuda, path, standin, expected):
        cuda.start()
        function = cuda.get("cuModuleGetFunction", api.Cuda(standin).load(path), b"scale")
        for call, packed in api.ROUTES:
            assert cuda.launch(function, call, api.Arguments(packed=packed)) == expected, call

    bench.plant()
    passes = mode == "diagnostic"
    result = bench.play(
        scenario, original(), STANDIN, 0 if passes else api.NOT_PERMITTED, mode=mode
    )
    assert len(bench.launches()) == (len(api.ROUTES) if passes else 0)
    (line,) = result.stderr.splitlines()
    assert "[unknown-function]: scale " in line and "CUDA 11" in line
    assert bench.events("exit")[0]["refusals"] == (0 if passes else len(api.ROUTES))


def test_parameter_queries_answer_as_for_the_original(bench):
    def scenario(cuda, path):
        cuda.start()
        offset, size = c_size_t(), c_size_t()
        for load, query in [
            ("cuModuleLoadData", "cuFuncGetParamInfo"),
            ("cuLibraryLoadData", "cuKernelGetParamInfo"),
        ]:
            for name in ("scale", "bare", "plain"):
                function = cuda.function(path, name, load)
                for index in range(4):
                    result = getattr(cuda, query)(function, index, byref(offset), byref(size))
                    print(name, result or (offset.value, size.value))

    bench.plant()
    native = bench.play(scenario, original(), library=STANDIN).stdout
    assert "scale (8, 1)" in native
    assert bench.play(scenario, original()).stdout == native


def test_a_first_launch_does_not_break_a_stream_capture(bench):
    def scenario(cuda, path):
        cuda.start()
        function, stream = cuda.function(path), cuda.get("cuStreamCreate", 0)
        cuda.ok("cuStreamBeginCapture_v2", stream, 0)
        assert cuda.launch(function, stream=stream) == 0
        mode = c_void_p(0)
        cuda.ok("cuThreadExchangeStreamCaptureMode", byref(mode))
        assert not mode.value

    bench.plant()
    bench.play(scenario, original())
    assert private_param(bench.launches()[0]).record


def test_a_node_can_name_a_kernel_and_another_context(bench):
    def scenario(cuda, path):
        other = cuda.start(1)
        cuda.start(0)
        arguments, graph = api.Arguments(), cuda.get("cuGraphCreate", 0)
        params = cuda.node_params(None, arguments)
        params.kern, params.ctx = cuda.function(path, call="cuLibraryLoadData"), other
        cuda.get("cuGraphAddKernelNode_v2", graph, None, 0, byref(params))
        graph = cuda.get("cuGraphCreate", 0)
        cuda.get("cuGraphAddNode", graph, None, 0, byref(api.AnyNode(kernel=params)))
        cuda.ok("cuDevicePrimaryCtxReset_v2", 0)
        api.Cuda(os.environ["WARPGUARD_DRIVER"]).standin_violate(7, 0, 0, 1)
        assert cuda.run_graph(graph) == 0

    bench.plant()
    bench.play(scenario, original(), env={"STANDIN_GPUS": "90,90"})
    assert len(bench.events("violation")) == 1


def test_other_kinds_of_node_keep_their_outputs(bench):
    def scenario(cuda):
        cuda.start()
        graph = cuda.get("cuGraphCreate", 0)
        for call, arguments in [
            ("cuGraphAddNode", (byref(c_void_p()), graph, None, 0)),
            ("cuGraphAddNode_v2", (byref(c_void_p()), graph, None, None, 0)),
            ("cuGraphNodeSetParams", (graph,)),
            ("cuGraphExecNodeSetParams", (graph, graph)),
        ]:
            allocation = api.AnyNode(type=(10,))
            before = bytes(allocation)
            cuda.ok(call, *arguments, byref(allocation))
            print(call, bytes(allocation) != before)

    assert bench.play(scenario).stdout.count("True") == 4


@pytest.mark.parametrize("flags, passed", [(1, 0xFFF8), (4 | 8, 8), (0, 0)])
def test_a_drawing_of_a_graph_leaves_out_kernel_parameters(bench, flags, passed):
    def scenario(cuda, flags):
        cuda.start()
        cuda.ok("cuGraphDebugDotPrint", cuda.get("cuGraphCreate", 0), b"graph.dot", flags)

    bench.play(scenario, flags)
    assert bench.traced("flags")[0]["flags"] == passed


def test_a_launch_without_a_record_is_refused(bench):
    def scenario(cuda, path, standin):
        cuda.start()
        function = cuda.function(path)
        api.Cuda(standin).standin_fail(b"cuMemHostRegister_v2", api.OUT_OF_MEMORY)
        assert cuda.launch(function) == api.NOT_PERMITTED
        assert cuda.launch(function) == 0

    bench.plant()
    bench.play(scenario, original(), STANDIN)
    assert bench.reasons() == ["driver-failed"] and len(bench.launches()) == 1
