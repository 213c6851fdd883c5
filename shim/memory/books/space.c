#include "shim/memory/books/space.h"

#include "common/crypto.h"

/* Linux and the driver put nothing of their own between these. */
#define HINT_LOW (UINT64_C(0x11) << 40)
#define HINT_HIGH (UINT64_C(0x50) << 40)

struct dice {
    uint64_t lane;
    uint64_t hint;
    uint64_t lead;
    uint64_t gap;
};

static uint64_t fence_bytes(uint64_t size)
{
    if (size < SPACE_MIN_FENCE_BYTES)
        return SPACE_MIN_FENCE_BYTES;
    return size < SPACE_MAX_FENCE_BYTES ? size : SPACE_MAX_FENCE_BYTES;
}

static bool open_lane(struct space *space, space_reserver *reserve, const struct dice *dice,
                      uint64_t need, struct range *unused, struct error *error)
{
    /* The driver may ignore the hint, so the first address in a lane is random as well. */
    uint64_t lead = dice->lead % (SPACE_LANE_BYTES / 16);
    uint64_t size = align_up(lead + need, SPACE_LANE_BYTES);
    uint64_t hint = align_up(HINT_LOW + dice->hint % (HINT_HIGH - HINT_LOW), SPACE_MAX_FENCE_BYTES);
    uint64_t base = space->lane_count < SPACE_LANE_LIMIT ? reserve(size, hint) : 0;

    if (!base)
        return error_set(error, REASON_LIMIT, "no fresh addresses are left");
    space->lanes[space->lane_count++] = (struct range){base, base + size};
    *unused = (struct range){base + lead, base + size};
    return true;
}

bool space_take(struct space *space, space_reserver *reserve, uint64_t size, uint64_t page_bytes,
                uint64_t *address, struct range *span, struct error *error)
{
    struct dice dice;

    if (size > HINT_LOW)
        return error_set(error, REASON_LIMIT, "no lane is that long");
    if (!crypto_random(&dice, sizeof(dice), error))
        return false;

    struct range *unused = &space->unused[dice.lane % SPACE_OPEN_LANES];
    uint64_t fence = fence_bytes(size);
    uint64_t before = fence + dice.gap % fence;
    uint64_t need = before + page_bytes + size + fence;

    if (unused->high - unused->low < need && !open_lane(space, reserve, &dice, need, unused, error))
        return false;
    *address = align_up(unused->low + before, page_bytes);
    *span = (struct range){unused->low, *address + size + fence};
    unused->low = span->high;
    return true;
}

bool space_has(const struct space *space, uint64_t address)
{
    for (size_t i = 0; i < space->lane_count; i++)
        if (range_has(space->lanes[i], address))
            return true;
    return false;
}
