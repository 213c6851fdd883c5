/* What is under way before each instruction of a section, over all paths that lead there. */
#ifndef WARPGUARD_FLOW_ROOM_TIMELINE_H
#define WARPGUARD_FLOW_ROOM_TIMELINE_H

#include "flow/room/pending.h"

struct timeline;

/* The section must outlive it. */
MUST_CHECK struct timeline *timeline_new(const struct room_section *section, struct error *error);
void timeline_free(struct timeline *timeline);

/* The answer holds until the next call. Rising offsets are the quickest. */
const struct pending *timeline_at(struct timeline *timeline, uint32_t function, uint32_t offset);

#endif
