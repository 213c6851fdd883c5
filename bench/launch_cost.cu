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

enum { BATCH = 200, ROUNDS = 301 }; // a batch fits the driver's queue, so the GPU never holds it up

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
    auto get = reinterpret_cast<decltype(&cuModuleGetFunction)>(dlsym(library, "cuModuleGetFunction"));
    CUmodule module;

    check(load(&module, SOURCE));
    check(get(&made.function, module, kernel));
    return made;
}

// Nanoseconds for each launch, averaged over the threads.
static double time_batch(CUcontext context, side under_test, const std::vector<CUstream> &streams,
                         CUdeviceptr out)
{
    std::vector<double> times(streams.size());
    std::vector<std::thread> threads;
    pthread_barrier_t ready;

    pthread_barrier_init(&ready, nullptr, streams.size());
    for (size_t i = 0; i < streams.size(); i++)
        threads.emplace_back([&, i] {
            void *arguments[] = {&out};
            auto launch = [&] {
                check(under_test.launch(under_test.function, 1, 1, 1, 1, 1, 1, 0, streams[i],
                                        arguments, nullptr));
            };

            check(cuCtxSetCurrent(context));
            launch();
            pthread_barrier_wait(&ready);

            auto start = std::chrono::steady_clock::now();

            for (int n = 0; n < BATCH; n++)
                launch();
            times[i] = (std::chrono::steady_clock::now() - start).count() / double{BATCH};
        });

    double sum = 0;

    for (size_t i = 0; i < threads.size(); i++) {
        threads[i].join();
        sum += times[i];
    }
    pthread_barrier_destroy(&ready);
    check(cuCtxSynchronize());
    return sum / threads.size();
}

static double quantile(std::vector<double> values, double fraction)
{
    std::sort(values.begin(), values.end());
    return values[(values.size() - 1) * fraction];
}

static void compare(CUcontext context, const char *kernel, size_t thread_count, CUdeviceptr out)
{
    const side sides[] = {make_side(open_driver(), kernel), make_side(RTLD_DEFAULT, kernel)};
    std::vector<CUstream> streams(thread_count);
    std::vector<double> times[2], ratios;

    if (sides[0].launch == sides[1].launch) {
        fprintf(stderr, "launch_cost: start this with `warpguard run --mode auto`\n");
        exit(2);
    }
    for (CUstream &stream : streams)
        check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (size_t round = 0; round < ROUNDS / thread_count; round++) {
        for (size_t turn : {round % 2, 1 - round % 2})
            times[turn].push_back(time_batch(context, sides[turn], streams, out));
        ratios.push_back(times[1].back() / times[0].back());
    }
    printf("%-9s %7zu %9.0f %7.0f %6.3f (%.3f to %.3f)\n", kernel, thread_count,
           quantile(times[0], 0.5), quantile(times[1], 0.5), quantile(ratios, 0.5),
           quantile(ratios, 0.25), quantile(ratios, 0.75));
}

int main()
{
    CUcontext context;
    CUdeviceptr out;

    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuMemAlloc(&out, sizeof(double)));
    puts("kernel    threads native ns shim ns median ratio (quartiles)");
    for (const char *kernel : {"unpatched", "patched"})
        for (size_t thread_count : {1, 8})
            compare(context, kernel, thread_count, out);
}
