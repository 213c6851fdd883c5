/* The flags of NVIDIA's PTX compiler that shape the code. No other flag is ever passed to it. */
#ifndef WARPGUARD_IMAGE_PTX_FLAGS_H
#define WARPGUARD_IMAGE_PTX_FLAGS_H

#include "common/bytes.h"

/* The order is that of a PTX job's first line, so new ones go at the end. */
enum ptx_flag {
    PTX_FLAG_MAX_REGISTERS,
    PTX_FLAG_FUNCTION_MAX_REGISTERS,
    PTX_FLAG_REGISTER_USAGE,
    PTX_FLAG_MAX_THREADS,
    PTX_FLAG_MIN_BLOCKS,
    PTX_FLAG_OVERRIDE_DIRECTIVES,
    PTX_FLAG_OPTIMIZATION,
    PTX_FLAG_EXPENSIVE_OPTIMIZATIONS,
    PTX_FLAG_FAST_COMPILE,
    PTX_FLAG_FMAD,
    PTX_FLAG_DEBUG,
    PTX_FLAG_KEEP_BLOCKS,
    PTX_FLAG_RETURN_AT_END,
    PTX_FLAG_LOAD_CACHE,
    PTX_FLAG_STORE_CACHE,
    PTX_FLAG_FORCE_LOAD_CACHE,
    PTX_FLAG_FORCE_STORE_CACHE,
    PTX_FLAG_POSITION_INDEPENDENT,
    PTX_FLAG_NO_OPTIMIZER_CONSTANTS,
    PTX_FLAG_FLOAT_ATOMICS,
    PTX_FLAG_LEGACY_BARRIERS,
    PTX_FLAG_STACK_PROTECTOR,
    PTX_FLAG_STACK_BOUNDS,
    PTX_FLAG_ERRORS_AT_EXIT,
    PTX_FLAG_COUNT,
};

enum {
    PTX_FLAG_VALUE_BYTES = 16,
    PTX_FLAG_WORD_BYTES = 64,
};

/* A flag that is not given has an empty value. A given one that takes no value has "1". */
struct ptx_flags {
    char values[PTX_FLAG_COUNT][PTX_FLAG_VALUE_BYTES];
};

/* Takes the flags above from a command line such as "-O2 -v --fmad false", and ignores the rest. */
void ptx_flags_read(struct bytes line, struct ptx_flags *flags);
bool ptx_flags_are_empty(const struct ptx_flags *flags);
void ptx_flags_set(struct ptx_flags *flags, enum ptx_flag flag, uint32_t value);

/* Such as "--opt-level=2". False if the flag is not given. */
MUST_CHECK bool ptx_flags_spell(const struct ptx_flags *flags, enum ptx_flag flag,
                                char word[PTX_FLAG_WORD_BYTES]);

#endif
