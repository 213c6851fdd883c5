/* Changes to what a cubin says about a code section. */
#ifndef WARPGUARD_REWRITE_METADATA_H
#define WARPGUARD_REWRITE_METADATA_H

#include "rewrite/rewrite.h"

/* Makes the relocations, records and symbol of a section that was laid out follow its map. */
MUST_CHECK bool rewrite_follow_code(struct rewrite *rewrite, uint32_t section, struct error *error);

/* Raises its register count to at least `registers`. */
MUST_CHECK bool rewrite_raise_registers(struct rewrite *rewrite, uint32_t section,
                                        uint32_t registers, struct error *error);

/* These two are for a kernel. The parameter lies `offset` bytes from the start of the first. */
MUST_CHECK bool rewrite_add_stack(struct rewrite *rewrite, uint32_t section, uint32_t size_bytes,
                                  struct error *error);
MUST_CHECK bool rewrite_add_param(struct rewrite *rewrite, uint32_t section, uint32_t offset,
                                  uint32_t size_bytes, struct error *error);

#endif
