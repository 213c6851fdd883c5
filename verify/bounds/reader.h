/* Reads the new instructions of one patched section. Stubs are much alike, so it remembers ops. */
#ifndef WARPGUARD_VERIFY_BOUNDS_READER_H
#define WARPGUARD_VERIFY_BOUNDS_READER_H

#include "verify/context.h"

enum {
    READER_MEMORY = 1 << 11,
};

struct line {
    struct sass_insn insn;
    struct sass_op op;
};

struct reader {
    const struct sass_arch *arch;
    const struct cubin_section *code;
    uint32_t cold_start;
    bool *claimed; /* as in an allowance */
    struct line remembered[READER_MEMORY];
};

MUST_CHECK bool reader_enter(struct reader *reader, struct verifier *verifier, uint32_t section);

/* False if there is none, or if the driver would change it. */
MUST_CHECK bool reader_insn(struct reader *reader, uint32_t at, struct sass_insn *insn);
/* NULL also if it is no op. It lasts until the next call. */
const struct line *reader_line(struct reader *reader, uint32_t at);

#endif
