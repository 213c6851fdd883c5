#include "shim/bounds/legacy.h"

#include <string.h>

#include "shim/bounds/calls.h"
#include "shim/handles.h"
#include "shim/process.h"
#include "shim/report.h"

/* clang-format off */
#define CALLS(X) \
    X(cuParamSetv, cuParamSetv) \
    X(cuParamSeti, cuParamSeti) \
    X(cuParamSetf, cuParamSetf) \
    X(cuFuncSetSharedSize, cuFuncSetSharedSize)
/* clang-format on */

WATCHES(CALLS, bounds_legacy_watches);

const struct legacy_state *legacy_find(CUfunction function)
{
    static struct legacy_state untouched;
    const struct binding *binding = registry_find_binding(function);

    return binding && binding->legacy ? binding->legacy : &untouched;
}

/* Repeats in our state, from `offset` on, what a call has stored in the driver's. */
static CUresult repeat(CUresult result, CUfunction function, size_t offset, const void *data,
                       size_t size)
{
    struct error error;

    if (result != CUDA_SUCCESS || size == 0 || offset >= sizeof(struct legacy_state) ||
        size > sizeof(struct legacy_state) - offset ||
        !handles_any_kernel(handles_identify(function)))
        return result;
    process_lock();

    struct binding *binding = registry_find_binding(function);
    bool ok = !binding || binding->legacy ||
              (binding->legacy = array_new(1, sizeof(*binding->legacy), &error));

    if (binding && ok)
        memcpy((uint8_t *)binding->legacy + offset, data, size);
    process_unlock();
    return ok ? CUDA_SUCCESS : report_refusal(&(struct subject){.what = "an argument"}, &error);
}

static size_t packed_at(int offset)
{
    return offsetof(struct legacy_state, packed) + (unsigned)offset;
}

static CUresult watch_cuParamSetv(CUfunction function, int offset, void *data, unsigned size)
{
    return repeat(next_cuParamSetv(function, offset, data, size), function, packed_at(offset), data,
                  size);
}

static CUresult watch_cuParamSeti(CUfunction function, int offset, unsigned value)
{
    return repeat(next_cuParamSeti(function, offset, value), function, packed_at(offset), &value,
                  sizeof(value));
}

static CUresult watch_cuParamSetf(CUfunction function, int offset, float value)
{
    return repeat(next_cuParamSetf(function, offset, value), function, packed_at(offset), &value,
                  sizeof(value));
}

static CUresult watch_cuFuncSetSharedSize(CUfunction function, unsigned size)
{
    return repeat(next_cuFuncSetSharedSize(function, size), function,
                  offsetof(struct legacy_state, shared_bytes), &size, sizeof(size));
}
