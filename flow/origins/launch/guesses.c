#include "flow/origins/launch/guesses.h"

#include "flow/origins/leaves.h"

enum {
    WORD_BYTES = 4,
    PARAMETER_BANK = 0,
    CONSTANTS_BANK = 3,
};

static void guess_held(const struct origin_context *context, uint32_t symbol, int64_t offset,
                       struct flow_capture *capture)
{
    uint64_t size = context->program->cubin.symbols[symbol].entry.st_size;

    if (context->has_sums && offset >= 0 && offset <= INT32_MAX &&
        (uint64_t)offset + sizeof(uint64_t) <= size)
        capture->guesses[capture->guess_count++] =
            (struct flow_guess){{.is_variable = true, .where = symbol}, (uint32_t)offset};
}

/* `offset` is that of the pointer from the access's base. */
static void guess_in_variable(struct nodes *nodes, uint32_t high, int64_t offset,
                              struct flow_capture *capture)
{
    const struct cubin *cubin = &nodes->context->program->cubin;
    struct node base = node_at(nodes, node_original(nodes, high, true));
    const struct cubin_reloc *reloc =
        base.kind == NODE_BANK ? leaf_variable_at(cubin, base.space, base.value - WORD_BYTES)
                               : NULL;

    if (reloc)
        guess_held(nodes->context, reloc->symbol, offset + (uint32_t)reloc->addend, capture);
    else if (base.kind == NODE_SYMBOL && leaf_is_variable(cubin, base.space))
        guess_held(nodes->context, base.space, offset + base.value, capture);
}

/* An index that is a block's or a thread's own number starts at 0. Others may be anything. */
static void guess_in_list(struct nodes *nodes, uint32_t index, int64_t offset,
                          struct flow_capture *capture)
{
    const struct cubin_meta *meta = nodes->context->unit->meta;
    struct node sum = node_at(nodes, node_original(nodes, index, true));
    uint32_t stride = 0;

    for (uint32_t i = 0; sum.kind == NODE_SUM && i < sum.input_count; i++) {
        struct node_input input = node_input(nodes, &sum, i);
        struct node term = node_at(nodes, node_original(nodes, input.node, true));

        if (term.kind == NODE_NUMBER)
            offset += (int32_t)(term.value * input.factor);
        else if (term.kind == NODE_SPECIAL && !stride)
            stride = input.factor;
        else
            return;
    }
    offset -= meta->param_base;
    for (; stride && nodes->context->has_sums && capture->guess_count < FLOW_MAX_GUESSES &&
           offset >= 0 && (uint64_t)offset + sizeof(uint64_t) <= meta->param_bytes;
         offset += stride)
        capture->guesses[capture->guess_count++].word.where = (uint32_t)offset;
}

void guess_at_root(struct nodes *nodes, uint32_t root, struct flow_capture *capture)
{
    struct node node = node_at(nodes, root);
    struct sass_instruction load;
    const struct sass_access *access = load.accesses;

    if (node.kind != NODE_LOADED ||
        !origin_decode(nodes->context, tree_offset(nodes->tree, node.time), &load) ||
        (access->base == SASS_NO_REGISTER) == (access->uniform_base == SASS_NO_REGISTER))
        return;

    uint32_t base = access->base == SASS_NO_REGISTER ? access->uniform_base : access->base;
    int64_t offset = access->offset + node.value - WORD_BYTES;

    if (access->space == SASS_SPACE_CONSTANT && access->bank == PARAMETER_BANK)
        guess_in_list(nodes, node_operand(nodes, base, node.time), offset, capture);
    else if (access->base_words == 2 || access->uniform_words == 2)
        guess_in_variable(nodes, node_operand(nodes, base + 1, node.time), offset, capture);
}

void guess_at_bank(struct origin_context *context, struct flow_capture *capture)
{
    const struct cubin *cubin = &context->program->cubin;

    for (uint32_t i = 1; capture->high == CONSTANTS_BANK && i < cubin->symbol_count &&
                         !capture->guess_count && origin_spend(context, i % 16 == 0);
         i++) {
        const struct cubin_symbol *symbol = &cubin->symbols[i];

        if (GELF_ST_TYPE(symbol->entry.st_info) == STT_OBJECT &&
            symbol->entry.st_value <= capture->low &&
            strcmp(cubin->sections[symbol->section].name, ".nv.constant3") == 0)
            guess_held(context, i, capture->low - (uint32_t)symbol->entry.st_value, capture);
    }
}
