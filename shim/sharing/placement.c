#include "shim/sharing/placement.h"

#include <string.h>

#include "common/bytes.h"

enum {
    MAX_BUCKET_ENTRIES = 256,
    MAX_SEEDS_TRIED = 1 << 16,
};

/* Seeds stay odd, so that multiplying by one loses nothing. */
static uint32_t next_seed(uint32_t seed)
{
    return seed * UINT32_C(0x2c9277b5) + UINT32_C(0xac564b06);
}

struct export_table *placement_start(struct error *error)
{
    struct export_table *table = array_new(1, sizeof(*table), error);

    for (size_t i = 0; table && i < ARRAY_LENGTH(table->seeds); i++)
        table->seeds[i] = next_seed(1);
    return table;
}

/* Places all of the entries, or none. */
static bool try_seed(struct export_table *table, const struct export_entry *entries, size_t count,
                     uint32_t seed)
{
    size_t placed = 0;

    for (; placed < count && !table->slots[export_slot(&entries[placed], seed)].tag; placed++)
        table->slots[export_slot(&entries[placed], seed)] = entries[placed];
    if (placed == count)
        return true;
    while (placed-- > 0)
        table->slots[export_slot(&entries[placed], seed)] = (struct export_entry){0};
    return false;
}

static bool move_bucket(struct export_table *table, struct export_entry added)
{
    struct export_entry entries[MAX_BUCKET_ENTRIES] = {added};
    size_t count = 1;
    uint32_t bucket = export_bucket(&added);
    uint32_t seed = table->seeds[bucket];

    for (size_t i = 0; i < ARRAY_LENGTH(table->slots); i++) {
        const struct export_entry *entry = &table->slots[i];

        if (!entry->tag || export_bucket(entry) != bucket || export_slot(entry, seed) != i)
            continue;
        if (count == MAX_BUCKET_ENTRIES)
            return false;
        entries[count++] = *entry;
    }
    for (size_t i = 0; i < MAX_SEEDS_TRIED; i++) {
        seed = next_seed(seed);
        if (try_seed(table, entries, count, seed)) {
            table->seeds[bucket] = seed;
            return true;
        }
    }
    return false;
}

bool placement_add(struct export_table *table, struct export_entry entry, struct error *error)
{
    uint32_t seed = table->seeds[export_bucket(&entry)];

    return memcmp(&table->slots[export_slot(&entry, seed)], &entry, sizeof(entry)) == 0 ||
           try_seed(table, &entry, 1, seed) || move_bucket(table, entry) ||
           error_set(error, REASON_LIMIT, "the context's table of exports is full");
}

bool placement_remove(struct export_table *table, uint32_t owner)
{
    bool removed = false;

    for (size_t i = 0; i < ARRAY_LENGTH(table->slots); i++) {
        if (table->slots[i].tag && table->slots[i].owner == owner) {
            table->slots[i] = (struct export_entry){0};
            removed = true;
        }
    }
    return removed;
}
