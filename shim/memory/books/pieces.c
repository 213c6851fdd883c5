/* The table's upper layer, which PyTorch changes about twice for each launch. */
#include "shim/memory/books/changing.h"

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
            table_forget_pieces(table, piece->span);
    }
}

void table_end_piece(struct table *table, struct allocation *piece, const struct callers *callers)
{
    expire(table, piece, begin_change(table), callers);
    end_change(table);
    if (table->freed_piece_count > (size_t)2 * TABLE_HISTORY_LIMIT)
        forget_older_pieces(table);
}
