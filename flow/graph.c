#include "flow/graph.h"

static bool is_inside(const struct flow_function *function, int64_t offset)
{
    return offset >= function->start && offset < function->end && offset % SASS_INSN_BYTES == 0;
}

/* A relative call that is no site is a way out of a loop. */
static bool is_jump(const struct sass_transfer *transfer, bool is_site)
{
    return transfer->flow == SASS_FLOW_JUMP || (transfer->flow == SASS_FLOW_CALL && !is_site);
}

static bool list_starts(const struct flow_program *program, const struct flow_function *function,
                        struct flow_list *starts, struct error *error)
{
    const struct flow_unit *unit = &program->units[function->unit];
    bool listed = flow_list_add(starts, function->start, error);

    for (uint32_t offset = function->start; listed && offset < function->end;
         offset += SASS_INSN_BYTES) {
        struct sass_insn insn = flow_insn(unit, offset);

        if (!sass_may_transfer(insn))
            continue;

        struct sass_transfer transfer = sass_transfer_decode(program->arch, insn, offset);

        if (transfer.flow != SASS_FLOW_NEXT && offset + SASS_INSN_BYTES < function->end)
            listed = flow_list_add(starts, offset + SASS_INSN_BYTES, error);
        if (listed && is_jump(&transfer, false) && is_inside(function, transfer.base))
            listed = flow_list_add(starts, (uint32_t)transfer.base, error);
    }
    for (uint32_t i = 0; i < function->site_count; i++) {
        const struct flow_site *site = &program->sites[function->first_site + i];

        for (size_t k = 0;
             listed && site->site_class == SITE_INDIRECT_BRANCH && k < site->targets.count; k++)
            listed = flow_list_add(starts, site->targets.items[k], error);
    }
    flow_list_normalize(starts);
    return listed;
}

static bool add_blocks(struct flow_program *program, uint32_t index, const struct flow_list *starts,
                       struct error *error)
{
    struct flow_function *function = &program->functions[index];
    uint32_t site = function->first_site;

    if (program->block_count + starts->count > FLOW_MAX_BLOCKS)
        return error_set(error, REASON_LIMIT, "more than %d blocks", FLOW_MAX_BLOCKS);
    function->first_block = (uint32_t)program->block_count;
    function->block_count = (uint32_t)starts->count;
    for (size_t i = 0; i < starts->count; i++) {
        struct flow_block *block = ARRAY_PUSH(program->blocks, program->block_count, error);

        if (!block)
            return false;
        *block = (struct flow_block){
            .start = starts->items[i],
            .end = i + 1 < starts->count ? starts->items[i + 1] : function->end,
            .function = index,
            .site = FLOW_NONE,
        };
        if (site < function->first_site + function->site_count &&
            program->sites[site].offset < block->end) {
            program->sites[site].block = (uint32_t)program->block_count - 1;
            block->site = site++;
        }
    }
    return true;
}

static bool add_edge(struct flow_program *program, struct flow_block *from, int64_t offset,
                     struct error *error)
{
    /* An edge that leaves the function has made its unit opaque. */
    if (!is_inside(&program->functions[from->function], offset))
        return true;

    uint32_t to = flow_block_at(program, from->function, (uint32_t)offset);

    from->successor_count++;
    program->blocks[to].predecessor_count++;
    return flow_list_add(&program->successors, to, error);
}

static bool add_successors(struct flow_program *program, struct flow_block *block,
                           struct error *error)
{
    const struct flow_unit *unit = &program->units[program->functions[block->function].unit];
    const struct flow_site *site = flow_site_of(program, block);
    uint32_t last = block->end - SASS_INSN_BYTES;
    struct sass_transfer transfer =
        sass_transfer_decode(program->arch, flow_insn(unit, last), last);

    block->first_successor = (uint32_t)program->successors.count;
    block->traps = transfer.flow == SASS_FLOW_TRAP && !transfer.conditional;

    bool added = (!sass_falls_through(&transfer) || add_edge(program, block, block->end, error)) &&
                 (!is_jump(&transfer, site) || add_edge(program, block, transfer.base, error));

    for (size_t i = 0;
         added && site && site->site_class == SITE_INDIRECT_BRANCH && i < site->targets.count; i++)
        added = add_edge(program, block, site->targets.items[i], error);
    return added;
}

static bool add_predecessors(struct flow_program *program, struct error *error)
{
    uint32_t used = 0;

    program->predecessors = array_new(program->successors.count, sizeof(uint32_t), error);
    if (!program->predecessors)
        return false;
    for (size_t i = 0; i < program->block_count; i++) {
        program->blocks[i].first_predecessor = used;
        used += program->blocks[i].predecessor_count;
        program->blocks[i].predecessor_count = 0;
    }
    for (uint32_t i = 0; i < program->block_count; i++) {
        for (uint32_t k = 0; k < program->blocks[i].successor_count; k++) {
            struct flow_block *to = &program->blocks[flow_successors(program, i)[k]];

            program->predecessors[to->first_predecessor + to->predecessor_count++] = i;
        }
    }
    return true;
}

bool flow_build_graph(struct flow_program *program, struct error *error)
{
    bool built = true;

    for (uint32_t i = 0; built && i < program->function_count; i++) {
        const struct flow_unit *unit = &program->units[program->functions[i].unit];
        struct flow_list starts = {0};

        if (!unit->site_count && unit->meta->is_kernel && !program->whole)
            continue;
        built = list_starts(program, &program->functions[i], &starts, error) &&
                add_blocks(program, i, &starts, error);
        free(starts.items);
    }
    for (size_t i = 0; built && i < program->block_count; i++)
        built = add_successors(program, &program->blocks[i], error);
    return built && add_predecessors(program, error);
}

static int compare_block(const void *offset, const void *element)
{
    const struct flow_block *block = element;
    uint32_t wanted = *(const uint32_t *)offset;

    return (wanted >= block->end) - (wanted < block->start);
}

uint32_t flow_block_at(const struct flow_program *program, uint32_t function, uint32_t offset)
{
    const struct flow_function *owner = &program->functions[function];
    const struct flow_block *block = bsearch(&offset, program->blocks + owner->first_block,
                                             owner->block_count, sizeof(*block), compare_block);

    return (uint32_t)(block - program->blocks);
}

uint32_t flow_continuation(const struct flow_program *program, const struct flow_site *call)
{
    return call->offset + SASS_INSN_BYTES < program->functions[call->function].end ? call->block + 1
                                                                                   : FLOW_NONE;
}

const struct flow_site *flow_site_of(const struct flow_program *program,
                                     const struct flow_block *block)
{
    return block->site == FLOW_NONE ? NULL : &program->sites[block->site];
}

const struct flow_site *flow_call_of(const struct flow_program *program,
                                     const struct flow_block *block)
{
    return block->site != FLOW_NONE && flow_is_call(&program->sites[block->site])
               ? &program->sites[block->site]
               : NULL;
}
