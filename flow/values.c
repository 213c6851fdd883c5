/*
 * Most questions are about one or two registers, whose values are copied a few times at most. So a
 * function is solved for as few registers as will do, and again with more if an answer needs them.
 */
#include "flow/values.h"

#include "flow/budget.h"
#include "flow/graph.h"
#include "flow/register_set.h"
#include "flow/solver.h"

#include <string.h>

enum {
    /* After this many, every register is followed. */
    MAX_ATTEMPTS = 5,
    /* A step is about as long as comparing a few cells. */
    STEPS_PER_INSN = 10,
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
    bool matters = block->stores || (block->touches & registers_folded(&shape->followed));

    flow_charge(solver,
                cost(shape, matters ? block->end - block->start : 0, block->successor_count));
    memcpy(state, state_of(values, index), shape->cell_count * sizeof(*state));
    if (matters)
        state_run(shape, state, block->start, block->end, false);
    if (flow_call_of(program, block))
        state_call(shape, state, flow_call_of(program, block));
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

static bool restart(struct flow_values *values, const struct sass_set *followed)
{
    forget(values);
    return state_shape_start(&values->shape, values->program, values->function, followed,
                             values->error);
}

/* Solves the function with the registers that `value` lacked. */
static bool attempt(struct flow_values *values, struct flow_location location,
                    const struct flow_value *value)
{
    struct sass_set followed = values->states ? values->shape.followed : (struct sass_set){0};
    struct sass_set wanted = {0};

    sass_set_add(&wanted, SASS_SP);
    /* Its pair is likely to be asked about next. */
    for (uint32_t half = 0; !location.on_stack && half < 2; half++)
        sass_set_add(&wanted, location.where ^ half);
    for (size_t i = 0; i < value->count; i++) {
        if (value->origins[i].kind == FLOW_FROM_UNFOLLOWED)
            sass_set_add(&wanted, value->origins[i].place);
    }
    if (!registers_add(&followed, &wanted) || ++values->attempts > MAX_ATTEMPTS)
        followed = every_register();
    return restart(values, &followed) && solve(values);
}

bool flow_value_before(struct flow_values *values, uint32_t function, uint32_t offset,
                       struct flow_location location, struct flow_value *value)
{
    if (values->function != function) {
        struct sass_set all = every_register();

        values->function = function;
        values->attempts = 0;
        if (!restart(values, &all))
            return false;
    }
    while (look(values, offset, location, value)) {
        /* A slot may have been stored to in a block that was not looked at. */
        if (!(value->flags & (values->states ? FLOW_UNSEEN : FLOW_UNSEEN | FLOW_DOUBTFUL)))
            return true;
        if (!attempt(values, location, value))
            return false;
    }
    return false;
}
