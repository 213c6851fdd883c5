#include "tests/sass/fields.h"

struct list {
    const struct sass_arch *arch;
    struct sass_value *fields;
    size_t count;
};

static void add_number(struct list *list, uint32_t field)
{
    if (field)
        list->fields[list->count++] = (struct sass_value){.kind = VALUE_NUMBER, .field = field};
}

static void add(struct list *list, struct sass_value value)
{
    if (value.kind == VALUE_BANK) {
        add_number(list, SASS_BANK_OFFSET);
        add_number(list, SASS_BANK);
    }
    if (value.kind != VALUE_REGISTERS && value.kind != VALUE_NUMBER)
        return;
    if (value.number >= SASS_P0) /* without the negation */
        value.field = SASS_FIELD(value.field >> 8, 3);
    else if (value.number >= SASS_UR0 && list->arch->family < SASS_SM100)
        value.field = SASS_FIELD(value.field >> 8, 6);
    list->fields[list->count++] = value;
}

size_t operand_fields(const struct sass_arch *arch, const struct sass_form *form,
                      struct sass_insn insn, struct sass_value fields[MAX_FIELDS])
{
    struct list list = {arch, fields, 0};

    add(&list, sass_condition_value(form, insn));
    for (const struct sass_pattern *pattern = form->patterns; pattern->kind; pattern++) {
        const struct sass_address *address = pattern->address;

        add(&list, sass_value_of(arch, form, pattern, insn));
        if (!address)
            continue;
        if (address->base)
            add(&list, sass_register_value(arch, insn, false, address->base, 1));
        if (address->uniform && sass_get(insn, SASS_UNIFORM))
            add(&list, sass_register_value(arch, insn, true, address->uniform, 1));
        add_number(&list, address->offset);
        add_number(&list, address->bank);
    }
    if (form->distance) {
        add_number(&list, form->distance);
    } else if (form->flow != SASS_FLOW_NEXT && form->flow != SASS_FLOW_TRAP) {
        add_number(&list, SASS_FIELD(34, 48));
        add_number(&list, arch->split_targets ? SASS_DST : 0);
    }
    return list.count;
}
