/* Lists of indexes, and disjoint sets of them. */
#ifndef WARPGUARD_FLOW_LIST_H
#define WARPGUARD_FLOW_LIST_H

#include "common/bytes.h"

#define FLOW_NONE UINT32_MAX

struct flow_list {
    uint32_t *items;
    size_t count;
};

MUST_CHECK bool flow_list_add(struct flow_list *list, uint32_t item, struct error *error);
/* Sorts a list and drops repeats. */
void flow_list_normalize(struct flow_list *list);
/* `list` is in order. */
bool flow_list_has(const struct flow_list *list, uint32_t item);

/* Disjoint sets over an array in which each element starts as its own index. */
MUST_CHECK uint32_t *flow_sets_new(size_t count, struct error *error);
uint32_t flow_set_find(uint32_t *parents, uint32_t element);
void flow_set_join(uint32_t *parents, uint32_t left, uint32_t right);

#endif
