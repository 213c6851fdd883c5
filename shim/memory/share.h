/*
 * Passing fenced pages to another process. They travel only as a file descriptor, which does not
 * fit in an IPC handle. So the handle is a ticket, which a thread of the owner exchanges for one.
 */
#ifndef WARPGUARD_SHIM_MEMORY_SHARE_H
#define WARPGUARD_SHIM_MEMORY_SHARE_H

#include "shim/memory/state.h"

struct ticket {
    char magic[16];
    uint8_t server[8];  /* names a socket, and so is public */
    uint8_t secret[32]; /* an HMAC of `start`, so that it opens no other allocation */
    uint64_t start;
};

/* Where the allocation lies in the pages of the descriptor. */
struct parcel {
    uint64_t mapped_bytes;
    uint64_t offset;
    uint64_t size;
};

/* These two need the guard's lock. The first starts the thread if need be. */
MUST_CHECK bool share_issue(const struct allocation *allocation, struct ticket *ticket);
bool share_is_own(const struct ticket *ticket);

bool share_is_ticket(const struct ticket *ticket);

/* Gives a descriptor to close, or -1. Call it without the lock, which the owner may wait for. */
MUST_CHECK int share_redeem(const struct ticket *ticket, struct parcel *parcel);

void share_forget_parent(void);

#endif
