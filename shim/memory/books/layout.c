#include "shim/memory/books/layout.h"

static uint64_t slot_bytes(uint64_t size)
{
    return align_up(size + 2 * LAYOUT_MARGIN_BYTES, LAYOUT_ALIGNMENT);
}

bool layout_shares(uint64_t size, uint64_t page_bytes)
{
    return size < page_bytes && slot_bytes(size) < page_bytes / 2;
}

/* A slot starts one margin before an aligned address. */
struct range layout_shared_room(struct range page)
{
    return (struct range){page.low + LAYOUT_ALIGNMENT - LAYOUT_MARGIN_BYTES, page.high};
}

bool layout_take_slot(struct range *room, struct allocation *allocation)
{
    uint64_t bytes = slot_bytes(allocation->size);

    if (room->high - room->low < bytes)
        return false;
    allocation->span = (struct range){room->low, room->low + bytes};
    allocation->start = room->low + LAYOUT_MARGIN_BYTES;
    room->low += bytes;
    return true;
}

uint64_t layout_start_alone(struct range pages, uint64_t size)
{
    return pages.high - align_up(size, LAYOUT_ALIGNMENT);
}

/* The driver packs allocations of up to half a page, and gives larger ones whole pages. */
uint64_t layout_native_bytes(uint64_t size, uint64_t page_bytes)
{
    return align_up(size, size <= page_bytes / 2 ? LAYOUT_ALIGNMENT : page_bytes);
}

bool layout_affords(const struct budget *budget, uint64_t size, uint64_t page_bytes)
{
    uint64_t native = budget->native_bytes + layout_native_bytes(size, page_bytes);

    return size > page_bytes / 2 || budget->mapped_bytes + page_bytes <=
                                        native + native / LAYOUT_SLACK_DIVISOR + LAYOUT_SLACK_BYTES;
}
