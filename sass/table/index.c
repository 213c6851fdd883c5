#include "sass/table/form.h"

enum {
    MAX_ROWS = 11,
};

/* Filled before main, and constant from then on. */
static const struct sass_form *rows[SASS_OPERATION_LIMIT][MAX_ROWS + 1];

__attribute__((constructor(SASS_INDEX_PRIORITY))) static void index_rows(void)
{
    static const struct sass_form *const parts[] = {
        sass_arithmetic_forms, sass_uniform_forms, sass_control_forms, sass_memory_forms,
        sass_bulk_forms,       sass_matrix_forms,  sass_texture_forms,
    };
    uint8_t counts[SASS_OPERATION_LIMIT] = {0};

    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        for (const struct sass_form *form = parts[i]; form->mnemonic; form++) {
            if (counts[form->operation] < MAX_ROWS)
                rows[form->operation][counts[form->operation]++] = form;
        }
    }
}

const struct sass_form *const *sass_forms_of(uint32_t operation)
{
    return rows[operation % SASS_OPERATION_LIMIT];
}

static bool applies(const struct sass_form *form, struct sass_insn insn)
{
    for (size_t i = 0; i < ARRAY_LENGTH(form->when) && form->when[i].field; i++) {
        if (!(form->when[i].values >> sass_get(insn, form->when[i].field) & 1))
            return false;
    }
    return true;
}

const struct sass_form *sass_form_find(const struct sass_arch *arch, struct sass_insn insn)
{
    uint32_t shape = 1U << (sass_get(insn, SASS_SHAPE) + 8 * sass_get(insn, SASS_UNIFORM));

    for (const struct sass_form *const *row = rows[sass_get(insn, SASS_OPERATION)]; *row; row++) {
        const struct sass_form *form = *row;

        if ((form->shapes & shape) && (form->families & arch->family) && applies(form, insn))
            return form->unknown ? NULL : form;
    }
    return NULL;
}
