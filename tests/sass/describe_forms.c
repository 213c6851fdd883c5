/*
 * Usage: describe_forms SM < CODE
 *        describe_forms SM rows
 *
 * Prints a line of JSON for each instruction of raw code, with all that the table says about it:
 * null if it is unknown. Or prints the bare bits of each row that the architecture has.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sass/meaning.h"
#include "sass/print.h"
#include "tests/sass/fields.h"

/* A list's items each begin with this. */
static const char *comma(size_t index)
{
    return index ? "," : "";
}

static size_t row_number(const struct sass_form *form)
{
    size_t number = 0;

    while (sass_forms_of(form->operation)[number] != form)
        number++;
    return number;
}

static void print_set(const char *name, const struct sass_set *set)
{
    size_t count = 0;

    printf(",\"%s\":[", name);
    for (uint32_t number = 0; number < SASS_NUMBER_COUNT; number++) {
        if (sass_set_has(set, number))
            printf("%s%u", comma(count++), number);
    }
    printf("]");
}

static void print_fields(const struct sass_arch *arch, const struct sass_instruction *instruction)
{
    struct sass_value fields[MAX_FIELDS];
    size_t count = operand_fields(arch, instruction->form, instruction->bits, fields);

    printf(",\"fields\":[");
    for (size_t i = 0; i < count; i++)
        printf("%s[%u,%u,%u,%u]", comma(i), fields[i].field >> 8, fields[i].field & 0xff,
               fields[i].kind == VALUE_NUMBER ? SASS_NO_REGISTER : fields[i].number,
               fields[i].count);
    printf("]");
}

static void print_accesses(const struct sass_instruction *instruction)
{
    printf(",\"accesses\":[");
    for (size_t i = 0; i < instruction->access_count && !instruction->accesses[i].is_implied; i++) {
        const struct sass_access *access = &instruction->accesses[i];

        printf("%s[%u,%u,%u,%u,%u,%u,%u,%u,%u,%u,%" PRId64 "]", comma(i), access->space,
               access->loads, access->stores, access->size_bytes, access->base, access->base_words,
               access->scale, access->uniform_base, access->uniform_words, access->bank,
               access->offset);
    }
    printf("],\"stored\":[");
    for (uint32_t i = 0; sass_stored_register(instruction, 4 * i) != SASS_NO_REGISTER; i++)
        printf("%s%u", comma(i), sass_stored_register(instruction, 4 * i));
    printf("]");
}

static void print_meanings(const struct sass_arch *arch, const struct sass_instruction *instruction)
{
    size_t count = 0;

    printf(",\"meanings\":[");
    for (uint32_t reg = 0; reg < SASS_P0; reg++) {
        if (!sass_set_has(&instruction->writes, reg))
            continue;

        struct sass_meaning meaning = sass_meaning_of(arch, instruction, reg);

        if (meaning.making == SASS_COMPUTED)
            continue;
        printf("%s[%u,%u,%u,[", comma(count++), reg, meaning.making == SASS_CHOICE,
               meaning.has_rest);
        for (size_t i = 0; i < meaning.term_count; i++) {
            const struct sass_term *term = &meaning.terms[i];

            printf("%s[%u,%u,%u,%" PRId64 ",%u]", comma(i), term->kind, term->reg, term->bank,
                   term->value, term->factor);
        }
        printf("]]");
    }
    printf("]");
}

static void describe(const struct sass_arch *arch, struct sass_insn insn, uint32_t offset)
{
    struct sass_instruction instruction;

    if (!sass_decode(arch, insn, offset, &instruction)) {
        puts("null");
        return;
    }
    printf("{\"row\":[%u,%zu],\"mnemonic\":\"%s\",\"text\":\"%s\",\"flow\":%u,\"reference\":%u,"
           "\"referred\":%" PRId64 ",\"limit\":%u,\"raises\":%u,\"late\":%u",
           instruction.form->operation, row_number(instruction.form), instruction.mnemonic,
           sass_print(arch, &instruction).text, instruction.transfer.flow, instruction.reference,
           instruction.referred, instruction.register_limit, instruction.raises_limit,
           instruction.reads_late && instruction.writes_late);
    print_set("reads", &instruction.reads);
    print_set("writes", &instruction.writes);
    print_fields(arch, &instruction);
    print_accesses(&instruction);
    print_meanings(arch, &instruction);
    puts("}");
}

static void print_row(const struct sass_form *form)
{
    for (uint32_t shape = 0; shape < 16; shape++) {
        struct sass_insn insn = {form->operation, 0};

        if (!(form->shapes >> shape & 1))
            continue;
        sass_set(&insn, SASS_SHAPE, shape);
        sass_set(&insn, SASS_UNIFORM, shape / 8);
        for (size_t i = 0; i < ARRAY_LENGTH(form->when) && form->when[i].field; i++)
            sass_set(&insn, form->when[i].field, (uint64_t)__builtin_ctz(form->when[i].values));
        printf("%u %zu %s %016" PRIx64 "%016" PRIx64 "\n", form->operation, row_number(form),
               form->mnemonic, insn.high, insn.low);
    }
}

int main(int count, char **arguments)
{
    const struct sass_arch *arch =
        count > 1 ? sass_arch_find((uint32_t)strtoul(arguments[1], NULL, 10)) : NULL;
    uint8_t bytes[SASS_INSN_BYTES];

    if (!arch) {
        fprintf(stderr, "usage: describe_forms SM [rows]\n");
        return 2;
    }
    for (uint32_t operation = 0; count > 2 && operation < SASS_OPERATION_LIMIT; operation++) {
        for (const struct sass_form *const *row = sass_forms_of(operation); *row; row++) {
            if (((*row)->families & arch->family) && !(*row)->unknown)
                print_row(*row);
        }
    }
    for (uint32_t at = 0; count == 2 && fread(bytes, sizeof(bytes), 1, stdin); at += sizeof(bytes))
        describe(arch, sass_load(bytes), at);
    return 0;
}
