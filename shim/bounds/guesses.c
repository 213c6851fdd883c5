/*
 * The launch's own stream copies each word to the station, and nothing waits for that. So the copy
 * sees what the kernel will, and its variable lives as long as the kernel needs it to.
 */
#include "shim/bounds/guesses.h"

#include "shim/driver.h"

enum {
    LONGEST_WAIT = 1 << 10, /* launches between two copies. Until then it doubles each time */
};

static uint64_t address_of(const struct seat *seat, const struct plan_origin *origin)
{
    uint64_t variable = seat->variables[origin->words[0].word.where];

    return variable ? variable + origin->held_at : 0;
}

uint64_t guesses_read(const struct seat *seat, const struct plan_origin *origin)
{
    return __atomic_load_n(station_held_word(seat->station, address_of(seat, origin)),
                           __ATOMIC_RELAXED);
}

void guesses_refresh(struct seat *seat, CUstream stream)
{
    uint32_t count = atomic_fetch_add_explicit(&seat->launch_count, 1, memory_order_relaxed) + 1;
    CUstreamCaptureStatus status;

    /* A copy to memory that is not registered would wait for the stream. */
    if ((count & (count - 1) && count % LONGEST_WAIT) || !seat->station->device_address ||
        driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
        status != CU_STREAM_CAPTURE_STATUS_NONE)
        return;
    for (size_t i = 0; i < seat->layout.bounds.origin_count; i++) {
        const struct plan_origin *origin = &seat->origins[i];
        uint64_t address = plan_guesses_content(origin) ? address_of(seat, origin) : 0;

        if (address)
            (void)driver.cuMemcpyDtoHAsync_v2(station_held_word(seat->station, address), address,
                                              sizeof(uint64_t), stream);
    }
}
