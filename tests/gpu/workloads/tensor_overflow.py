"""Fills a tensor, replays a graph on it, and then fills on into the next tensor."""

import json
import sys

COUNT = 12801


def with_torch():
    import torch

    def fill(count):
        # A view that claims more than the tensor has.
        shape = {"shape": (count,), "typestr": "<f4", "data": (out.data_ptr(), False), "version": 2}
        torch.as_tensor(type("View", (), {"__cuda_array_interface__": shape})()).fill_(1)
        torch.cuda.synchronize()

    def replay():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = out * 2 + 1
        graph.replay()
        graph.replay()
        return result.cpu().sum()

    tensors = [torch.zeros(COUNT, device="cuda") for _ in range(3)]
    out = tensors[1]
    return tensors, fill, replay


def with_cupy():
    import cupy
    import warpguard_cupy  # noqa: F401

    def fill(count):
        source = 'extern "C" __global__ void fill(float *out) { out[blockIdx.x] = 1; }'
        cupy.RawKernel(source, "fill")((count,), (1,), (out,))
        cupy.cuda.runtime.deviceSynchronize()

    def replay():
        with cupy.cuda.Stream(non_blocking=True) as stream:
            (out * 2 + 1).get()  # so that the pool has blocks for this stream
            stream.begin_capture()
            result = out * 2 + 1
            graph = stream.end_capture()
            graph.launch()
            graph.launch()
            return result.get().sum()

    tensors = [cupy.zeros(COUNT, dtype=cupy.float32) for _ in range(3)]
    out = tensors[1]
    return tensors, fill, replay


tensors, fill, replay = {"torch": with_torch, "cupy": with_cupy}[sys.argv[1]]()
fill(COUNT)
print(json.dumps({"within": int(sum(tensors[1].tolist())), "replayed": int(replay())}), flush=True)
fill(COUNT + 1)
