#include "sass/table/form.h"

enum {
    OPERATION_COUNT = 512,
    MAX_ROWS = 7,
};

/* Filled before main, and constant from then on. */
static const struct sass_form *rows[OPERATION_COUNT][MAX_ROWS + 1];

__attribute__((constructor)) static void index_rows(void)
{
    static const struct sass_form *const parts[] = {
        sass_arithmetic_forms, sass_uniform_forms, sass_control_forms, sass_memory_forms,
        sass_bulk_forms,       sass_matrix_forms,  sass_texture_forms,
    };
    uint8_t counts[OPERATION_COUNT] = {0};

    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        for (const struct sass_form *form = parts[i]; form->mnemonic; form++) {
            if (counts[form->operation] < MAX_ROWS)
                rows[form->operation][counts[form->operation]++] = form;
        }
    }
}

const struct sass_form *const *sass_forms_of(uint32_t operation)
{
    return rows[operation % OPERATION_COUNT];
}

static bool holds(const struct sass_form *form, size_t i, struct sass_insn insn)
{
    return !form->when[i].field || form->when[i].values >> sass_get(insn, form->when[i].field) & 1;
}

const struct sass_form *sass_form_find(const struct sass_arch *arch, struct sass_insn insn)
{
    uint32_t shape = 1U << (sass_get(insn, SASS_SHAPE) + 8 * sass_get(insn, SASS_UNIFORM));

    for (const struct sass_form *const *row = rows[sass_get(insn, SASS_OPERATION)]; *row; row++) {
        const struct sass_form *form = *row;

        if ((form->shapes & shape) && (form->families & arch->family) && holds(form, 0, insn) &&
            holds(form, 1, insn))
            return form;
    }
    return NULL;
}
