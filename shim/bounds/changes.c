/* The guard's lock orders the writers. Readers take no lock, and look again if one got in. */
#include "shim/bounds/changes.h"

#include <sched.h>
#include <stdatomic.h>

#include "common/crypto.h"
#include "shim/bounds/later.h"
#include "shim/memory/objects.h"

enum {
    JOURNAL_LENGTH = 4096,
};

static uint64_t keys[2] = {1, 2};
static _Atomic uint64_t sequence; /* twice the number of changes, and odd during one */
static _Atomic uint64_t content[2];
static struct {
    _Atomic uint64_t start;
    _Atomic uint64_t end;
} journal[JOURNAL_LENGTH];

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static void publish(_Atomic uint64_t *place, uint64_t value)
{
    atomic_store_explicit(place, value, memory_order_release);
}

static void note(struct bounds_range range, uint64_t sign)
{
    uint64_t before = sequence;

    publish(&sequence, before + 1);
    for (size_t i = 0; i < ARRAY_LENGTH(content); i++)
        publish(&content[i], content[i] + sign * mix(mix(range.start + keys[i]) + range.end));
    publish(&journal[before / 2 % JOURNAL_LENGTH].start, range.start);
    publish(&journal[before / 2 % JOURNAL_LENGTH].end, range_end(range));
    publish(&sequence, before + 2);
}

static void added(struct bounds_range range)
{
    later_add(range);
    note(range, 1);
}

static void removed(struct bounds_range range)
{
    later_remove(range);
    note(range, UINT64_MAX);
}

void changes_start(void)
{
    static const struct objects_listener listener = {added, removed};
    struct error ignored;
    uint64_t drawn[ARRAY_LENGTH(keys)];

    /* Without entropy no module with checks is admitted either. */
    if (crypto_random((uint8_t *)drawn, sizeof(drawn), &ignored))
        for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
            keys[i] = drawn[i];
    objects_listen(&listener);
}

/* A child starts with no objects. Another thread may have been in the middle of a change. */
void changes_forget_parent(void)
{
    later_forget_parent();
    content[0] = content[1] = 0;
    sequence = (sequence | 1) + 1 + UINT64_C(2) * JOURNAL_LENGTH;
}

struct moment changes_now(void)
{
    for (;;) {
        uint64_t before = sequence;
        struct moment now = {before / 2, {content[0], content[1]}};

        if (before % 2 == 0 && sequence == before)
            return now;
        (void)sched_yield();
    }
}

bool changes_may_touch(const struct moment *from, const struct moment *to,
                       const struct ranges *ranges)
{
    if (moment_same_objects(from, to))
        return false;
    if (to->change_count - from->change_count >= JOURNAL_LENGTH)
        return true;
    for (uint64_t i = from->change_count; i < to->change_count; i++) {
        size_t at = i % JOURNAL_LENGTH;

        if (ranges_touch(ranges, (struct bounds_range){journal[at].start, journal[at].end}))
            return true;
    }
    return sequence / 2 - from->change_count >= JOURNAL_LENGTH;
}
