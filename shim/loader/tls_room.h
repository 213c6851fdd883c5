/*
 * With an audit library, the loader fixes the size of static thread-local storage before it has
 * seen the program's libraries. The launcher asks for a little more, but a sanitizer's runtime
 * needs up to a megabyte, and every thread pays for the room out of its stack. So a process whose
 * libraries do not fit starts again with as much as they need, before any of its code has run.
 */
#ifndef WARPGUARD_SHIM_LOADER_TLS_ROOM_H
#define WARPGUARD_SHIM_LOADER_TLS_ROOM_H

#include <link.h>

/* For each library that the program is linked to. It may not return. */
void tls_room_add(const struct link_map *library);

/* After the last. Keeps a larger room from being passed on to the program's children. */
void tls_room_finish(void);

#endif
