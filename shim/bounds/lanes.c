/*
 * A training step allocates as the last one did, so a lane keeps many snapshots and knows them by
 * their content. The first few streams get large lanes for good. Any other gets a small one, and an
 * event after each use, which tells when the lane can pass to another stream.
 */
#include "shim/bounds/lanes.h"

#include <pthread.h>
#include <stdatomic.h>

#include "shim/bounds/changes.h"
#include "shim/memory/heap.h"
#include "shim/memory/objects.h"

enum {
    LARGE_LANE_COUNT = 3,
    LARGE_LANE_BYTES = 2 << 20,
    MAX_SLOTS = 256,
    MIN_SLOTS = 2,
    MIN_SLOT_BYTES = 4096,
    GRAPH_SLOT = 0,
    /* The driver copies this much pageable memory into the stream without waiting for the GPU. */
    INLINE_COPY_BYTES = 1 << 16,
};

struct lane {
    struct lane *next;
    pthread_mutex_t lock; /* recursive, since a profiler's callback can launch */
    _Atomic unsigned long long stream_id;
    CUevent event; /* NULL for a large lane */
    bool is_lost;  /* its event could not be recorded, so it never passes on */

    CUdeviceptr memory;
    size_t memory_bytes;
    size_t slot_bytes;
    size_t slot_count;
    size_t used_count; /* of the slots that have been written, or are the graphs' */
    size_t last_found; /* the next one wanted is most often this, or the one after */
    struct slot {
        bool is_known;
        struct moment moment;
    } slots[MAX_SLOTS];

    struct bounds_table *draft; /* of slot_bytes */
};

static struct lane *add_lane(struct station *station, unsigned long long stream_id, bool is_large)
{
    struct lane *lane = calloc(1, sizeof(*lane));

    if (!lane || (!is_large &&
                  driver.cuEventCreate(&lane->event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)) {
        free(lane);
        return NULL;
    }
    lane->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    lane->stream_id = stream_id;
    (void)pthread_mutex_lock(&lane->lock);
    lane->next = station->lanes;
    while (!atomic_compare_exchange_weak(&station->lanes, &lane->next, lane))
        ;
    return lane;
}

static bool take_if_idle(struct lane *lane, unsigned long long stream_id)
{
    if (!lane->event || pthread_mutex_trylock(&lane->lock) != 0)
        return false;
    if (!lane->is_lost && driver.cuEventQuery(lane->event) == CUDA_SUCCESS) {
        lane->stream_id = stream_id;
        return true;
    }
    (void)pthread_mutex_unlock(&lane->lock);
    return false;
}

static struct lane *lock_new_lane(struct station *station, unsigned long long stream_id)
{
    struct visit visit = heap_enter(station->context);
    struct lane *lane = station->lanes;
    size_t count = 0;

    for (; lane && !take_if_idle(lane, stream_id); lane = lane->next)
        count++;
    if (!lane)
        lane = add_lane(station, stream_id, count < LARGE_LANE_COUNT);
    heap_leave(visit);
    return lane;
}

static struct lane *lock_lane(struct station *station, unsigned long long stream_id)
{
    for (struct lane *lane = station->lanes; lane; lane = lane->next) {
        if (lane->stream_id != stream_id)
            continue;
        (void)pthread_mutex_lock(&lane->lock);
        if (lane->stream_id == stream_id)
            return lane;
        (void)pthread_mutex_unlock(&lane->lock);
    }
    return lock_new_lane(station, stream_id);
}

static size_t table_bytes(size_t count)
{
    return sizeof(struct bounds_table) + count * sizeof(struct bounds_range);
}

/* Memory that is outgrown stays until its context ends: a free would wait for every kernel. */
static bool widen_slots(struct lane *lane, CUcontext context, size_t needed_bytes)
{
    size_t slot_bytes = align_up(needed_bytes + needed_bytes / 4, MIN_SLOT_BYTES);
    struct bounds_table *draft = realloc(lane->draft, slot_bytes);

    if (!draft)
        return false;
    lane->draft = draft;
    if (lane->memory_bytes < MIN_SLOTS * slot_bytes) {
        size_t size = lane->event ? MIN_SLOT_BYTES : LARGE_LANE_BYTES;
        CUdeviceptr memory;

        while (size < MIN_SLOTS * slot_bytes)
            size *= 2;

        struct visit visit = heap_enter(context);
        CUresult result = driver.cuMemAlloc_v2(&memory, size);

        heap_leave(visit);
        if (result != CUDA_SUCCESS)
            return false;
        lane->memory = memory;
        lane->memory_bytes = size;
    }
    lane->slot_bytes = slot_bytes;
    lane->slot_count = lane->memory_bytes / slot_bytes;
    if (lane->slot_count > MAX_SLOTS)
        lane->slot_count = MAX_SLOTS;
    lane->used_count = lane->last_found = GRAPH_SLOT + 1;
    lane->slots[GRAPH_SLOT].is_known = false;
    return true;
}

static bool write_draft(struct lane *lane, const struct station *station, enum table_use use)
{
    size_t count = 0;
    uint64_t generation;

    do {
        if (table_bytes(count) > lane->slot_bytes &&
            !widen_slots(lane, station->context, table_bytes(count)))
            return false;
        count = (use == TABLE_FOR_GRAPH ? objects_snapshot_for_graph : objects_snapshot)(
            lane->draft->objects, (lane->slot_bytes - table_bytes(0)) / sizeof(struct bounds_range),
            &generation);
    } while (table_bytes(count) > lane->slot_bytes);
    *lane->draft = (struct bounds_table){.count = (uint32_t)count, .later = station_later(station)};
    return true;
}

/* In a cycle that is too long for the lane, the oldest would be the next one wanted. */
static size_t choose_slot(struct lane *lane, enum table_use use, const struct moment *now)
{
    if (use == TABLE_FOR_GRAPH)
        return GRAPH_SLOT;
    if (lane->used_count < lane->slot_count)
        return lane->used_count++;
    return 1 + (now->content[0] + now->change_count) % (lane->slot_count - 1);
}

static uint64_t slot_address(const struct lane *lane, size_t slot)
{
    return lane->memory + slot * lane->slot_bytes;
}

/* A graph's table has the blocks of pools, where a kernel's has their pieces. */
static struct moment read_moment(enum table_use use)
{
    if (use == TABLE_FOR_GRAPH)
        return changes_now();

    uint64_t generation;
    struct object_digest digest = objects_digest(&generation);

    return (struct moment){generation, {digest.words[0], digest.words[1]}};
}

static uint64_t upload(struct lane *lane, CUstream stream, enum table_use use,
                       const struct moment *now)
{
    size_t slot = choose_slot(lane, use, now);
    size_t size = table_bytes(lane->draft->count);

    if (use == TABLE_FOR_KERNEL)
        lane->last_found = slot;
    lane->slots[slot].is_known = false;
    for (size_t at = 0; at < size; at += INLINE_COPY_BYTES) {
        size_t part = size - at < INLINE_COPY_BYTES ? size - at : INLINE_COPY_BYTES;

        if (driver.cuMemcpyHtoDAsync_v2(slot_address(lane, slot) + at, (uint8_t *)lane->draft + at,
                                        part, stream) != CUDA_SUCCESS)
            return 0;
    }
    /* If another thread made a change meanwhile, the draft may be of either moment. */
    lane->slots[slot] = (struct slot){read_moment(use).change_count == now->change_count, *now};
    return slot_address(lane, slot);
}

static bool holds(const struct lane *lane, size_t slot, const struct moment *now)
{
    return moment_same_objects(&lane->slots[slot].moment, now) && lane->slots[slot].is_known;
}

static uint64_t find_table(const struct station *station, struct lane *lane, CUstream stream,
                           enum table_use use)
{
    const struct moment now = read_moment(use);

    if (use == TABLE_FOR_GRAPH && holds(lane, GRAPH_SLOT, &now))
        return slot_address(lane, GRAPH_SLOT);
    for (size_t i = 1; use == TABLE_FOR_KERNEL && i < lane->used_count; i++) {
        if (holds(lane, lane->last_found, &now))
            return slot_address(lane, lane->last_found);
        lane->last_found = lane->last_found + 1 < lane->used_count ? lane->last_found + 1 : 1;
    }
    return write_draft(lane, station, use) ? upload(lane, stream, use, &now) : 0;
}

bool lanes_take(struct station *station, CUstream stream, enum table_use use,
                struct lane_hold *hold, uint64_t *table, struct error *error)
{
    CUstreamCaptureStatus status;
    unsigned long long stream_id;

    *hold = (struct lane_hold){.stream = stream};
    *table = station_standing_table(station);
    /* A launch into a stream that cannot be asked gets the driver's own error. */
    if (driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
        status != CU_STREAM_CAPTURE_STATUS_NONE)
        return true;
    if (driver.cuStreamGetId(stream, &stream_id) == CUDA_SUCCESS &&
        (hold->lane = lock_lane(station, stream_id))) {
        uint64_t snapshot = find_table(station, hold->lane, stream, use);

        *table = snapshot ? snapshot : *table;
    }
    return *table ||
           error_set(error, REASON_DRIVER_FAILED, "the table of objects cannot reach the GPU");
}

void lanes_release(struct lane_hold *hold)
{
    struct lane *lane = hold->lane;

    if (!lane)
        return;
    if (lane->event)
        lane->is_lost = driver.cuEventRecord(lane->event, hold->stream) != CUDA_SUCCESS;
    (void)pthread_mutex_unlock(&lane->lock);
    hold->lane = NULL;
}

void lanes_forget(struct station *station)
{
    while (station->lanes) {
        struct lane *lane = station->lanes;

        station->lanes = lane->next;
        free(lane->draft);
        free(lane);
    }
}
