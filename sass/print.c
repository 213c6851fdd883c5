#include "sass/print.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "sass/operand.h"

__attribute__((format(printf, 2, 3))) static void append(struct sass_text *out, const char *format,
                                                         ...)
{
    size_t length = strlen(out->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(out->text + length, sizeof(out->text) - length, format, arguments);
    va_end(arguments);
}

static void append_registers(struct sass_text *out, struct sass_value value)
{
    static const struct {
        uint32_t first;
        const char *prefix;
        char fixed;
    } files[] = {{SASS_UP0, "UP", 'T'}, {SASS_P0, "P", 'T'}, {SASS_UR0, "UR", 'Z'}, {0, "R", 'Z'}};
    size_t i = 0;

    while (value.number < files[i].first)
        i++;
    if (value.kind == VALUE_FIXED)
        append(out, "%s%c", files[i].prefix, files[i].fixed);
    else if (value.count > 1)
        append(out, "%s%u:%u", files[i].prefix, value.number - files[i].first, value.count);
    else
        append(out, "%s%u", files[i].prefix, value.number - files[i].first);
}

static void append_signed(struct sass_text *out, int64_t number)
{
    append(out, "%s0x%" PRIx64, number < 0 ? "-" : "",
           number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void append_access(struct sass_text *out, const struct sass_access *access)
{
    static const char *const spaces[] = {"", "global", "shared", "local", "generic", "c", "other"};

    append(out, "%s", spaces[access->space]);
    if (access->space == SASS_SPACE_CONSTANT)
        append(out, "[0x%x]", access->bank);
    append(out, "[");
    if (access->base != SASS_NO_REGISTER) {
        append_registers(out,
                         (struct sass_value){VALUE_REGISTERS, access->base, access->base_words, 0});
        if (access->scale > 1)
            append(out, "*%u", access->scale);
        append(out, "+");
    }
    if (access->uniform_base != SASS_NO_REGISTER) {
        append_registers(out, (struct sass_value){VALUE_REGISTERS, access->uniform_base,
                                                  access->uniform_words, 0});
        append(out, "+");
    }
    append_signed(out, access->offset);
    append(out, "]");
}

static void append_value(struct sass_text *out, struct sass_insn insn, struct sass_value value)
{
    if (value.kind == VALUE_NUMBER) {
        append(out, "0x%" PRIx64, sass_get_wide(insn, value.field));
    } else if (value.kind == VALUE_BANK) {
        append(out, "c[0x%x][0x%" PRIx64 "]", sass_get(insn, SASS_BANK),
               (uint64_t)sass_bank_offset(insn));
    } else {
        if (value.number >= SASS_P0 && (sass_get(insn, value.field) & SASS_NOT))
            append(out, "!");
        append_registers(out, value);
    }
}

struct sass_text sass_print(const struct sass_arch *arch,
                            const struct sass_instruction *instruction)
{
    const struct sass_form *form = instruction->form;
    const struct sass_access *access = instruction->accesses;
    struct sass_insn insn = instruction->bits;
    struct sass_text out = {""};
    const char *separator = " ";

    if (!form) {
        append(&out, "? 0x%016" PRIx64 "%016" PRIx64, insn.high, insn.low);
        return out;
    }
    if (instruction->conditional) {
        append(&out, "@");
        append_value(&out, insn, sass_condition_value(form, insn));
        append(&out, " ");
    }
    append(&out, "%s", form->mnemonic);
    for (const struct sass_pattern *pattern = form->patterns; pattern->kind; pattern++) {
        struct sass_value value = sass_value_of(arch, form, pattern, insn);

        if (value.kind == VALUE_ABSENT)
            continue;
        append(&out, "%s", separator);
        separator = ", ";
        if (pattern->address)
            append_access(&out, access++);
        else if (value.kind == VALUE_OTHER)
            append(&out, "%s", form->uniform ? "UPR" : "PR");
        else
            append_value(&out, insn, value);
    }
    if (instruction->reference != SASS_REFERS_TO_NOTHING) {
        append(&out, "%s", separator);
        append_signed(&out, instruction->referred);
    }
    return out;
}
