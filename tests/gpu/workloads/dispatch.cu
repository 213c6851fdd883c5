// One indirect call with two harmless targets. Once a reviewed manifest has struck `negate` from
// the site, calling it is a violation after which the kernel can still finish.
#include <cstdio>
#include <cstdlib>

extern "C" __device__ __noinline__ int triple(int value)
{
    return 3 * value;
}

extern "C" __device__ __noinline__ int negate(int value)
{
    return -value;
}

__device__ int (*operations[])(int) = {triple, negate};

extern "C" __global__ void dispatch(int *value, char operation)
{
    *value = operations[operation](*value);
}

static void check(cudaError_t result)
{
    if (result != cudaSuccess) {
        printf("error %d\n", result);
        fflush(stdout);
        abort();
    }
}

// The kernel's first use, and so its load, falls inside the capture.
static void launch_captured(cudaStream_t stream, int *value, char operation)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t node;
    cudaKernelNodeParams params;
    size_t count = 1;

    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    dispatch<<<1, 1, 0, stream>>>(value, operation);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphGetNodes(graph, &node, &count));
    check(cudaGraphKernelNodeGetParams(node, &params));
    check(cudaGraphKernelNodeSetParams(node, &params));
    check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    check(cudaGraphLaunch(executable, stream));
}

// Runs the operation that the argument names twice, with a device reset between.
int main(int count, char **words)
{
    char operation = count > 1 ? atoi(words[1]) : 0;

    for (bool captured : {true, false}) {
        cudaStream_t stream;
        int *value;

        check(cudaMallocHost(&value, sizeof(*value)));
        check(cudaStreamCreate(&stream));
        *value = 7;
        if (captured)
            launch_captured(stream, value, operation);
        else
            dispatch<<<1, 1>>>(value, operation);
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
        printf("%d\n", *value);
        check(cudaDeviceReset());
    }
}
