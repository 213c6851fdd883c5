/* The fields of an instruction that name an operand, as against those that make its form. */
#ifndef WARPGUARD_TESTS_SASS_FIELDS_H
#define WARPGUARD_TESTS_SASS_FIELDS_H

#include "sass/operand.h"

enum {
    MAX_FIELDS = 24,
};

/* Lists them as VALUE_REGISTERS and VALUE_NUMBER, and returns how many. It must be a known one. */
size_t operand_fields(const struct sass_arch *arch, const struct sass_form *form,
                      struct sass_insn insn, struct sass_value fields[MAX_FIELDS]);

#endif
