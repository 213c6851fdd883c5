/* Sums up what the instructions of each block, function and unit do. */
#include "flow/stages/stages.h"

#include "flow/graph.h"
#include "flow/register_set.h"
#include "flow/solver.h"
#include "sass/meaning.h"
#include "sass/table/form.h"

struct stack_use {
    bool started;
    bool has_frames;
    bool computed;
    bool replaced; /* by a value that does not come from its own */
    bool accessed;
    uint32_t writes;
    uint32_t opening_writes; /* unconditional ones in the unit's first block */
    uint32_t last_frame;     /* what the last write took off a started pointer, or 0 */
};

static void note_stack_write(const struct sass_arch *arch,
                             const struct sass_instruction *instruction, struct stack_use *stack)
{
    struct sass_meaning meaning = sass_meaning_of(arch, instruction, SASS_SP);
    bool keeps_pointer = false;
    bool plain = meaning.making == SASS_SUM && !meaning.has_rest;
    int32_t amount = 0;

    stack->last_frame = 0;
    if (plain && meaning.term_count == 1 && flow_is_first_stack_pointer(arch, meaning.terms)) {
        stack->started = true;
        return;
    }
    for (size_t i = 0; i < meaning.term_count; i++) {
        const struct sass_term *term = &meaning.terms[i];

        if (term->kind == SASS_TERM_IMMEDIATE)
            amount = (int32_t)((uint32_t)amount + (uint32_t)term->value * term->factor);
        else if (term->kind == SASS_TERM_REGISTER && term->reg == SASS_SP && term->factor == 1)
            keeps_pointer = true;
        else
            plain = false;
    }
    stack->has_frames |= plain && keeps_pointer && amount < 0;
    if (plain && keeps_pointer && amount < 0 && stack->started)
        stack->last_frame = -(uint32_t)amount;
    stack->computed |= !plain || !keeps_pointer;
    stack->replaced |= !sass_set_has(&instruction->reads, SASS_SP);
}

static void note_store(struct flow_function *function, const struct sass_access *access)
{
    uint32_t span = (uint32_t)(llabs(access->offset) + access->size_bytes) / 4;

    function->stored_words += access->size_bytes / 4;
    if (span > function->stored_span)
        function->stored_span = span;
}

static bool reads_shared_size(const struct sass_instruction *instruction)
{
    enum {
        SPECIAL_REGISTER = SASS_FIELD(72, 8),
        SHARED_SIZE = 0x32,
    };

    return instruction->form->rule == RULE_SPECIAL &&
           sass_get(instruction->bits, SPECIAL_REGISTER) == SHARED_SIZE;
}

static void scan_block(struct flow_program *program, uint32_t index, struct stack_use *stack)
{
    struct flow_block *block = &program->blocks[index];
    struct flow_function *function = &program->functions[block->function];
    struct flow_unit *unit = &program->units[function->unit];
    struct sass_set *reads = &program->live[index];
    struct sass_set *kills = &program->kills[index];
    struct sass_set writes = {0};

    for (uint32_t offset = block->start; offset < block->end; offset += SASS_INSN_BYTES) {
        struct sass_instruction instruction;
        bool known = sass_decode(program->arch, flow_insn(unit, offset), offset, &instruction);

        struct sass_set exposed = instruction.reads;

        registers_remove(&exposed, kills);
        registers_add(reads, &exposed);
        registers_add(&writes, &instruction.writes);
        unit->synchronisation |= sass_synchronisation(instruction.bits);
        if (!known)
            continue;
        unit->finds_reserved_shared |= reads_shared_size(&instruction);
        /* Hand-scheduled kernels use setmaxnreg without the record that declares it. */
        unit->sets_register_limit |= instruction.register_limit > 0;
        if (!instruction.conditional)
            registers_add(kills, &instruction.writes);
        stack->accessed |= instruction.accesses[0].space == SASS_SPACE_LOCAL;
        if (flow_stores_to_stack(&instruction)) {
            block->stores = true;
            note_store(function, instruction.accesses);
        }
        if (sass_set_has(&instruction.writes, SASS_SP)) {
            note_stack_write(program->arch, &instruction, stack);
            stack->writes++;
            stack->opening_writes += block->start == 0 && !instruction.conditional;
        }
    }
    block->touches = registers_folded(&writes);
    registers_add(&function->writes, &writes);
}

static void scan_unit(struct flow_program *program, struct flow_unit *unit)
{
    struct stack_use stack = {0};

    for (uint32_t i = 0; i < unit->function_count; i++) {
        const struct flow_function *function = &program->functions[unit->first_function + i];

        for (uint32_t k = 0; k < function->block_count; k++)
            scan_block(program, function->first_block + k, &stack);
    }
    /* Hand-scheduled kernels have no stack, and use R1 like any other register. */
    unit->has_stack = !unit->meta->is_kernel ||
                      (stack.started && unit->meta->stack_position &&
                       (!stack.computed || stack.has_frames || unit->meta->stack_bytes > 0));
    if (unit->meta->is_kernel && stack.writes == 2 && stack.opening_writes == 2 &&
        stack.last_frame <= unit->meta->stack_bytes)
        unit->common_frame = stack.last_frame;
    unit->may_use_stack = unit->has_stack || (stack.started && (!stack.replaced || stack.accessed));
}

/* Only direct calls have their callers listed yet. Any other may write everything. */
static bool add_callee_writes(void *context, uint32_t block, struct flow_solver *solver)
{
    struct flow_program *program = context;
    const struct flow_site *call = flow_call_of(program, &program->blocks[block]);
    struct flow_function *function = &program->functions[program->blocks[block].function];

    if (!call)
        return true;

    struct sass_set written = flow_callee_writes(program, call);

    if (registers_add(&function->writes, &written)) {
        for (size_t i = 0; i < function->callers.count; i++)
            flow_wake(solver, program->sites[function->callers.items[i]].block);
    }
    return true;
}

bool flow_find_effects(struct flow_program *program, struct error *error)
{
    const struct flow_problem problem = {
        .block_count = (uint32_t)program->block_count,
        .backward = true,
        .step = add_callee_writes,
        .context = program,
    };

    program->live = array_new(program->block_count, sizeof(*program->live), error);
    program->kills = array_new(program->block_count, sizeof(*program->kills), error);
    if (!program->live || !program->kills)
        return false;
    for (size_t i = 0; i < program->unit_count; i++)
        scan_unit(program, &program->units[i]);
    return flow_solve(program, &problem, error);
}
