/*
 * Dead is not enough. A store reads its registers long after it was issued, and the compiler gives
 * it a scoreboard only if the program itself will overwrite them. Until the program has done so,
 * such a register is "unsettled", and no wait can make it safe.
 */
#include "flow/spare.h"

#include "flow/graph.h"
#include "flow/liveness.h"
#include "flow/register_set.h"
#include "flow/solver.h"

struct search {
    struct flow_program *program;
    struct sass_set *unsettled; /* at each block's end */
    struct sass_set *settles;   /* what each block is sure to overwrite */
    struct sass_set *on_entry;  /* for each function */
    struct sass_set *on_return;
};

/* Instructions of one kind pass through their unit in order, so the last one's wait covers all. */
struct run {
    const char *mnemonic;
    struct sass_set reads;
    struct sass_set writes;
};

static void end_run(struct run *run, struct sass_set *unsettled)
{
    registers_add(unsettled, &run->reads);
    registers_add(unsettled, &run->writes);
    *run = (struct run){0};
}

static void extend_run(struct run *run, const struct sass_instruction *instruction)
{
    bool signals_write = sass_get(instruction->bits, SASS_WRITE_SCOREBOARD) != SASS_NO_SCOREBOARD;
    bool signals_read =
        signals_write || sass_get(instruction->bits, SASS_READ_SCOREBOARD) != SASS_NO_SCOREBOARD;

    run->mnemonic = instruction->mnemonic;
    if (!signals_read)
        registers_add(&run->reads, &instruction->reads);
    else if (!instruction->conditional)
        run->reads = (struct sass_set){0};
    if (!signals_write)
        registers_add(&run->writes, &instruction->writes);
    else if (!instruction->conditional)
        run->writes = (struct sass_set){0};
}

static void scan_block(struct search *search, uint32_t index)
{
    const struct flow_program *program = search->program;
    const struct flow_block *block = &program->blocks[index];
    const struct flow_unit *unit = &program->units[program->functions[block->function].unit];
    struct sass_set *unsettled = &search->unsettled[index];
    struct run run = {0};

    for (uint32_t offset = block->start; offset < block->end; offset += SASS_INSN_BYTES) {
        struct sass_instruction instruction;

        if (!sass_decode(program->arch, flow_insn(unit, offset), offset, &instruction)) {
            *unsettled = every_register();
            continue;
        }
        if (!instruction.conditional) {
            registers_add(&search->settles[index], &instruction.writes);
            registers_remove(unsettled, &instruction.writes);
            registers_remove(&run.reads, &instruction.writes);
        }
        if (!instruction.reads_late && !instruction.writes_late)
            continue;
        if (instruction.mnemonic != run.mnemonic)
            end_run(&run, unsettled);
        extend_run(&run, &instruction);
    }
    end_run(&run, unsettled);
}

static struct sass_set unsettled_on_entry(const struct search *search, uint32_t index)
{
    const struct flow_program *program = search->program;
    const struct flow_block *block = &program->blocks[index];
    struct sass_set unsettled = {0};

    if (index == program->functions[block->function].first_block)
        unsettled = search->on_entry[block->function];
    for (uint32_t i = 0; i < block->predecessor_count; i++) {
        uint32_t from = flow_predecessors(program, index)[i];
        const struct flow_site *call = flow_call_of(program, &program->blocks[from]);

        registers_add(&unsettled, &search->unsettled[from]);
        for (size_t k = 0; call && k < call->targets.count; k++)
            registers_add(&unsettled, &search->on_return[call->targets.items[k]]);
    }
    return unsettled;
}

static void pass_through_site(struct search *search, const struct flow_site *site,
                              struct flow_solver *solver)
{
    const struct flow_program *program = search->program;
    const struct sass_set *unsettled = &search->unsettled[site->block];
    const struct flow_list *callers = &program->functions[site->function].callers;

    flow_charge(solver, 2 * site->targets.count);
    for (size_t i = 0; flow_is_call(site) && i < site->targets.count; i++) {
        const struct flow_function *callee = &program->functions[site->targets.items[i]];

        if (registers_add(&search->on_entry[site->targets.items[i]], unsettled) &&
            callee->block_count)
            flow_wake(solver, callee->first_block);
    }
    if (site->site_class != SITE_RETURN ||
        !registers_add(&search->on_return[site->function], unsettled))
        return;
    for (size_t i = 0; i < callers->count; i++) {
        uint32_t next = flow_continuation(program, &program->sites[callers->items[i]]);

        if (next != FLOW_NONE)
            flow_wake(solver, next);
    }
}

static bool update_block(void *context, uint32_t index, struct flow_solver *solver)
{
    struct search *search = context;
    const struct flow_program *program = search->program;
    const struct flow_block *block = &program->blocks[index];
    struct sass_set inherited = unsettled_on_entry(search, index);

    flow_charge(solver, block->predecessor_count);
    registers_remove(&inherited, &search->settles[index]);

    bool grew = registers_add(&search->unsettled[index], &inherited);

    for (uint32_t i = 0; grew && i < block->successor_count; i++)
        flow_wake(solver, flow_successors(program, index)[i]);
    if (block->site != FLOW_NONE)
        pass_through_site(search, &program->sites[block->site], solver);
    return true;
}

static bool find_unsettled(struct flow_program *program, struct error *error)
{
    struct search search = {
        .program = program,
        .unsettled = array_new(program->block_count, sizeof(struct sass_set), error),
        .settles = array_new(program->block_count, sizeof(struct sass_set), error),
        .on_entry = array_new(program->function_count, sizeof(struct sass_set), error),
        .on_return = array_new(program->function_count, sizeof(struct sass_set), error),
    };
    const struct flow_problem problem = {
        .block_count = (uint32_t)program->block_count,
        .step = update_block,
        .context = &search,
    };
    struct sass_set *at_sites = array_new(program->site_count, sizeof(*at_sites), error);
    bool found =
        at_sites && search.unsettled && search.settles && search.on_entry && search.on_return;

    for (uint32_t i = 0; found && i < program->block_count; i++)
        scan_block(&search, i);
    found = found && flow_solve(program, &problem, error);
    for (size_t i = 0; found && i < program->site_count; i++)
        at_sites[i] = search.unsettled[program->sites[i].block];
    if (found)
        program->unsettled = at_sites;
    else
        free(at_sites);
    free(search.unsettled);
    free(search.settles);
    free(search.on_entry);
    free(search.on_return);
    return found;
}

uint32_t flow_usable_registers(const struct flow_program *program, const struct flow_site *site)
{
    const struct flow_unit *unit = flow_unit_of(program, site);
    uint32_t count = unit->registers_vary ? SASS_LEAST_REGISTER_LIMIT : unit->meta->registers;
    uint32_t operand_end =
        site->transfer.operand == SASS_OPERAND_REGISTER ? site->transfer.reg + 2 : 0;

    if (count > unit->meta->registers)
        count = unit->meta->registers;
    count = count > SASS_HIDDEN_REGISTERS ? count - SASS_HIDDEN_REGISTERS : 0;
    /* A warp's registers have no holes, and it has those that the site itself names. */
    return unit->registers_vary && operand_end > count ? operand_end : count;
}

bool flow_spare_registers(struct flow_program *program, const struct flow_site *site,
                          struct sass_set *spare, struct error *error)
{
    struct sass_set taken = flow_live_after(program, site);

    *spare = (struct sass_set){0};
    /* We cannot see what another module's code has left unsettled. */
    if (flow_unit_of(program, site)->shared)
        return true;
    if (!program->unsettled && !find_unsettled(program, error))
        return false;
    registers_add(&taken, &program->unsettled[site - program->sites]);
    sass_set_add(&taken, SASS_SP);
    for (uint32_t i = 0; site->transfer.operand == SASS_OPERAND_REGISTER && i < 2; i++)
        sass_set_add(&taken, site->transfer.reg + i);
    for (uint32_t reg = 0; reg < flow_usable_registers(program, site) && reg < SASS_RZ; reg++)
        sass_set_add(spare, reg);
    registers_remove(spare, &taken);
    return true;
}

bool flow_find_spare_row(struct flow_program *program, const struct flow_site *site,
                         uint32_t lowest, uint32_t count, uint32_t *first, struct error *error)
{
    struct sass_set spare;
    uint32_t length = 0;

    *first = FLOW_NONE;
    if (!flow_spare_registers(program, site, &spare, error))
        return false;
    for (uint32_t reg = lowest; *first == FLOW_NONE && reg < SASS_RZ; reg++) {
        length = sass_set_has(&spare, reg) ? length + 1 : 0;
        if (length == count)
            *first = reg + 1 - count;
    }
    return true;
}
