#include "flow/values.h"

#include "flow/budget.h"
#include "flow/graph.h"
#include "flow/solver.h"

#include <string.h>

enum {
    /* Running an instruction takes about as long as this many steps, or comparing 16 cells. */
    STEPS_PER_INSN = 4,
    CELLS_PER_STEP = 4,
    MAX_CELLS = 1 << 27, /* in all of one function's states */
};

struct flow_values *flow_values_new(struct flow_program *program, struct error *error)
{
    struct flow_values *values = array_new(1, sizeof(*values), error);

    if (values) {
        values->program = program;
        values->error = error;
        values->function = FLOW_NONE;
    }
    return values;
}

static void forget(struct flow_values *values)
{
    value_pool_free(&values->shape.pool);
    free(values->states);
    values->states = NULL;
}

void flow_values_free(struct flow_values *values)
{
    if (values)
        forget(values);
    free(values);
}

static uint32_t *state_of(const struct flow_values *values, uint32_t block)
{
    const struct state_shape *shape = &values->shape;

    return values->states + (size_t)(block - shape->function->first_block) * shape->cell_count;
}

static uint64_t cost(const struct state_shape *shape, uint32_t code_bytes, uint32_t state_count)
{
    return (uint64_t)code_bytes / SASS_INSN_BYTES * STEPS_PER_INSN +
           (uint64_t)state_count * shape->cell_count / CELLS_PER_STEP;
}

static bool update_block(void *context, uint32_t index, struct flow_solver *solver)
{
    struct flow_values *values = context;
    const struct flow_program *program = values->program;
    const struct flow_block *block = &program->blocks[index];
    struct state_shape *shape = &values->shape;
    uint32_t state[STATE_MAX_CELLS];

    flow_charge(solver, cost(shape, block->end - block->start, block->successor_count));
    memcpy(state, state_of(values, index), shape->cell_count * sizeof(*state));
    state_run(shape, state, block->start, block->end, false);
    if (block->site != FLOW_NONE && flow_is_call(&program->sites[block->site]))
        state_call(shape, state, &program->sites[block->site]);
    for (uint32_t i = 0; i < block->successor_count; i++) {
        uint32_t next = flow_successors(program, index)[i];

        if (state_join(shape, state_of(values, next), state))
            flow_wake(solver, next);
    }
    return !shape->pool.failed;
}

static bool solve(struct flow_values *values)
{
    const struct state_shape *shape = &values->shape;
    const struct flow_problem problem = {
        .first_block = shape->function->first_block,
        .block_count = shape->function->block_count,
        .step = update_block,
        .context = values,
    };
    uint64_t cells = (uint64_t)problem.block_count * shape->cell_count;

    if (cells > MAX_CELLS)
        return error_set(values->error, REASON_LIMIT,
                         "a function's blocks times its registers and stack slots exceed %d",
                         MAX_CELLS);
    values->states = array_new(cells, sizeof(*values->states), values->error);
    for (uint32_t cell = 0; values->states && cell < shape->cell_count; cell++)
        values->states[cell] = VALUE_ON_ENTRY;
    return values->states && flow_solve(values->program, &problem, values->error);
}

/* Before the function is solved, this looks at the instruction's own block alone. */
static bool look(struct flow_values *values, uint32_t offset, struct flow_location location,
                 struct flow_value *value)
{
    struct state_shape *shape = &values->shape;
    uint32_t block = flow_block_at(values->program, values->function, offset);
    uint32_t start = values->program->blocks[block].start;
    uint32_t state[STATE_MAX_CELLS];

    for (uint32_t cell = 0; cell < shape->cell_count; cell++)
        state[cell] = values->states ? state_of(values, block)[cell] : VALUE_UNSEEN;
    state_run(shape, state, start, offset, true);

    uint32_t number = state_read(shape, state, location);

    if (shape->pool.failed)
        return false;
    *value = *value_read(&shape->pool, number);
    return flow_spend(values->program, cost(shape, offset - start, 1), values->error);
}

bool flow_value_before(struct flow_values *values, uint32_t function, uint32_t offset,
                       struct flow_location location, struct flow_value *value)
{
    if (values->function != function) {
        forget(values);
        values->function = function;
        if (!state_shape_start(&values->shape, values->program, function, values->error))
            return false;
    }
    if (!look(values, offset, location, value))
        return false;
    /* A slot may have been stored to in a block that was not looked at. */
    if (values->states || !(value->flags & (FLOW_UNSEEN | FLOW_DOUBTFUL)))
        return true;
    return solve(values) && look(values, offset, location, value);
}
