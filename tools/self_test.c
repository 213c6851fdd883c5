#include "tools/self_test.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "abi/private_param.h"
#include "abi/real_driver.h"
#include "tools/compile_ptx.h"
#include "tools/embedded.h"
#include "tools/gpu.h"
#include "tools/pipeline/pipeline.h"

#define KERNEL_NAME "self_test"
#define MPS_DEFAULT_SOCKET "/tmp/nvidia-mps/control"

enum {
    PAGE_BYTES = 4096,
    EXPECTED_RESULT = 42,
    /* One instruction into the function: valid code, so only a check has reason to stop the call.
     */
    BAD_SKEW = 16,
};

/* In mapped host memory, which outlives the trap. */
struct evidence {
    struct violation_record record;
    uint32_t result;
};

struct session {
    void *driver;
    CUfunction kernel;
    volatile struct evidence *evidence; /* NULL on a host that cannot register memory */
    CUdeviceptr evidence_address;       /* and then this is device memory */
    bool is_shared;                     /* with other clients, through MPS */
    CUresult ending;                    /* of the last launch */
};

static bool succeeded(CUresult result, const char *call, struct error *error)
{
    return result == CUDA_SUCCESS || error_set(error, REASON_DRIVER_FAILED,
                                               "%s failed with CUDA error %d", call, (int)result);
}

#define CALL(name, ...) succeeded(DRIVER_CALL(session->driver, name, __VA_ARGS__), #name, error)

static bool check_plan(const struct manifest *plan, struct error *error)
{
    struct manifest_totals totals = {0};

    manifest_count(plan, &totals);
    if (totals.gaps || totals.sites[SITE_INDIRECT_CALL][OUTCOME_PROTECTED] != 1)
        return error_set(error, REASON_SELF_TEST, "the patcher cannot protect the test kernel");
    return true;
}

static bool build_kernel(const struct config *config, uint32_t sm, struct cache_entry *entry,
                         struct error *error)
{
    static const char text[] = EMBEDDED_SELF_TEST_PTX;
    const struct ptx_job job = {.gpu_sm = sm, .text = {(const uint8_t *)text, sizeof(text) - 1}};
    struct buffer cubin = {0};
    struct manifest plan;
    bool ok = compile_ptx(config->driver, &job, &cubin, error) &&
              patch_plan(buffer_bytes(&cubin), PROFILE_FULL, BOUNDS_OFF, NULL, &plan, error);

    if (ok) {
        ok = check_plan(&plan, error) && protect_cubin(buffer_bytes(&cubin), &plan, entry, error);
        manifest_free(&plan);
    }
    buffer_free(&cubin);
    return ok;
}

static bool place_evidence(struct session *session, struct error *error)
{
    static _Alignas(PAGE_BYTES) union {
        struct evidence evidence;
        uint8_t bytes[PAGE_BYTES];
    } page;

    if (DRIVER_CALL(session->driver, cuMemHostRegister_v2, &page, sizeof(page),
                    CU_MEMHOSTREGISTER_DEVICEMAP) != CUDA_SUCCESS)
        return CALL(cuMemAlloc_v2, &session->evidence_address, sizeof(page));
    session->evidence = &page.evidence;
    return CALL(cuMemHostGetDevicePointer_v2, &session->evidence_address, &page, 0);
}

static bool open_session(struct session *session, int ordinal, const void *cubin,
                         struct error *error)
{
    CUdevice device = 0;
    CUcontext context = NULL;
    CUmodule module = NULL;
    int has_mps = 0;

    if (!CALL(cuInit, 0) || !CALL(cuDeviceGet, &device, ordinal) ||
        !CALL(cuDevicePrimaryCtxRetain, &context, device) || !CALL(cuCtxSetCurrent, context))
        return false;
    /* A driver before CUDA 12.3 cannot say, and then the daemon's socket has to. */
    if (DRIVER_CALL(session->driver, cuDeviceGetAttribute, &has_mps,
                    CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device) != CUDA_SUCCESS)
        has_mps = getenv("CUDA_MPS_PIPE_DIRECTORY") || access(MPS_DEFAULT_SOCKET, F_OK) == 0;
    session->is_shared = has_mps;
    return CALL(cuModuleLoadData, &module, cubin) &&
           CALL(cuModuleGetFunction, &session->kernel, module, KERNEL_NAME) &&
           place_evidence(session, error);
}

/* The private parameter's key is zero: nothing here recurses, and nothing is secret. */
static bool launch(struct session *session, uint64_t skew, struct error *error)
{
    uint64_t output = session->evidence_address + offsetof(struct evidence, result);
    struct private_param private = {.record = session->evidence ? session->evidence_address : 0,
                                    .mode = PRIVATE_MODE_TRAP};
    void *parameters[] = {&output, &skew, &private};

    if (session->evidence)
        *session->evidence = (struct evidence){0};
    if (!CALL(cuLaunchKernel, session->kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL))
        return false;
    session->ending = DRIVER_CALL(session->driver, cuStreamSynchronize, NULL);
    return succeeded(session->ending, "cuStreamSynchronize", error);
}

static bool run_control(struct session *session, struct error *error)
{
    struct evidence seen = {0};

    if (!launch(session, 0, error) ||
        (!session->evidence &&
         !CALL(cuMemcpyDtoH_v2, &seen.result,
               session->evidence_address + offsetof(struct evidence, result), sizeof(seen.result))))
        return error_context(error, "the harmless control run failed");
    if (session->evidence)
        seen = *session->evidence;
    if (seen.result != EXPECTED_RESULT || seen.record.site_thread)
        return error_set(error, REASON_SELF_TEST, "the harmless control run gave a wrong result");
    return true;
}

/*
 * A failed launch alone could be the hardware's doing. Only a check writes the record. Without one,
 * the error at least tells a trap from a bad instruction or address.
 */
static bool run_violation(struct session *session, struct error *error)
{
    const volatile struct evidence *evidence = session->evidence;

    if (launch(session, BAD_SKEW, error) ||
        (evidence ? evidence->result || !evidence->record.site_thread
                  : session->ending != CUDA_ERROR_LAUNCH_FAILED))
        return error_set(error, REASON_SELF_TEST,
                         "the check did NOT trap a bad call, so do not rely on WarpGuard here");
    return true;
}

bool self_test_run(const struct config *config, struct self_test *test, struct error *error)
{
    struct cache_entry entry = {0};
    struct session session = {.driver = real_driver_open(config->driver, error)};
    bool ok = session.driver && build_kernel(config, test->sm, &entry, error) &&
              open_session(&session, test->ordinal, entry.parts[PART_PAYLOAD].data, error) &&
              run_control(&session, error);

    test->skipped_trap = session.is_shared && !test->may_trap_others;
    test->has_no_records = !session.evidence;
    ok = ok && (test->skipped_trap || run_violation(&session, error));
    cache_entry_free(&entry);
    return ok;
}
