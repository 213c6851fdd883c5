// Kernels whose checks rest on a choice, a guess, and a sum that may be an offset.
struct List {
    int *items[4];
};

extern "C" __global__ void batched(int *data, bool is_table)
{
    if (is_table)
        data = ((int **)data)[blockIdx.x];
    data[threadIdx.x] = 1;
}

extern "C" __global__ void flagged(long value, bool is_address)
{
    if (is_address)
        *(int *)value = 1;
}

extern "C" __global__ void split(int *first, int *second, int mode)
{
    (mode > 1 && threadIdx.x ? second : first)[threadIdx.x] = 1;
}

extern "C" __global__ void listed(const __grid_constant__ List list)
{
    list.items[blockIdx.x][threadIdx.x] = 1;
}

extern "C" __global__ void stepped(char *first, char *second, long near, long far)
{
    char *data = threadIdx.x % 3 ? first : second;
    long step = threadIdx.x % 5 ? near : far;

    asm volatile("" : "+l"(data), "+l"(step));
    data[step] = 1;
}
