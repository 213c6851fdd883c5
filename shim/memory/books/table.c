#include "shim/memory/books/table.h"

#include <stdatomic.h>
#include <string.h>

enum {
    LINE_BYTES = 64,
};

const char *const allocation_kind_names[ALLOCATION_KIND_COUNT] = {
    "plain",      "pitched",  "managed", "stream-ordered", "mapped",      "pinned", "imported",
    "registered", "external", "graph",   "variable",       "device-heap", "pooled",
};

void table_init(struct table *table)
{
    *table = (struct table){.hull = {UINT64_MAX, 0}};
    TAILQ_INIT(&table->history);
    TAILQ_INIT(&table->spare);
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

/* Gives the generation that the change will bring. An x86-64 keeps stores in order by itself. */
static uint64_t begin_change(struct table *table)
{
    uint64_t version = table->version + 1;

    atomic_store_explicit(&table->version, version, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return version / 2 + 1;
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

static void derive_digest(const struct table *table, struct allocation *allocation)
{
    uint64_t owner = allocation->is_piece ? 0 : allocation->owner;
    uint64_t rest = allocation->size << 4 | allocation->is_minor << 3 | allocation->is_piece << 2 |
                    allocation->is_pool << 1 | allocation->is_read_only;

    for (size_t i = 0; i < ARRAY_LENGTH(allocation->digest.words); i++) {
        const uint64_t *key = table->digest_keys[i];
        uint64_t inner = fold(allocation->start ^ key[0], rest ^ key[1]);

        allocation->digest.words[i] = fold(inner ^ key[1], owner ^ key[0]);
    }
}

/* `sign` is 1 or -1. A layer's digest is the sum of those of what is live. */
static inline void count_as_live(struct table *table, const struct allocation *allocation, int sign)
{
    struct object_digest *digest = &table->digests[allocation->is_piece];

    for (size_t i = 0; i < ARRAY_LENGTH(digest->words); i++)
        digest->words[i] += (uint64_t)sign * allocation->digest.words[i];
    if (allocation->spacing_bytes)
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
}

static inline void leave(struct table *table, struct allocation *allocation)
{
    if (!allocation->list) {
        table->freed_piece_count--;
        return;
    }
    TAILQ_REMOVE(allocation->list, allocation, link);
    table->history_count -= allocation->list == &table->history;
}

static inline void expire(struct table *table, struct allocation *allocation, uint64_t generation,
                          const struct callers *callers)
{
    allocation->freed_generation = generation;
    allocation->is_freed = true;
    allocation->freed_at = callers;
    table->freed_piece_count += allocation->is_piece;
    count_as_live(table, allocation, -1);
}

static void end_life(struct table *table, struct allocation *allocation,
                     const struct callers *callers)
{
    const struct vicinity before = survey(table, allocation, true);

    expire(table, allocation, begin_change(table), callers);
    rejoin(table, allocation);
    end_change(table);
    notify(table, allocation, &before);
}

/* Its pages are all taken now, and not one by one while the program is at work. */
__attribute__((cold)) static bool make_past(struct table *table)
{
    if ((table->past = malloc(TABLE_PAST_LIMIT * sizeof(*table->past))))
        explicit_bzero(table->past, TABLE_PAST_LIMIT * sizeof(*table->past));
    return table->past;
}

/* If memory runs out, a report only says less. */
static inline void remember(struct table *table, const struct allocation *allocation)
{
    if (table->past || make_past(table)) {
        table->past[table->past_count++ % TABLE_PAST_LIMIT] = allocation_lifetime(allocation);
        __builtin_prefetch(&table->past[(table->past_count + 1) % TABLE_PAST_LIMIT], 1);
    }
}

static void put_by(struct table *table, struct allocation *record)
{
    record->list = &table->spare;
    TAILQ_INSERT_HEAD(&table->spare, record, link);
}

static void forget(struct table *table, struct allocation *allocation)
{
    if (!allocation->is_freed)
        end_life(table, allocation, NULL);
    (void)begin_change(table);
    ordered_remove(&table->layers[allocation->is_piece], allocation->span.high);
    end_change(table);
    remember(table, allocation);
    leave(table, allocation);
    put_by(table, allocation);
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
    for (struct allocation *each = TAILQ_FIRST(&table->spare), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    free(table->past);
    ordered_free(&table->layers[false]);
    ordered_free(&table->layers[true]);
    table_init(table);
}

/* A record for a span, in its layer but on no list. NULL if memory runs out. */
static struct allocation *insert(struct table *table, bool is_piece, struct range span)
{
    struct allocation *record = TAILQ_FIRST(&table->spare);

    if (record)
        leave(table, record);
    else if (!(record = aligned_alloc(LINE_BYTES, align_up(sizeof(*record), LINE_BYTES))))
        return NULL;
    *record = (struct allocation){.span = span, .is_freed = true, .is_piece = is_piece};
    if (ordered_insert(&table->layers[is_piece], span.high, record))
        return record;
    put_by(table, record);
    return NULL;
}

static void widen_hull(struct table *table, struct range span)
{
    if (span.low < table->hull.low)
        table->hull.low = span.low;
    if (span.high > table->hull.high)
        table->hull.high = span.high;
}

static bool is_usable(const struct table *table, bool is_piece, uint64_t address)
{
    const struct allocation *found =
        table_first(table, is_piece, (struct range){address, address + 1});

    return found && !found->is_freed && !found->is_pool && allocation_has(found, address);
}

static void drop_shortcut(struct table *table, uint64_t start)
{
    struct allocation **shortcut = &table->shortcuts[table_shortcut(start)];

    if (*shortcut && (*shortcut)->start == start)
        *shortcut = NULL;
}

struct allocation *table_add(struct table *table, const struct allocation *model,
                             struct allocation_list *list, struct error *error)
{
    if (model->span.low >= model->span.high) {
        error_format(error, REASON_LIMIT, "an allocation is empty, or wraps around");
        return NULL;
    }
    table_forget(table, model->span);

    const struct vicinity before = survey(table, model, false);
    uint64_t generation = begin_change(table);
    struct allocation *allocation = insert(table, false, model->span);

    if (allocation) {
        bool is_apart =
            !is_usable(table, false, model->start - 1) && !is_usable(table, true, model->start - 1);

        *allocation = *model;
        allocation->serial = ++table->last_serial;
        allocation->added_generation = generation;
        derive_digest(table, allocation);
        count_as_live(table, allocation, 1);
        rejoin(table, allocation);
        widen_hull(table, model->span);
        drop_shortcut(table, model->start + model->size);
        drop_shortcut(table, model->start);
        if (is_apart && !model->is_minor)
            table->shortcuts[table_shortcut(model->start)] = allocation;
    }
    end_change(table);
    if (!allocation) {
        (void)error_no_memory(error);
        return NULL;
    }
    join(table, allocation, list);
    notify(table, allocation, &before);
    return allocation;
}

static inline void displace(struct table *table, struct allocation *piece, uint64_t generation)
{
    if (!piece->is_freed)
        expire(table, piece, generation, NULL);
    remember(table, piece);
    leave(table, piece);
}

/* Takes over the record of the first piece in the span, and forgets the others. */
__attribute__((noinline)) static struct allocation *
place_piece(struct table *table, const struct piece *given, uint64_t generation)
{
    const struct range span = given->span;
    struct ordered_cursor cursor;
    struct allocation *piece = ordered_first(&table->layers[true], span.low, &cursor);
    const struct allocation *before = ordered_before(&cursor);
    struct allocation *next = piece;

    if (piece && piece->span.low < span.high) {
        displace(table, piece, generation);
        for (struct ordered_cursor after = cursor;
             (next = ordered_next(&after)) && next->span.low < span.high; after = cursor) {
            displace(table, next, generation);
            ordered_remove_at(&table->layers[true], &after);
            put_by(table, next);
        }
        ordered_set_key(&cursor, span.high);
        piece->span = span;
    } else if (!(piece = insert(table, true, span))) {
        return NULL;
    }
    piece->before = before && before->span.high == span.low ? before : NULL;
    if (next && next->span.low == span.high)
        next->before = piece;
    piece->size = 0;
    widen_hull(table, span);

    bool is_apart =
        (given->pool && given->pool->start < span.low) || !is_usable(table, false, span.low - 1);

    table->shortcuts[table_shortcut(span.low)] = is_apart ? piece : NULL;
    return piece;
}

/* A pool most often gives out again just what it took back, and then nothing has to move. */
struct allocation *table_add_piece(struct table *table, const struct piece *given)
{
    const struct range object = {given->span.low, given->span.low + given->size};
    struct allocation *piece = table->shortcuts[table_shortcut(object.low)];
    uint64_t generation = begin_change(table);

    if (piece && piece->is_piece && !piece->list && piece->span.low == given->span.low &&
        piece->span.high == given->span.high)
        displace(table, piece, generation);
    else
        piece = place_piece(table, given, generation);
    if (piece) {
        if (piece->size != given->size || piece->is_read_only != given->is_read_only) {
            piece->start = object.low;
            piece->size = given->size;
            piece->object = object;
            piece->is_read_only = given->is_read_only;
            derive_digest(table, piece);
        }
        piece->kind = given->kind;
        piece->is_freed = false;
        piece->added_generation = generation;
        piece->allocated_at = given->allocated_at;
        count_as_live(table, piece, 1);
        if (!given->pool || object.high == given->pool->start + given->pool->size)
            drop_shortcut(table, object.high);
    }
    end_change(table);
    return piece;
}

/* At most half of them can have been freed in that many generations. */
__attribute__((cold)) static void forget_older_pieces(struct table *table)
{
    uint64_t oldest_kept = table->version / 2 - TABLE_HISTORY_LIMIT;
    struct allocation *piece;

    for (struct range rest = {0, UINT64_MAX}; (piece = table_first(table, true, rest));) {
        rest.low = piece->span.high;
        if (piece->is_freed && piece->freed_generation < oldest_kept)
            forget(table, piece);
    }
}

void table_end_piece(struct table *table, struct allocation *piece, const struct callers *callers)
{
    expire(table, piece, begin_change(table), callers);
    end_change(table);
    if (table->freed_piece_count > (size_t)2 * TABLE_HISTORY_LIMIT)
        forget_older_pieces(table);
}

void table_mark_freed(struct table *table, struct allocation *allocation,
                      const struct callers *callers)
{
    uint64_t first = allocation->start >> TABLE_FILTER_SHIFT;
    uint64_t last = (allocation->start + allocation->size - 1) >> TABLE_FILTER_SHIFT;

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
    derive_digest(table, allocation);
    count_as_live(table, allocation, 1);
    rejoin(table, allocation);
    drop_shortcut(table, allocation->start + size);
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

void table_promote(struct table *table, struct allocation *variable)
{
    (void)begin_change(table);
    count_as_live(table, variable, -1);
    variable->is_minor = false;
    derive_digest(table, variable);
    count_as_live(table, variable, 1);
    end_change(table);
}
