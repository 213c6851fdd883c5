/*
 * Records come in slabs of our own memory, which the driver only maps. The mapping ends with the
 * context that made it, so each slab serves one context at a time, and then waits for another.
 * Slabs are never freed, so they can be read without the lock.
 */
#include "shim/records.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "shim/bounds/station.h"
#include "shim/driver.h"
#include "shim/process.h"
#include "shim/report.h"

enum {
    SLAB_RECORDS = 1024,
    SLAB_BYTES = SLAB_RECORDS * sizeof(struct violation_record),
    WATCH_INTERVAL_NS = 100 * 1000 * 1000,
};

/* A kernel's hold on one record. */
struct claim {
    struct kernel *kernel; /* NULL if the record is free */
    struct claim *next;    /* the same kernel's, in another slab */
    struct slab *slab;
    atomic_bool is_reported;
};

struct slab {
    struct slab *next;
    CUcontext _Atomic context; /* NULL while it is not mapped; its records are then left alone */
    struct gpu_name gpu;       /* the context's, which cannot be asked after a trap */
    bool is_being_mapped;
    uint64_t _Atomic device_address; /* 0 on a host that cannot register memory */
    struct violation_record *records;
    atomic_size_t high_water;
    struct claim claims[SLAB_RECORDS];
};

static struct slab *_Atomic slabs;
static bool is_watching;

static bool is_pending(const struct slab *slab, size_t index)
{
    return __atomic_load_n(&slab->records[index].site_thread, __ATOMIC_ACQUIRE) != 0 &&
           !slab->claims[index].is_reported;
}

/* The mark is set last: a thread that sees it may go on to abort the process. */
static void report_if_pending(struct slab *slab, size_t index)
{
    if (slab->context && slab->claims[index].kernel && is_pending(slab, index)) {
        struct violation_record record = slab->records[index];

        report_violation(slab->claims[index].kernel, &record, slab->gpu);
        slab->claims[index].is_reported = true;
    }
}

void records_check(void)
{
    if ((!slabs && process.config.bounds == BOUNDS_OFF) || !process_is_own())
        return;
    stations_check();
    for (struct slab *slab = slabs; slab; slab = slab->next) {
        size_t count = slab->context ? slab->high_water : 0;

        for (size_t i = 0; i < count; i++) {
            if (is_pending(slab, i)) {
                process_lock();
                report_if_pending(slab, i);
                process_unlock();
            }
        }
    }
}

static void *watch(void *unused)
{
    for (;;) {
        (void)nanosleep(&(struct timespec){.tv_nsec = WATCH_INTERVAL_NS}, NULL);
        records_check();
    }
    return unused;
}

/*
 * For a program that makes no more driver calls, such as one that spins on a flag that the trapped
 * kernel was to set. Without the thread, reports only come later, so its failure refuses nothing.
 */
static void start_watching(void)
{
    process_lock();
    if (!is_watching)
        is_watching = process_start_thread(watch);
    process_unlock();
}

void *records_allocate(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    /* After a fork, copy-on-write could part this process from the pages that the GPU writes. */
    (void)madvise(memory, size, MADV_DONTFORK);
    return memory;
}

static struct slab *add_slab(void)
{
    struct slab *slab = calloc(1, sizeof(*slab));

    if (!slab || !(slab->records = records_allocate(SLAB_BYTES))) {
        free(slab);
        return NULL;
    }
    slab->next = slabs;
    slabs = slab;
    return slab;
}

static struct slab *reserve_idle_slab(void)
{
    process_lock();

    struct slab *slab = slabs;

    while (slab && (slab->context || slab->is_being_mapped))
        slab = slab->next;
    if (!slab)
        slab = add_slab();
    if (slab)
        slab->is_being_mapped = true;
    process_unlock();
    return slab;
}

static CUresult register_memory(void *memory, size_t size)
{
    const unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    CUresult result = driver.cuMemHostRegister_v2(memory, size, flags);

    /* What a green context mapped can outlive it, in a context whose end we would miss. */
    if (result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED &&
        driver.cuMemHostUnregister(memory) == CUDA_SUCCESS)
        result = driver.cuMemHostRegister_v2(memory, size, flags);
    return result;
}

static CUresult map_in_context(void *memory, size_t size, CUcontext context, CUdeviceptr *address)
{
    /* A first launch can come during a stream capture, which registering would otherwise end. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUresult result = driver.cuCtxPushCurrent_v2(context);

    if (result != CUDA_SUCCESS)
        return result;

    bool is_relaxed = driver.cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;

    result = register_memory(memory, size);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemHostGetDevicePointer_v2(address, memory, 0);
    if (is_relaxed)
        (void)driver.cuThreadExchangeStreamCaptureMode(&mode);
    (void)driver.cuCtxPopCurrent_v2(&context);
    return result;
}

/* As with confidential computing. A check that has no record to write still traps. */
static bool host_cannot_register(CUresult result)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;

    if (result != CUDA_ERROR_NOT_SUPPORTED && result != CUDA_ERROR_NOT_PERMITTED &&
        result != CUDA_ERROR_OPERATING_SYSTEM)
        return false;
    if (!atomic_flag_test_and_set(&has_warned)) {
        report_count(TALLY_UNRECORDED);
        report_say("this host cannot register memory with the GPU (CUDA error %d), so a violation "
                   "%s",
                   result,
                   process_enforces() ? "will trap, but show only as a failed launch"
                                      : "will go unnoticed in diagnostic mode");
    }
    return true;
}

bool records_map(void *memory, size_t size, CUcontext context, uint64_t *address,
                 struct error *error)
{
    CUdeviceptr mapped = 0;
    CUresult result = map_in_context(memory, size, context, &mapped);

    start_watching();
    *address = result == CUDA_SUCCESS ? mapped : 0;
    return result == CUDA_SUCCESS || host_cannot_register(result) ||
           error_set(error, REASON_DRIVER_FAILED,
                     "mapping the violation records gave CUDA error %d", result);
}

static bool give_slab_to(CUcontext context, struct error *error)
{
    struct slab *slab = reserve_idle_slab();
    uint64_t address;

    if (!slab)
        return error_no_memory(error);

    struct gpu_name gpu = report_gpu_of(context);
    bool ok = records_map(slab->records, SLAB_BYTES, context, &address, error);

    process_lock();
    slab->is_being_mapped = false;
    slab->gpu = gpu;
    slab->device_address = address;
    slab->context = ok ? context : NULL;
    process_unlock();
    return ok;
}

static struct claim *find_claim(const struct kernel *kernel, CUcontext context)
{
    struct claim *claim = kernel->claims;

    while (claim && claim->slab->context != context)
        claim = claim->next;
    return claim;
}

static struct claim *claim_in_slab(struct slab *slab, struct kernel *kernel)
{
    for (size_t i = 0; i < SLAB_RECORDS; i++) {
        struct claim *claim = &slab->claims[i];

        if (claim->kernel)
            continue;
        claim->kernel = kernel;
        claim->slab = slab;
        claim->next = kernel->claims;
        kernel->claims = claim;
        if (i >= slab->high_water)
            slab->high_water = i + 1;
        return claim;
    }
    return NULL;
}

/* NULL if the context has no free record. */
static struct claim *make_claim(struct kernel *kernel, CUcontext context)
{
    process_lock();

    struct claim *claim = find_claim(kernel, context);

    for (struct slab *slab = slabs; slab && !claim; slab = slab->next)
        if (slab->context == context)
            claim = claim_in_slab(slab, kernel);
    process_unlock();
    return claim;
}

static uint64_t address_of(const struct claim *claim)
{
    uint64_t start = claim->slab->device_address;
    size_t index = (size_t)(claim - claim->slab->claims);

    return start ? start + index * sizeof(struct violation_record) : 0;
}

uint64_t records_find(const struct kernel *kernel, CUcontext context)
{
    const struct claim *claim = find_claim(kernel, context);

    return claim ? address_of(claim) : 0;
}

bool records_get(struct kernel *kernel, CUcontext context, uint64_t *address, struct error *error)
{
    struct claim *claim = find_claim(kernel, context);

    while (!claim && !(claim = make_claim(kernel, context)))
        if (!give_slab_to(context, error))
            return false;
    *address = address_of(claim);
    return true;
}

static void drain(struct slab *slab, size_t index)
{
    report_if_pending(slab, index);
    if (slab->context)
        __atomic_store_n(&slab->records[index].site_thread, 0, __ATOMIC_RELEASE);
    slab->claims[index].is_reported = false;
}

void records_release_module(struct module *module)
{
    for (struct edition *edition = module->editions;
         edition < module->editions + module->edition_count; edition++) {
        for (size_t i = 0; i < edition->roster.kernel_count; i++) {
            for (struct claim *claim = edition->kernels[i].claims; claim; claim = claim->next) {
                drain(claim->slab, (size_t)(claim - claim->slab->claims));
                claim->kernel = NULL;
            }
        }
    }
}

/* A library's kernels keep their claims, which serve again in the slab's next context. */
void records_release_context(CUcontext context)
{
    for (struct slab *slab = slabs; slab; slab = slab->next) {
        if (slab->context != context)
            continue;
        for (size_t i = 0; i < slab->high_water; i++)
            drain(slab, i);
        slab->context = NULL;
    }
}

void records_forget_parent(void)
{
    for (struct slab *slab = slabs; slab; slab = slab->next)
        slab->context = NULL;
    slabs = NULL;
    is_watching = false;
}
