/*
 * Usage: describe_flow CUBIN
 *
 * Prints what flow/ finds, a line for each fact:
 *
 *   live FUNCTION OFFSET REGISTER...     at the start of a block
 *   spare FUNCTION OFFSET REGISTER...    at a site
 *   address FUNCTION OFFSET ORIGIN...    of the low word of a global access's address
 */
#include <stdio.h>

#include "common/file.h"
#include "flow/flow.h"
#include "flow/register_set.h"
#include "flow/spare.h"
#include "flow/values.h"

static void print_registers(const char *fact, const struct flow_function *function, uint32_t offset,
                            const struct sass_set *set)
{
    printf("%s %s %u", fact, function->name, offset);
    for (uint32_t reg = registers_next(set, 0); reg < SASS_RZ; reg = registers_next(set, reg + 1))
        printf(" %u", reg);
    putchar('\n');
}

static void print_value(const struct flow_value *value)
{
    static const char *const kinds[] = {
        [FLOW_FROM_CONSTANT] = "constant",    [FLOW_FROM_SPECIAL] = "special",
        [FLOW_FROM_ENTRY] = "entry",          [FLOW_FROM_ENTRY_STACK] = "entry-stack",
        [FLOW_FROM_STACK] = "stack",          [FLOW_FROM_ADDRESS_LOW] = "address",
        [FLOW_FROM_ADDRESS_HIGH] = "high",    [FLOW_FROM_BANK] = "bank",
        [FLOW_FROM_INDEXED_BANK] = "indexed", [FLOW_FROM_UNFOLLOWED] = "unfollowed",
        [FLOW_FROM_MEMORY] = "memory",
    };

    for (size_t i = 0; i < value->count; i++) {
        const struct flow_origin *origin = &value->origins[i];

        printf(" %s:%u:%u", kinds[origin->kind], origin->space, origin->place);
        if (origin->motion == FLOW_VARIES)
            printf("+?");
        else
            printf("+%u", origin->offset);
    }
    printf("%s%s\n", value->flags & FLOW_COMPUTED ? " computed" : "",
           value->flags & FLOW_DOUBTFUL ? " doubtful" : "");
}

static bool describe_block(struct flow_values *values, uint32_t index)
{
    const struct flow_program *program = values->program;
    const struct flow_block *block = &program->blocks[index];
    const struct flow_function *function = &program->functions[block->function];

    print_registers("live", function, block->start, &program->live[index]);
    for (uint32_t offset = block->start; offset < block->end; offset += SASS_INSN_BYTES) {
        struct sass_insn insn = flow_insn(&program->units[function->unit], offset);
        struct sass_instruction instruction;
        struct flow_value value;

        if (!sass_decode(program->arch, insn, offset, &instruction) || !instruction.access_count ||
            instruction.accesses[0].space != SASS_SPACE_GLOBAL ||
            instruction.accesses[0].base_words != 2)
            continue;
        if (!flow_value_before(values, block->function, offset,
                               flow_register(instruction.accesses[0].base), &value))
            return false;
        printf("address %s %u", function->name, offset);
        print_value(&value);
    }
    return true;
}

static bool describe(struct flow_program *program, struct error *error)
{
    struct flow_values *values = flow_values_new(program, error);
    bool described = values != NULL;

    for (uint32_t i = 0; described && i < program->block_count; i++)
        described = describe_block(values, i);
    for (size_t i = 0; described && i < program->site_count; i++) {
        const struct flow_site *site = &program->sites[i];
        struct sass_set spare;

        described = flow_spare_registers(program, site, &spare, error);
        print_registers("spare", &program->functions[site->function], site->offset, &spare);
    }
    flow_values_free(values);
    return described;
}

int main(int count, char **arguments)
{
    struct error error = {.message = "usage: describe_flow CUBIN"};
    struct buffer cubin = {0};
    struct flow_program program;
    bool described = count == 2 && file_read(arguments[1], FLOW_MAX_CODE_BYTES, &cubin, &error) &&
                     flow_open(buffer_bytes(&cubin), NULL, &program, &error);

    if (described) {
        described = describe(&program, &error);
        flow_close(&program);
    }
    if (!described)
        fprintf(stderr, "%s\n", error.message);
    buffer_free(&cubin);
    return !described;
}
