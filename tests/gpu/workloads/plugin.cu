// A library with one kernel, whose name is the same whatever NUMBER it is built with.
extern "C" __global__ void numbered(int *value)
{
    *value = NUMBER;
}

extern "C" int launch()
{
    int *value;

    if (cudaMallocHost(&value, sizeof(*value)) != cudaSuccess)
        return -1;
    *value = 0;
    numbered<<<1, 1>>>(value);
    cudaDeviceSynchronize();
    return *value;
}
