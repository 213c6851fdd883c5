// The host's cost of a launch, through the shim and straight into the driver, for launch_cost.py.
// Both run in one process, in alternating batches, so that they see the same machine.
//
//     launch_cost CUBIN TRIALS OBJECTS    prints "row|threads|native ns|ratio" for each row and
//     trial
//
// Eight threads get an eighth of the trials. OBJECTS allocations stay live, for a run with bounds.
// CUBIN has this file's kernels, and is loaded twice. The copy that the driver is handed directly
// is not patched.
#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define CALL(library, name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

extern "C" __global__ void unpatched(double *)
{
}

// The division may call a helper, and so there is a return to check.
extern "C" __global__ void patched(double *value)
{
    *value = 1 / *value;
}

// Its store would need the table of objects, but a launch has no second thread.
extern "C" __global__ void indirect(double **holder)
{
    if (threadIdx.x)
        **holder = 1;
}

struct padding {
    uint64_t words[6]; // as large as the private parameter
};

extern "C" __global__ void padded(double *value, padding)
{
    *value = 1 / *value;
}

// A batch fits the driver's queue, so the GPU never holds it up.
enum {
    BATCH = 64,
    ROUNDS = 32,
    MAX_THREADS = 8
};

struct row {
    const char *name;
    const char *kernel;
    bool is_library;     // a CUkernel, which the CUDA 13 runtime launches, and not a CUfunction
    const char *control; // a kernel that the driver launches in place of the shim
};

static const row ROWS[] = {
    {"Unpatched", "unpatched", false, nullptr},
    {"Patched `CUfunction`", "patched", false, nullptr},
    {"Patched `CUkernel`", "patched", true, nullptr},
    {"Patched, with the table", "indirect", false, nullptr},
    {"No shim, but a parameter more", "patched", false, "padded"},
    {"No shim", "patched", false, "patched"},
};

struct side {
    decltype(&cuLaunchKernel) launch;
    CUfunction function;
};

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "launch_cost: CUDA error %d\n", result);
        exit(1);
    }
}

// The shim comes first among the loaded libraries of that name, and the driver last.
static void *open_driver()
{
    const char *path = nullptr;
    auto note = [](dl_phdr_info *library, size_t, void *found) {
        if (strstr(library->dlpi_name, "/libcuda.so"))
            *static_cast<const char **>(found) = library->dlpi_name;
        return 0;
    };

    dl_iterate_phdr(note, &path);
    return dlopen(path, RTLD_NOW | RTLD_NOLOAD);
}

static side make_side(void *from, const char *cubin, const char *name, bool is_library)
{
    side made{CALL(from, cuLaunchKernel), {}};
    CUmodule module;
    CUlibrary library;
    CUkernel kernel;

    if (is_library) {
        check(CALL(from, cuLibraryLoadFromFile)(&library, cubin, {}, {}, 0, {}, {}, 0));
        check(CALL(from, cuLibraryGetKernel)(&kernel, library, name));
        made.function = reinterpret_cast<CUfunction>(kernel);
    } else {
        check(CALL(from, cuModuleLoad)(&module, cubin));
        check(CALL(from, cuModuleGetFunction)(&made.function, module, name));
    }
    return made;
}

using timings = double[ROUNDS][2]; // nanoseconds for each launch, by round and side

static void run_thread(CUcontext context, const side (&sides)[2], pthread_barrier_t *barrier,
                       timings &times)
{
    CUstream stream;
    CUdeviceptr out;
    padding unused{};
    void *arguments[] = {&out, &unused};

    check(cuCtxSetCurrent(context));
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check(cuMemAlloc(&out, sizeof(double)));
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn : {round % 2, 1 - round % 2}) {
            pthread_barrier_wait(barrier);

            auto start = std::chrono::steady_clock::now();

            for (int i = 0; i < BATCH; i++)
                check(sides[turn].launch(sides[turn].function, 1, 1, 1, 1, 1, 1, 0, stream,
                                         arguments, nullptr));
            times[round][turn] = (std::chrono::steady_clock::now() - start).count() / double{BATCH};
            check(cuStreamSynchronize(stream));
        }
    }
    pthread_barrier_wait(barrier);
    check(cuMemFree(out));
    check(cuStreamDestroy(stream));
}

static double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

static void compare(CUcontext context, const char *name, const side (&sides)[2], int thread_count)
{
    timings times[MAX_THREADS];
    std::vector<std::thread> threads;
    std::vector<double> native;
    std::vector<double> ratios;
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, nullptr, thread_count);
    for (int i = 0; i < thread_count; i++)
        threads.emplace_back([&, i] { run_thread(context, sides, &barrier, times[i]); });
    for (std::thread &thread : threads)
        thread.join();
    pthread_barrier_destroy(&barrier);
    for (int round = 0; round < ROUNDS; round++) {
        double sums[2] = {};

        for (int turn : {0, 1})
            for (int i = 0; i < thread_count; i++)
                sums[turn] += times[i][round][turn];
        native.push_back(sums[0] / thread_count);
        ratios.push_back(sums[1] / sums[0]);
    }
    printf("%s|%d|%f|%f\n", name, thread_count, median(native), median(ratios));
}

int main(int count, char **words)
{
    CUcontext context;

    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));

    void *driver = open_driver();

    if (count != 4 || dlsym(driver, "cuInit") == dlsym(RTLD_DEFAULT, "cuInit")) {
        fputs("launch_cost: start this with launch_cost.py\n", stderr);
        return 2;
    }

    const int objects = atoi(words[3]);
    CUdeviceptr kept;

    for (int i = 0; i < objects; i++)
        check(cuMemAlloc(&kept, 1000));
    for (int threads : {1, int{MAX_THREADS}}) {
        for (int trial = 0; trial * threads < atoi(words[2]); trial++) {
            for (const row &row : ROWS) {
                if (!objects && !strcmp(row.kernel, "indirect"))
                    continue;

                side sides[] = {
                    make_side(driver, words[1], row.kernel, row.is_library),
                    make_side(row.control ? driver : RTLD_DEFAULT, words[1],
                              row.control ? row.control : row.kernel, row.is_library),
                };

                compare(context, row.name, sides, threads);
            }
        }
    }
}
