#include "flow/value.h"

#include <string.h>

enum {
    MAX_VALUES = 1 << 20, /* in one function */
    FIRST_SLOT_COUNT = 1 << 7,
    MEETING_COUNT = 1 << 10,
    /* A pointer and a 64-bit offset look alike, so a sum has several candidates. */
    MAX_SUM_ORIGINS = 4,
};

struct value_meeting {
    uint32_t left;
    uint32_t right;
    uint32_t joined;
};

bool flow_value_is_copied(const struct flow_value *value)
{
    bool copied = value->count > 0 && !(value->flags & FLOW_COMPUTED);

    for (size_t i = 0; i < value->count; i++)
        copied &= value->origins[i].motion == FLOW_UNMOVED;
    return copied;
}

static size_t size_of(const struct flow_value *value)
{
    return offsetof(struct flow_value, origins) + value->count * sizeof(*value->origins);
}

const struct flow_value *value_read(const struct value_pool *pool, uint32_t number)
{
    return (const struct flow_value *)(const void *)(pool->words.data + pool->starts[number]);
}

static uint32_t *find_slot(const struct value_pool *pool, const struct flow_value *value)
{
    uint32_t hash = value->flags;

    for (size_t i = 0; i < value->count; i++) {
        const struct flow_origin *origin = &value->origins[i];

        hash = (hash + origin->kind + (origin->space << 8) + (origin->motion << 4)) * 0x9e3779b1U;
        hash = (hash + origin->place) * 0x9e3779b1U;
        hash = ((hash ^ hash >> 15) + origin->offset) * 0x9e3779b1U;
    }
    for (size_t at = hash ^ hash >> 16;; at++) {
        uint32_t *slot = &pool->slots[at & (pool->slot_count - 1)];
        const struct flow_value *found = *slot ? value_read(pool, *slot - 1) : NULL;

        if (!found || (found->count == value->count && memcmp(found, value, size_of(value)) == 0))
            return slot;
    }
}

static bool grow_slots(struct value_pool *pool)
{
    size_t count = pool->slot_count ? 4 * pool->slot_count : FIRST_SLOT_COUNT;
    uint32_t *slots = array_new(count, sizeof(*slots), pool->error);

    if (!slots)
        return false;
    free(pool->slots);
    pool->slots = slots;
    pool->slot_count = count;
    for (uint32_t i = 0; i < pool->count; i++)
        *find_slot(pool, value_read(pool, i)) = i + 1;
    return true;
}

static uint32_t keep(struct value_pool *pool, const struct flow_value *value)
{
    pool->failed = pool->failed || (2 * pool->count >= pool->slot_count && !grow_slots(pool));
    if (pool->failed)
        return VALUE_COMPUTED;

    uint32_t *slot = find_slot(pool, value);
    size_t start = pool->words.size;

    if (*slot)
        return *slot - 1;
    if (pool->count == MAX_VALUES)
        error_format(pool->error, REASON_LIMIT, "a function has more than %d values", MAX_VALUES);
    /* The room behind the last value lets any be read as a whole structure. */
    pool->failed = pool->count == MAX_VALUES ||
                   !buffer_append(&pool->words, NULL, sizeof(*value), pool->error) ||
                   !ARRAY_PUSH(pool->starts, pool->count, pool->error);
    if (pool->failed)
        return VALUE_COMPUTED;
    memcpy(pool->words.data + start, value, size_of(value));
    pool->words.size = start + size_of(value);
    pool->starts[pool->count - 1] = (uint32_t)start;
    *slot = (uint32_t)pool->count;
    return *slot - 1;
}

bool value_pool_start(struct value_pool *pool, struct error *error)
{
    static const uint32_t first_flags[] = {
        [VALUE_NOTHING] = 0,
        [VALUE_COMPUTED] = FLOW_COMPUTED,
        [VALUE_UNSEEN] = FLOW_COMPUTED | FLOW_UNSEEN,
    };

    *pool = (struct value_pool){
        .meetings = array_new(MEETING_COUNT, sizeof(*pool->meetings), error),
        .error = error,
    };
    pool->failed = !pool->meetings;
    for (size_t i = 0; i < ARRAY_LENGTH(first_flags); i++)
        (void)keep(pool, &(struct flow_value){.flags = first_flags[i]});
    return !pool->failed;
}

void value_pool_free(struct value_pool *pool)
{
    buffer_free(&pool->words);
    free(pool->starts);
    free(pool->slots);
    free(pool->meetings);
    *pool = (struct value_pool){0};
}

/* An empty value, whose unused origins are left as they are. */
static void start_value(struct flow_value *value, uint32_t flags)
{
    value->flags = flags;
    value->count = 0;
}

uint32_t value_from(struct value_pool *pool, enum flow_origin_kind kind, uint32_t space,
                    uint32_t place)
{
    struct flow_value value;

    start_value(&value, 0);
    value.origins[value.count++] =
        (struct flow_origin){.kind = kind, .space = space, .place = place};
    return keep(pool, &value);
}

uint32_t value_flagged(struct value_pool *pool, uint32_t number, uint32_t flags)
{
    const struct flow_value *old = value_read(pool, number);
    struct flow_value value;

    if (number == VALUE_NOTHING || !(flags & ~old->flags))
        return number;
    memcpy(&value, old, size_of(old));
    value.flags |= flags;
    return keep(pool, &value);
}

static int compare_sources(const struct flow_origin *left, const struct flow_origin *right)
{
    if (left->kind != right->kind)
        return COMPARE(left->kind, right->kind);
    return left->space != right->space ? COMPARE(left->space, right->space)
                                       : COMPARE(left->place, right->place);
}

/* A source appears once. Two offsets from it become any offset, which is what ends a loop. */
static void add_origin(struct flow_value *value, struct flow_origin origin, size_t most)
{
    size_t at = 0;

    while (at < value->count && compare_sources(&value->origins[at], &origin) < 0)
        at++;

    struct flow_origin *next = &value->origins[at];

    if (at < value->count && compare_sources(next, &origin) == 0) {
        if (next->motion != origin.motion || next->offset != origin.offset) {
            next->motion = FLOW_VARIES;
            next->offset = 0;
        }
    } else if (value->count == most) {
        start_value(value, value->flags | FLOW_COMPUTED | FLOW_CROWDED);
    } else if (!(value->flags & FLOW_CROWDED)) {
        memmove(next + 1, next, (value->count++ - at) * sizeof(*next));
        *next = origin;
    }
}

static bool is_number(const struct flow_origin *origin)
{
    return origin->kind == FLOW_FROM_CONSTANT || origin->kind == FLOW_FROM_SPECIAL;
}

uint32_t value_join(struct value_pool *pool, uint32_t left, uint32_t right)
{
    if (left == right || left == VALUE_NOTHING || right == VALUE_NOTHING)
        return left == VALUE_NOTHING ? right : left;

    struct value_meeting *meeting =
        &pool->meetings[(left * 0x9e3779b1U >> 16 ^ right) % MEETING_COUNT];

    if (meeting->left == left && meeting->right == right)
        return meeting->joined;

    const struct flow_value *sides[] = {value_read(pool, left), value_read(pool, right)};
    struct flow_value value;

    start_value(&value, sides[0]->flags | sides[1]->flags);
    for (size_t side = 0; side < ARRAY_LENGTH(sides); side++) {
        for (size_t i = 0; i < sides[side]->count; i++) {
            /* Beside "any number", a particular one says nothing. */
            if (!(value.flags & FLOW_COMPUTED) || !is_number(&sides[side]->origins[i]))
                add_origin(&value, sides[side]->origins[i], FLOW_MAX_ORIGINS);
        }
    }
    *meeting = (struct value_meeting){left, right, keep(pool, &value)};
    return meeting->joined;
}

static bool is_one_constant(const struct flow_value *value, uint32_t *constant)
{
    if (value->count != 1 || (value->flags & FLOW_COMPUTED) ||
        value->origins[0].kind != FLOW_FROM_CONSTANT || value->origins[0].motion == FLOW_VARIES)
        return false;
    *constant = value->origins[0].place + value->origins[0].offset;
    return true;
}

static uint32_t moved_by(struct value_pool *pool, const struct flow_value *old, uint32_t amount,
                         uint32_t flags)
{
    struct flow_value value;

    memcpy(&value, old, size_of(old));
    value.flags |= flags;
    for (size_t i = 0; i < value.count; i++) {
        struct flow_origin *origin = &value.origins[i];

        if (origin->motion == FLOW_VARIES)
            continue;
        origin->offset += amount;
        origin->motion = origin->offset ? FLOW_MOVED : FLOW_UNMOVED;
    }
    return keep(pool, &value);
}

uint32_t value_add(struct value_pool *pool, uint32_t left, uint32_t right)
{
    if (left == VALUE_NOTHING || right == VALUE_NOTHING)
        return VALUE_NOTHING;

    const struct flow_value *sides[] = {value_read(pool, left), value_read(pool, right)};
    struct flow_value value;
    bool has_origin = false;
    uint32_t amount;

    start_value(&value, (sides[0]->flags | sides[1]->flags) & (FLOW_DOUBTFUL | FLOW_UNSEEN));
    for (size_t side = 0; side < ARRAY_LENGTH(sides); side++) {
        if (is_one_constant(sides[side], &amount))
            return moved_by(pool, sides[1 - side], amount, value.flags);
    }
    for (size_t side = 0; side < ARRAY_LENGTH(sides); side++) {
        bool always = !(sides[side]->flags & FLOW_COMPUTED);

        for (size_t i = 0; i < sides[side]->count; i++) {
            struct flow_origin origin = sides[side]->origins[i];

            origin.motion = FLOW_VARIES;
            origin.offset = 0;
            always &= !is_number(&origin);
            if (!is_number(&origin))
                add_origin(&value, origin, MAX_SUM_ORIGINS);
        }
        has_origin |= always;
    }
    value.flags |= has_origin ? 0 : FLOW_COMPUTED;
    return keep(pool, &value);
}

uint32_t value_scale(struct value_pool *pool, uint32_t number, uint32_t factor)
{
    const struct flow_value *value = value_read(pool, number);
    uint32_t flags = value->flags & (FLOW_DOUBTFUL | FLOW_UNSEEN);
    uint32_t constant;

    if (factor == 1 || number == VALUE_NOTHING)
        return number;
    if (!is_one_constant(value, &constant))
        return value_flagged(pool, VALUE_COMPUTED, flags);

    /* As a distance from 0, so that a loop which doubles a number does not list each result. */
    const struct flow_value zero = {.count = 1, .origins = {{.kind = FLOW_FROM_CONSTANT}}};

    return moved_by(pool, &zero, constant * factor, flags);
}
