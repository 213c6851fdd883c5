#include "rewrite/edit.h"

struct edit *edit_list_add(struct edit_list *edits, uint32_t anchor, size_t context_size,
                           struct error *error)
{
    struct edit *edit = ARRAY_PUSH(edits->items, edits->count, error);

    if (!edit)
        return NULL;
    *edit = (struct edit){
        .anchor = anchor, .context = array_new(context_size, 1, error), .rank = edits->count};
    return edit->context ? edit : NULL;
}

static int compare_edits(const void *left, const void *right)
{
    const struct edit *a = left;
    const struct edit *b = right;

    return a->anchor != b->anchor ? COMPARE(a->anchor, b->anchor) : COMPARE(a->rank, b->rank);
}

void edit_list_sort(struct edit_list *edits)
{
    ARRAY_SORT(edits->items, edits->count, compare_edits);
}

void edit_list_free(struct edit_list *edits)
{
    for (size_t i = 0; i < edits->count; i++)
        free(edits->items[i].context);
    free(edits->items);
    *edits = (struct edit_list){0};
}
