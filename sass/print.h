/* An instruction as text, for messages and for comparing with a disassembler. */
#ifndef WARPGUARD_SASS_PRINT_H
#define WARPGUARD_SASS_PRINT_H

#include "sass/instruction.h"

struct sass_text {
    char text[256];
};

/*
 * Such as "@!P0 IMAD.WIDE R2:2, PT, R4, 0x8, R6:2", where R2:2 is two registers from R2. Of the
 * modifiers it has only those that choose a row. An unknown instruction is its bits.
 */
struct sass_text sass_print(const struct sass_arch *arch,
                            const struct sass_instruction *instruction);

#endif
