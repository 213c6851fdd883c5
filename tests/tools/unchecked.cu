// A kernel whose parameters leave no room for the private one, so each of its STORES is a gap.

struct Indexes {
    int of[8188];
};

__global__ void crowded(const __grid_constant__ Indexes indexes, int *out)
{
#pragma unroll
    for (int i = 0; i < STORES; i++)
        out[indexes.of[i]] = i;
}
