// The first stores what it has waited for. The second does so again and again.
extern "C" __global__ void once(float *out, const float *in)
{
    out[threadIdx.x] = 2 * in[threadIdx.x];
}

extern "C" __global__ void repeatedly(float *out, const float *in, int count)
{
#pragma unroll 1
    for (int i = threadIdx.x; i < count; i += blockDim.x)
        out[i] = 2 * in[i];
}
