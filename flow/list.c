#include "flow/list.h"

bool flow_list_add(struct flow_list *list, uint32_t item, struct error *error)
{
    uint32_t *slot = ARRAY_PUSH(list->items, list->count, error);

    if (slot)
        *slot = item;
    return slot != NULL;
}

static int compare_items(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void flow_list_normalize(struct flow_list *list)
{
    size_t kept = 0;

    ARRAY_SORT(list->items, list->count, compare_items);
    for (size_t i = 0; i < list->count; i++) {
        if (kept == 0 || list->items[kept - 1] != list->items[i])
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

bool flow_list_has(const struct flow_list *list, uint32_t item)
{
    return list->count && bsearch(&item, list->items, list->count, sizeof(item), compare_items);
}

uint32_t *flow_sets_new(size_t count, struct error *error)
{
    uint32_t *parents = array_new(count, sizeof(*parents), error);

    for (uint32_t i = 0; parents && i < count; i++)
        parents[i] = i;
    return parents;
}

uint32_t flow_set_find(uint32_t *parents, uint32_t element)
{
    while (parents[element] != element) {
        parents[element] = parents[parents[element]];
        element = parents[element];
    }
    return element;
}

void flow_set_join(uint32_t *parents, uint32_t left, uint32_t right)
{
    left = flow_set_find(parents, left);
    right = flow_set_find(parents, right);
    parents[left > right ? left : right] = left > right ? right : left;
}
