/* What holds of a judge whatever its values: its registers, its schedule, and that lanes stay
 * together. */
#include "verify/bounds/judge/routine.h"
#include "verify/machine/timing.h"

enum {
    ALL_PLACES = (1 << PLACE_COUNT) - 1,
    ALL_PREDICATES = SASS_ALL_PREDICATES << FIRST_PREDICATE,
    /* A mask with this names a register outside the window. */
    OUTSIDE = 1 << PLACE_COUNT,
    HANDED_BACK = (ALL_PLACES & ~((1 << JUDGE_ARGUMENT_COUNT) - 1)) | 1 << JUDGE_KIND,
};

static uint32_t register_bit(uint32_t reg)
{
    return reg < BOUNDS_WINDOW_REGISTERS ? 1U << reg : reg == SASS_RZ ? 0 : OUTSIDE;
}

static uint32_t predicate_bit(uint32_t predicate)
{
    return 1U << (FIRST_PREDICATE + (predicate & SASS_PT)) & ALL_PREDICATES;
}

static uint32_t operands_of(const struct sass_op *op)
{
    uint32_t reads[SASS_OP_MAX_READS];
    uint32_t places = op->kind == OP_SAVE_PREDICATES ? ALL_PREDICATES : 0;

    for (size_t i = sass_op_reads(op, reads); i-- > 0;)
        places |= register_bit(reads[i]);
    if (sass_op_has(op, ROLE_PREDICATE_SRC))
        places |= predicate_bit(op->predicate_src);
    if (sass_op_has(op, ROLE_CHAIN))
        places |= predicate_bit(op->chain);
    return places;
}

static uint32_t results_of(const struct sass_op *op)
{
    uint32_t places = op->kind == OP_RESTORE_PREDICATES ? ALL_PREDICATES : 0;

    for (uint32_t i = 0; i < sass_op_written(op); i++)
        places |= register_bit(op->dst + i);
    return sass_op_has(op, ROLE_PREDICATE_DST) ? places | predicate_bit(op->predicate_dst) : places;
}

/* Nothing is under way across a branch or a join, so one pass covers every path. */
static const char *check_schedule(const struct routine *routine, const struct sass_arch *arch,
                                  uint32_t *index)
{
    struct timing timing = {0};

    for (*index = 0; *index < routine->line_count; ++*index) {
        const struct routine_line *line = &routine->lines[*index];
        struct sass_insn insn = {0};

        if ((operands_of(&line->op) | results_of(&line->op)) & OUTSIDE)
            return "it uses a register outside its window";
        sass_set(&insn, SASS_SCHEDULE, line->schedule);
        timing_wait(&timing, sass_get(insn, SASS_WAIT_MASK));

        const char *fault = timing_issue(&timing, arch, insn, &line->op);

        if (fault)
            return fault;
        if (sass_op_branches(&line->op) && !timing_is_idle(&timing, timing.cycle))
            return "it branches while results of the check are under way";
    }
    return NULL;
}

static bool may_differ(const struct sass_op *op, uint32_t differing)
{
    switch (op->kind) {
    case OP_READ_SPECIAL:
    case OP_LOAD_LOCAL:
    case OP_LOAD_LOCAL_PAIR:
    case OP_LOAD_SYSTEM:
    case OP_LOAD_SYSTEM_QUAD:
        return true;
    case OP_VOTE:
        return differing & predicate_bit(op->condition);
    default:
        return differing & (operands_of(op) | predicate_bit(op->condition));
    }
}

static bool grow(uint32_t *mask, uint32_t added)
{
    bool grew = added & ~*mask;

    *mask |= added;
    return grew;
}

/* paths.c shows that a return goes to the place that all lanes were given. */
static const char *check_togetherness(const struct routine *routine, uint32_t *index)
{
    uint32_t differing[ROUTINE_MOST_LINES + 1] = {0};

    differing[routine->entry] = ALL_PLACES;
    for (bool grew = true; grew;) {
        grew = false;
        for (*index = 0; *index < routine->line_count; ++*index) {
            const struct sass_op *op = &routine->lines[*index].op;
            uint32_t after = differing[*index];

            if (sass_op_branches(op) && op->kind != OP_BRANCH_ANY &&
                after & predicate_bit(op->condition))
                return "the warp's lanes may part here";
            if (may_differ(op, after))
                after |= results_of(op);
            else if (op->condition == SASS_PT)
                after &= ~results_of(op);
            if (routine_goes_on(op))
                grew |= grow(&differing[*index + 1], after);
            if (routine_jumps(op))
                grew |= grow(&differing[op->value], after);
        }
    }
    return NULL;
}

static void find_live(struct routine *routine)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = routine->line_count; i-- > 0;) {
            const struct sass_op *op = &routine->lines[i].op;
            uint32_t live = op->kind == OP_BRANCH_INDEXED ? HANDED_BACK : 0;

            if (routine_goes_on(op))
                live |= routine->lines[i + 1].live;
            if (routine_jumps(op))
                live |= routine->lines[op->value].live;
            if (op->condition == SASS_PT)
                live &= ~results_of(op);
            grew |= grow(&routine->lines[i].live,
                         live | operands_of(op) | predicate_bit(op->condition));
        }
    }
}

const char *routine_check_shape(struct routine *routine, const struct sass_arch *arch,
                                uint32_t *line)
{
    const char *fault = check_schedule(routine, arch, line);

    for (size_t i = 0; i < routine->line_count; i++) {
        if (routine_jumps(&routine->lines[i].op))
            routine->lines[routine->lines[i].op.value].is_join = true;
    }
    find_live(routine);
    return fault ? fault : check_togetherness(routine, line);
}
