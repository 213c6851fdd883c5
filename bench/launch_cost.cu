// The host's cost of a launch, through the shim and straight into the driver. Both run in one
// process, in alternating batches, so that they see the same machine:
//
//     nvcc -O2 -arch=native bench/launch_cost.cu -o launch_cost -lcuda
//     warpguard run --mode auto -- ./launch_cost
//
// The kernels are loaded twice. The copy that the driver is handed directly is not patched.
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

static const char SOURCE[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry unpatched(.param .u64 out) { ret; }
.visible .entry patched(.param .u64 out) {
    .reg .u64 address; .reg .f64 value;
    ld.param.u64 address, [out];
    ld.global.f64 value, [address];
    div.rn.f64 value, 0d3FF0000000000000, value; // a call to a helper, and so a return to check
    st.global.f64 [address], value;
    ret;
})";

// A batch fits the driver's queue, so the GPU never holds it up.
enum {
    BATCH = 64,
    ROUNDS = 601,
    MAX_THREADS = 8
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

static side make_side(void *library, const char *kernel)
{
    side made{reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(library, "cuLaunchKernel")), {}};
    auto load = reinterpret_cast<decltype(&cuModuleLoadData)>(dlsym(library, "cuModuleLoadData"));
    auto get =
        reinterpret_cast<decltype(&cuModuleGetFunction)>(dlsym(library, "cuModuleGetFunction"));
    CUmodule module;

    check(load(&module, SOURCE));
    check(get(&made.function, module, kernel));
    return made;
}

using timings = std::vector<double>[2]; // nanoseconds for each launch, by side and round

static void run_thread(CUcontext context, const side (&sides)[2], pthread_barrier_t *barrier,
                       timings &times)
{
    CUstream stream;
    CUdeviceptr out;
    void *arguments[] = {&out};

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
            times[turn].push_back((std::chrono::steady_clock::now() - start).count() /
                                  double{BATCH});
            check(cuStreamSynchronize(stream));
        }
    }
}

static double quantile(std::vector<double> values, double fraction)
{
    std::sort(values.begin(), values.end());
    return values[(values.size() - 1) * fraction];
}

static void compare(CUcontext context, const char *label, const side (&sides)[2], int thread_count)
{
    timings times[MAX_THREADS];
    timings means;
    std::vector<std::thread> threads;
    std::vector<double> ratios;
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, nullptr, thread_count);
    for (int i = 0; i < thread_count; i++)
        threads.emplace_back([&, i] { run_thread(context, sides, &barrier, times[i]); });
    for (std::thread &thread : threads)
        thread.join();
    pthread_barrier_destroy(&barrier);
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn : {0, 1}) {
            means[turn].push_back(0);
            for (int i = 0; i < thread_count; i++)
                means[turn].back() += times[i][turn][round] / thread_count;
        }
        ratios.push_back(means[1].back() / means[0].back());
    }
    printf("%-9s %7d %9.0f %7.0f %6.3f (%.3f to %.3f)\n", label, thread_count,
           quantile(means[0], 0.5), quantile(means[1], 0.5), quantile(ratios, 0.5),
           quantile(ratios, 0.25), quantile(ratios, 0.75));
}

int main()
{
    CUcontext context;

    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));

    void *driver = open_driver();

    if (dlsym(driver, "cuInit") == dlsym(RTLD_DEFAULT, "cuInit")) {
        fputs("launch_cost: start this with `warpguard run --mode auto`\n", stderr);
        return 2;
    }
    puts("kernel    threads native ns shim ns median ratio (quartiles)");
    for (int threads : {1, int{MAX_THREADS}}) {
        for (const char *kernel : {"unpatched", "patched"})
            compare(context, kernel, {make_side(driver, kernel), make_side(RTLD_DEFAULT, kernel)},
                    threads);
        // The driver against itself shows the noise.
        compare(context, "control", {make_side(driver, "patched"), make_side(driver, "patched")},
                threads);
    }
}
