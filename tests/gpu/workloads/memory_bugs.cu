// Small programs with one memory bug each, and a correct twin of each.
//
//     memory_bugs CASE BYTES    runs a case with its bug, on allocations of that size
//     memory_bugs twins BYTES   runs every case without its bug, and fails on any error
#include <cuda.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGE = 2 << 20,
    NEIGHBOURS = 4,
    ARRAY_WORDS = 16,
    STACK_WORDS = 256
};

static bool bug;
static size_t bytes;
static long words;

#define CHECK(call)                                                                                \
    do {                                                                                           \
        int result = (call);                                                                       \
        if (result && !bug) {                                                                      \
            printf("line %d: error %d\n", __LINE__, result);                                       \
            exit(3);                                                                               \
        }                                                                                          \
    } while (0)

struct View {
    int *data;
    long index;
};

__device__ int *saved;
__device__ int sink;

__global__ void store(int *data, long index)
{
    data[index] = 7;
}

__global__ void load(const int *data, long index)
{
    sink = data[index];
}

__global__ void store_view(View view)
{
    view.data[view.index] = 7;
}

__global__ void save(int *data)
{
    saved = data;
}

__global__ void store_saved()
{
    *saved = 7;
}

__global__ void load_saved()
{
    sink = *saved;
}

__global__ void store_shared(long index)
{
    __shared__ volatile int array[ARRAY_WORDS];

    array[0] = 0;
    array[index] = 7;
    sink = array[0];
}

// The compiler would keep a small array, or one that is read at a known place, in registers.
__global__ void store_local(long index)
{
    volatile int array[STACK_WORDS] = {};

    array[index] = 7;
    sink = array[threadIdx.x];
}

static int *allocate(size_t size = bytes)
{
    int *data = nullptr;

    CHECK(cudaMalloc(&data, size)); // the allocation's line
    return data;
}

static void release(void *data)
{
    CHECK(cudaFree(data)); // the free's line
}

static void finish()
{
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

// The allocation has neighbours on both sides, so that natively a stray access hits one of those.
template <class Kernel> static void access(Kernel kernel, long index, size_t size = bytes)
{
    int *all[2 * NEIGHBOURS + 1];

    for (int *&each : all)
        each = allocate(size);
    kernel<<<1, 1>>>(all[NEIGHBOURS], index);
    finish();
    for (int *each : all)
        release(each);
}

// The twin frees after the use, and the bug before it. A delay gives the driver time to reuse the
// address.
template <class Before, class Use> static void use_and_free(bool is_delayed, Before before, Use use)
{
    int *data = allocate();

    before(data);
    finish();
    if (bug)
        release(data);
    for (int i = 0; is_delayed && i < 100; i++)
        release(allocate());

    int *successor = is_delayed ? allocate() : nullptr;

    use(data);
    finish();
    if (!bug)
        release(data);
    release(successor);
}

static void nothing(int *)
{
}

static void pass(int *data)
{
    store<<<1, 1>>>(data, 0);
}

static void pass_in_struct(int *data)
{
    store_view<<<1, 1>>>({data, 0});
}

static void copy_pointer(int *data)
{
    save<<<1, 1>>>(data);
}

static void graph_after_free()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    auto capture = [&](int *data) {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        store<<<1, 1, 0, stream>>>(data, 0);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&exec, graph));
    };

    CHECK(cudaStreamCreate(&stream));
    use_and_free(true, capture, [&](int *) { CHECK(cudaGraphLaunch(exec, stream)); });
}

static void free_twice(bool is_delayed)
{
    use_and_free(is_delayed, nothing, [](int *data) { release(bug ? data : nullptr); });
}

static void copy_overflow()
{
    int *data = allocate();
    char *host = (char *)calloc(bytes + 1, 1);

    CHECK(cudaMemcpy(data, host, bytes + bug, cudaMemcpyHostToDevice));
    free(host);
    release(data);
}

static void memset_overflow()
{
    int *data = allocate();

    CHECK(cudaMemsetAsync(data, 0, bytes + bug, cudaStreamPerThread));
    release(data);
}

static void pitched_overflow()
{
    int *data;
    size_t pitch;

    CHECK(cudaMallocPitch(&data, &pitch, bytes / 4, 4));
    store<<<1, 1>>>(data, bug ? pitch : 3 * pitch / 4);
    finish();
    release(data);
}

// The index comes from both addresses, so no distance between them helps.
static void aimed_overflow()
{
    int *data = allocate();
    int *neighbour = allocate();

    store<<<1, 1>>>(data, bug ? neighbour - data : 0);
    finish();
    release(neighbour);
    release(data);
}

static void managed(long index, bool frees_early)
{
    int *data;

    CHECK(cudaMallocManaged(&data, bytes));
    if (frees_early)
        release(data);
    store<<<1, 1>>>(data, index);
    finish();
    if (!frees_early)
        release(data);
}

static void stream_ordered(bool is_delayed)
{
    int *data, *successor = nullptr;

    CHECK(cudaMallocAsync(&data, bytes, 0));
    if (bug)
        CHECK(cudaFreeAsync(data, 0));
    if (is_delayed)
        CHECK(cudaMallocAsync(&successor, bytes, 0));
    pass(data);
    if (!bug)
        CHECK(cudaFreeAsync(data, 0));
    if (is_delayed)
        CHECK(cudaFreeAsync(successor, 0));
    finish();
}

static void mapped_after_free()
{
    const CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, gpu};
    const CUmemAccessDesc read_write = {gpu, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t size = (bytes + PAGE - 1) / PAGE * PAGE;
    CUmemGenericAllocationHandle pages;
    CUdeviceptr data;

    CHECK(cuMemAddressReserve(&data, size, 0, 0, 0));
    CHECK(cuMemCreate(&pages, size, &properties, 0));
    CHECK(cuMemMap(data, size, 0, pages, 0));
    CHECK(cuMemSetAccess(data, size, &read_write, 1));
    if (bug)
        CHECK(cuMemUnmap(data, size));
    pass((int *)data);
    finish();
    if (!bug)
        CHECK(cuMemUnmap(data, size));
    CHECK(cuMemRelease(pages));
    CHECK(cuMemAddressFree(data, size));
}

static const struct {
    const char *name;
    void (*run)();
} cases[] = {
    {"overflow", [] { access(store, words - 1 + bug); }},
    {"underflow", [] { access(store, -bug); }},
    {"whole-page-overflow", [] { access(store, PAGE / 4 - 1 + bug, PAGE); }},
    {"whole-page-underflow", [] { access(store, -bug, PAGE); }},
    {"far-overflow", [] { access(store, bug ? 7 * words / 2 : 0); }},
    {"far-underflow", [] { access(store, bug ? -5 * words / 2 : 0); }},
    {"pitched-overflow", pitched_overflow},
    {"aimed-overflow", aimed_overflow},
    {"read-overflow", [] { access(load, words - 1 + bug); }},
    {"far-read-overflow", [] { access(load, bug ? 7 * words / 2 : 0); }},
    {"copy-overflow", copy_overflow},
    {"memset-overflow", memset_overflow},
    {"use-after-free", [] { use_and_free(false, pass, pass); }},
    {"delayed-use-after-free", [] { use_and_free(true, nothing, pass); }},
    {"struct-after-free", [] { use_and_free(true, nothing, pass_in_struct); }},
    {"copied-pointer-write",
     [] { use_and_free(true, copy_pointer, [](int *) { store_saved<<<1, 1>>>(); }); }},
    {"copied-pointer-read",
     [] { use_and_free(false, copy_pointer, [](int *) { load_saved<<<1, 1>>>(); }); }},
    {"graph-after-free", graph_after_free},
    {"double-free", [] { free_twice(false); }},
    {"delayed-double-free", [] { free_twice(true); }},
    {"invalid-free", [] { release(allocate() + 4 * bug); }},
    {"managed-after-free", [] { managed(0, bug); }},
    {"managed-overflow", [] { managed(words - 1 + bug, false); }},
    {"stream-after-free", [] { stream_ordered(false); }},
    {"stream-delayed-after-free", [] { stream_ordered(true); }},
    {"mapped-after-free", mapped_after_free},
    {"shared-overflow", [] { store_shared<<<1, 1>>>(ARRAY_WORDS - 1 + bug); }},
    {"local-overflow", [] { store_local<<<1, 1>>>(STACK_WORDS - 1 + bug); }},
};

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    bug = strcmp(arguments[1], "twins") != 0;
    bytes = strtoul(arguments[2], nullptr, 0);
    words = bytes / sizeof(int);
    CHECK(cudaFree(nullptr));
    for (const auto &each : cases) {
        if (bug && strcmp(arguments[1], each.name) != 0)
            continue;
        each.run();
        finish();
        puts(each.name);
    }
    return 0;
}
