// Compiled apart, this gives a linked cubin's line tables a second unit.
__device__ __noinline__ float elsewhere(const float *data, int index)
{
    return data[index] + data[index + 1];
}
