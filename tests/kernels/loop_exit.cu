// On sm_80 to sm_89 the compiler leaves a loop this long through a predicated CALL.REL.
extern "C" __global__ void loop_exit(float *values, int rounds)
{
    float x = values[threadIdx.x];

#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < 600; i++)
            x = x * x + i;
    }
    values[threadIdx.x] = x / values[0];
}
