/* Liveness that follows guards: a register may be needed only in lanes where a predicate holds. */
#ifndef WARPGUARD_FLOW_ROOM_LIFE_H
#define WARPGUARD_FLOW_ROOM_LIFE_H

#include "flow/room/section.h"

/* What some lane may read later, before each instruction of the section. The caller frees it. */
MUST_CHECK struct sass_set *room_find_live(const struct room_section *section, struct error *error);

#endif
