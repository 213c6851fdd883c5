#include "shim/bounds/later.h"

#include <emmintrin.h>
#include <string.h>

#include "shim/report.h"

enum {
    BUCKET_BITS = 13,
};

/* A link is a slot's index plus one, or 0 for none. */
static struct slot {
    struct bounds_range range; /* zero if it is free */
    uint32_t next;             /* in its bucket, or among the free slots */
} slots[LATER_CAPACITY];

static uint32_t buckets[1 << BUCKET_BITS];
static uint32_t first_free;
static uint32_t used_count;
static struct later_copy *copies;

static uint32_t *bucket_of(struct bounds_range range)
{
    return &buckets[range.start * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

/* In one store, so that no kernel sees the start of one object with the end of another. */
static void show(struct bounds_table *table, uint32_t index)
{
    const struct bounds_range *range = &slots[index].range;

    *(volatile __m128i *)&table->objects[index] =
        _mm_set_epi64x((long long)range->end, (long long)range->start);
    __atomic_store_n(&table->count, used_count, __ATOMIC_RELEASE);
}

static void set_slot(uint32_t link, struct bounds_range range, uint32_t *list)
{
    slots[link - 1] = (struct slot){range, *list};
    *list = link;
    for (struct later_copy *copy = copies; copy; copy = copy->next)
        show(copy->table, link - 1);
}

void later_add(struct bounds_range range)
{
    static bool has_warned;
    uint32_t link = first_free;

    if (link)
        first_free = slots[link - 1].next;
    else if (used_count < LATER_CAPACITY)
        link = ++used_count;
    if (link) {
        set_slot(link, range, bucket_of(range));
    } else if (!has_warned) {
        has_warned = true;
        report_say("over %d objects are live, so a kernel may be stopped for using one that was "
                   "allocated after its launch",
                   LATER_CAPACITY);
    }
}

void later_remove(struct bounds_range range)
{
    for (uint32_t *place = bucket_of(range); *place; place = &slots[*place - 1].next) {
        uint32_t link = *place;
        const struct slot *slot = &slots[link - 1];

        if (slot->range.start == range.start && slot->range.end == range.end) {
            *place = slot->next;
            set_slot(link, (struct bounds_range){0}, &first_free);
            return;
        }
    }
}

void later_attach(struct later_copy *copy)
{
    for (uint32_t i = 0; i < used_count; i++)
        show(copy->table, i);
    copy->next = copies;
    copies = copy;
}

void later_detach(struct later_copy *copy)
{
    struct later_copy **link = &copies;

    while (*link != copy)
        link = &(*link)->next;
    *link = copy->next;
}

void later_forget_parent(void)
{
    if (used_count > 0)
        memset(buckets, 0, sizeof(buckets));
    first_free = used_count = 0;
    copies = NULL;
}
