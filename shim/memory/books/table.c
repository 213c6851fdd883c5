#include "shim/memory/books/table.h"

#include <stdatomic.h>

const char *const allocation_kind_names[ALLOCATION_KIND_COUNT] = {
    "plain",      "pitched",  "managed", "stream-ordered", "mapped",      "pinned", "imported",
    "registered", "external", "graph",   "variable",       "device-heap", "pooled",
};

void table_init(struct table *table)
{
    *table = (struct table){0};
    TAILQ_INIT(&table->history);
    TAILQ_INIT(&table->past);
}

struct allocation *table_first(const struct table *table, bool is_piece, struct range range)
{
    struct ordered_cursor cursor;
    struct allocation *first = ordered_first(&table->layers[is_piece], range.low, &cursor);

    return first && range.low < range.high && first->span.low < range.high ? first : NULL;
}

struct allocation *table_find(const struct table *table, uint64_t address)
{
    return table_first(table, false, (struct range){address, address + 1});
}

/* Gives the generation that the change will bring. */
static uint64_t begin_change(struct table *table)
{
    return ++table->version / 2 + 1;
}

static void end_change(struct table *table)
{
    atomic_store_explicit(&table->version, table->version + 1, memory_order_release);
}

/* The objects that a change to one allocation can touch: its own, and a mapping's neighbours'. */
struct vicinity {
    struct bounds_range objects[3];
    size_t count;
};

static bool vicinity_has(const struct vicinity *vicinity, struct bounds_range object)
{
    for (size_t i = 0; i < vicinity->count; i++)
        if (vicinity->objects[i].start == object.start && vicinity->objects[i].end == object.end)
            return true;
    return false;
}

static struct vicinity survey(const struct table *table, const struct allocation *allocation,
                              bool is_live)
{
    const struct allocation *near[] = {is_live ? allocation : NULL, NULL, NULL};
    struct vicinity vicinity = {0};

    if (allocation->kind == ALLOCATION_MAPPED) {
        near[1] = table_find(table, allocation->span.low - 1);
        near[2] = table_find(table, allocation->span.high);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(near); i++)
        if (near[i] && !near[i]->is_freed && !near[i]->is_piece &&
            !vicinity_has(&vicinity, allocation_entry(near[i])))
            vicinity.objects[vicinity.count++] = allocation_entry(near[i]);
    return vicinity;
}

static void notify(const struct table *table, const struct allocation *changed,
                   const struct vicinity *before)
{
    if (!table->listener.added)
        return;

    const struct vicinity after = survey(table, changed, true);

    for (size_t i = 0; i < after.count; i++)
        if (!vicinity_has(before, after.objects[i]))
            table->listener.added(after.objects[i]);
    for (size_t i = 0; i < before->count; i++)
        if (!vicinity_has(&after, before->objects[i]))
            table->listener.removed(before->objects[i]);
}

static uint64_t fold(uint64_t left, uint64_t right)
{
    __extension__ unsigned __int128 product = (unsigned __int128)left * right;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* `sign` is 1 or -1. The digest is a sum over what is live. */
static void count_as_live(struct table *table, const struct allocation *allocation, int sign)
{
    uint64_t rest = allocation->size << 3 | allocation->is_piece << 2 | allocation->is_pool << 1 |
                    allocation->is_read_only;

    for (size_t i = 0; i < ARRAY_LENGTH(table->digest.words); i++) {
        const uint64_t *key = table->digest_keys[i];
        uint64_t inner = fold(allocation->start ^ key[0], rest ^ key[1]);

        table->digest.words[i] += (uint64_t)sign * fold(inner ^ key[1], allocation->owner ^ key[0]);
    }
    table->spacing_bytes += (uint64_t)sign * allocation->spacing_bytes;
}

static bool can_join(const struct allocation *left, const struct allocation *right)
{
    return left && right && left->kind == ALLOCATION_MAPPED && right->kind == ALLOCATION_MAPPED &&
           !left->is_freed && !right->is_freed && left->owner == right->owner &&
           left->is_read_only == right->is_read_only;
}

/* Makes one object of the run of mappings that has the address. */
static void join_run(const struct table *table, uint64_t address)
{
    struct allocation *first = table_find(table, address);
    struct allocation *last = first;
    struct allocation *other;

    if (!can_join(first, first))
        return;
    while (can_join(other = table_find(table, first->span.low - 1), first))
        first = other;
    while (can_join(last, other = table_find(table, last->span.high)))
        last = other;
    for (other = first; other != last; other = table_find(table, other->span.high))
        other->object = (struct range){first->span.low, last->span.high};
    last->object = (struct range){first->span.low, last->span.high};
}

static void rejoin(const struct table *table, struct allocation *changed)
{
    changed->object = (struct range){changed->start, changed->start + changed->size};
    if (changed->kind != ALLOCATION_MAPPED)
        return;
    join_run(table, changed->span.low);
    if (changed->object.low == changed->span.low)
        join_run(table, changed->span.low - 1);
    if (changed->object.high == changed->span.high)
        join_run(table, changed->span.high);
}

static void join(struct table *table, struct allocation *allocation, struct allocation_list *list)
{
    allocation->list = list;
    TAILQ_INSERT_TAIL(list, allocation, link);
    table->history_count += list == &table->history;
    table->past_count += list == &table->past;
}

static void leave(struct table *table, struct allocation *allocation)
{
    TAILQ_REMOVE(allocation->list, allocation, link);
    table->history_count -= allocation->list == &table->history;
    table->past_count -= allocation->list == &table->past;
}

static void end_life(struct table *table, struct allocation *allocation,
                     const struct callers *callers)
{
    const struct vicinity before = survey(table, allocation, true);

    allocation->freed_generation = begin_change(table);
    allocation->is_freed = true;
    allocation->freed_at = callers;
    count_as_live(table, allocation, -1);
    rejoin(table, allocation);
    end_change(table);
    notify(table, allocation, &before);
}

static void forget(struct table *table, struct allocation *allocation)
{
    if (!allocation->is_freed)
        end_life(table, allocation, NULL);
    (void)begin_change(table);
    ordered_remove(&table->layers[allocation->is_piece], allocation->span.high);
    end_change(table);
    leave(table, allocation);
    join(table, allocation, &table->past);
}

void table_forget_pieces(struct table *table, struct range range)
{
    for (struct allocation *piece; (piece = table_first(table, true, range));)
        forget(table, piece);
}

void table_forget(struct table *table, struct range range)
{
    table_forget_pieces(table, range);
    for (struct allocation *allocation; (allocation = table_first(table, false, range));)
        forget(table, allocation);
}

void table_free(struct table *table)
{
    table_forget(table, (struct range){0, UINT64_MAX});
    for (struct allocation *each = TAILQ_FIRST(&table->past), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    ordered_free(&table->layers[false]);
    ordered_free(&table->layers[true]);
    table_init(table);
}

static struct allocation *take_record(struct table *table)
{
    struct allocation *oldest = TAILQ_FIRST(&table->past);

    if (table->past_count < TABLE_PAST_LIMIT)
        return malloc(sizeof(*oldest));
    leave(table, oldest);
    return oldest;
}

static void set_shortcuts(struct table *table, struct allocation *added)
{
    const struct range byte_before = {added->start - 1, added->start};
    bool is_apart = true;

    for (int is_piece = 0; is_piece <= 1; is_piece++) {
        const struct allocation *before = table_first(table, is_piece, byte_before);

        is_apart &= !before || before->is_freed || before->is_pool ||
                    !allocation_has(before, byte_before.low);
    }
    table->shortcuts[table_shortcut(added->start + added->size)] = NULL;
    table->shortcuts[table_shortcut(added->start)] = is_apart ? added : NULL;
}

struct allocation *table_add(struct table *table, const struct allocation *model,
                             struct allocation_list *list, struct error *error)
{
    if (model->span.low >= model->span.high) {
        error_format(error, REASON_LIMIT, "an allocation is empty, or wraps around");
        return NULL;
    }
    (model->is_piece ? table_forget_pieces : table_forget)(table, model->span);

    struct allocation *allocation = take_record(table);

    if (!allocation) {
        (void)error_no_memory(error);
        return NULL;
    }

    const struct vicinity before = survey(table, model, false);
    uint64_t generation = begin_change(table);

    *allocation = *model;
    allocation->serial = ++table->last_serial;
    allocation->added_generation = generation;

    bool is_added = ordered_insert(&table->layers[model->is_piece], model->span.high, allocation);

    if (is_added) {
        count_as_live(table, allocation, 1);
        rejoin(table, allocation);
        set_shortcuts(table, allocation);
    } else {
        *allocation = (struct allocation){0};
    }
    end_change(table);
    join(table, allocation, is_added ? list : &table->past);
    if (!is_added) {
        (void)error_no_memory(error);
        return NULL;
    }
    notify(table, allocation, &before);
    return allocation;
}

void table_mark_freed(struct table *table, struct allocation *allocation,
                      const struct callers *callers)
{
    uint64_t first = allocation->start >> TABLE_FILTER_SHIFT;
    uint64_t last = (allocation->start + allocation->size - 1) >> TABLE_FILTER_SHIFT;

    if (!allocation->is_piece)
        table_forget_pieces(table, allocation->span);
    end_life(table, allocation, callers);
    for (uint64_t at = first; at <= last && at - first < TABLE_FILTER_BITS; at++)
        table->freed_filter[at % TABLE_FILTER_BITS / 8] |= (uint8_t)(1 << at % 8);
}

void table_retire(struct table *table, struct allocation *allocation)
{
    leave(table, allocation);
    join(table, allocation, &table->history);
    if (table->history_count > TABLE_HISTORY_LIMIT)
        forget(table, TAILQ_FIRST(&table->history));
}

static void alter(struct table *table, struct allocation *allocation, bool is_read_only,
                  bool is_pool, uint64_t size)
{
    const struct vicinity before = survey(table, allocation, true);

    (void)begin_change(table);
    count_as_live(table, allocation, -1);
    allocation->is_read_only = is_read_only;
    allocation->is_pool = is_pool;
    allocation->size = size;
    count_as_live(table, allocation, 1);
    rejoin(table, allocation);
    table->shortcuts[table_shortcut(allocation->start + size)] = NULL;
    end_change(table);
    notify(table, allocation, &before);
}

void table_restrict(struct table *table, struct allocation *allocation, bool is_read_only,
                    bool is_pool)
{
    if (allocation->is_read_only != is_read_only || allocation->is_pool != is_pool)
        alter(table, allocation, is_read_only, is_pool, allocation->size);
}

void table_trim(struct table *table, struct allocation *allocation, uint64_t size)
{
    alter(table, allocation, allocation->is_read_only, allocation->is_pool, size);
}
