/* What launches keep of the stream of allocations and frees. Any thread may call these. */
#ifndef WARPGUARD_SHIM_BOUNDS_CHANGES_H
#define WARPGUARD_SHIM_BOUNDS_CHANGES_H

#include "shim/bounds/ranges.h"

/* A place in that stream. */
struct moment {
    uint64_t change_count;
    uint64_t content[2]; /* a keyed hash of the live objects, however they came about */
};

static inline bool moment_same_objects(const struct moment *left, const struct moment *right)
{
    return left->content[0] == right->content[0] && left->content[1] == right->content[1];
}

void changes_start(void);
void changes_forget_parent(void);
struct moment changes_now(void);

/* False if nothing that was allocated or freed between two moments touches the merged ranges. */
bool changes_may_touch(const struct moment *from, const struct moment *to,
                       const struct ranges *ranges);

#endif
