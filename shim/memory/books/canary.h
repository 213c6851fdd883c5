/*
 * A canary is a word that fills an allocation's padding, and all of it once it is freed. Each
 * allocation has its own, so a kernel that copies one's padding to another's is caught too.
 */
#ifndef WARPGUARD_SHIM_MEMORY_BOOKS_CANARY_H
#define WARPGUARD_SHIM_MEMORY_BOOKS_CANARY_H

#include "shim/memory/books/table.h"

enum {
    CANARY_KEY_BYTES = 32,
    CANARY_RANGES = 2,
};

/* An HMAC of the address. No byte of it is 0x00 or 0xff, which stray writes favour. */
MUST_CHECK bool canary_derive(const uint8_t key[CANARY_KEY_BYTES], uint64_t start, uint32_t *canary,
                              struct error *error);

static inline uint8_t canary_byte(uint32_t canary, uint64_t address)
{
    return (uint8_t)(canary >> 8 * (address % sizeof(canary)));
}

/* What must hold the canary, of the `pages` that the allocation lies in. Either may be empty. */
void canary_ranges(const struct allocation *allocation, struct range pages,
                   struct range ranges[CANARY_RANGES]);

/* `content` is what `range` holds. Gives the range from its first to its last wrong byte. */
struct range canary_damage(uint32_t canary, struct range range, const uint8_t *content);

#endif
