#include "verify/machine/schedule.h"

void schedule_start(struct schedule *schedule, const struct listing *listing)
{
    *schedule = (struct schedule){.inherited = SASS_ALL_SCOREBOARDS & (uint8_t)~listing->waited};
}

/* Whether the check has yet to wait for something that the site's own instruction waits for. */
static bool operand_may_be_loading(const struct schedule *schedule, const struct listing *listing)
{
    return schedule->inherited & sass_get(listing->replaced, SASS_WAIT_MASK);
}

/* The original instruction was about to read its operand, but the rest may be in flight. */
static bool program_may_be_using(const struct schedule *schedule, const struct listing *listing,
                                 uint32_t reg, bool writes)
{
    bool is_operand =
        listing->transfer.operand == SASS_OPERAND_REGISTER && reg - listing->transfer.reg < 2;

    if (reg == SASS_RZ || sass_set_has(&listing->added, reg))
        return false;
    if (is_operand && !writes)
        return operand_may_be_loading(schedule, listing);
    return schedule->inherited || schedule->own.cycle < SASS_LONGEST_LATENCY;
}

static const char *check_registers(const struct schedule *schedule, const struct listing *listing,
                                   const struct sass_op *op)
{
    uint32_t reads[SASS_OP_MAX_READS];

    for (size_t i = sass_op_reads(op, reads); i-- > 0;) {
        if (reads[i] >= listing->register_count && reads[i] != SASS_RZ)
            return "it reads a register that the kernel lacks";
        if (program_may_be_using(schedule, listing, reads[i], false))
            return "it reads a register that may not be ready";
    }
    if ((op->kind == OP_MOVE_UNIFORM || op->kind == OP_COMPARE_UNIFORM) &&
        operand_may_be_loading(schedule, listing))
        return "it reads a uniform register that may not be ready";
    if (!sass_op_has(op, ROLE_DST))
        return NULL;
    if (op->dst >= listing->register_count)
        return "it writes a register that the kernel lacks";
    return program_may_be_using(schedule, listing, op->dst, true)
               ? "it writes a register that may still be in use"
               : NULL;
}

static bool predicate_is_ready(const struct schedule *schedule, const struct listing *listing,
                               uint32_t predicate)
{
    return (predicate & SASS_PT) == SASS_PT || schedule->own.predicates[predicate & SASS_PT].late ||
           (!schedule->inherited && schedule->own.cycle >= listing->arch->condition_latency);
}

static const char *check_predicates(const struct schedule *schedule, const struct listing *listing,
                                    const struct sass_op *op)
{
    bool ready = predicate_is_ready(schedule, listing, op->condition);

    if (sass_op_has(op, ROLE_PREDICATE_SRC))
        ready &= predicate_is_ready(schedule, listing, op->predicate_src);
    for (uint32_t i = 0; op->kind == OP_SAVE_PREDICATES && i < SASS_PT; i++)
        ready &= predicate_is_ready(schedule, listing, i);
    if (!ready)
        return "it reads a predicate that may not be ready";
    if ((sass_op_has(op, ROLE_PREDICATE_DST) || op->kind == OP_RESTORE_PREDICATES) &&
        schedule->inherited)
        return "it writes a predicate that the program may still write";
    return NULL;
}

static const char *check_leaving(const struct schedule *schedule, uint32_t stall)
{
    return timing_is_idle(&schedule->own, schedule->own.cycle + stall)
               ? NULL
               : "the program goes on while results of the check are under way";
}

static const char *check_transfer(const struct schedule *schedule, const struct listing *listing,
                                  uint32_t stall)
{
    for (uint32_t half = 0; listing->transfer.operand == SASS_OPERAND_REGISTER && half < 2;
         half++) {
        if (schedule->own.cycle < schedule->own.registers[listing->transfer.reg + half].late)
            return "the transfer reads a register that may not be ready";
    }
    return check_leaving(schedule, stall);
}

const char *schedule_exit(const struct schedule *schedule, const struct listing *listing,
                          const struct listing_line *line)
{
    if (operand_may_be_loading(schedule, listing) ||
        sass_get(line->insn, SASS_STALL) < sass_get(listing->replaced, SASS_STALL))
        return "it leaves without the waits or the stall of the site's own instruction";
    return check_leaving(schedule, 0);
}

const char *schedule_step(struct schedule *schedule, const struct listing *listing,
                          const struct listing_line *line)
{
    uint32_t waits = sass_get(line->insn, SASS_WAIT_MASK);

    timing_wait(&schedule->own, waits);
    schedule->inherited &= (uint8_t)~waits;
    if (line->transfer_of)
        return check_transfer(schedule, listing, sass_get(line->insn, SASS_STALL));

    const char *fault = check_registers(schedule, listing, &line->op);

    fault = fault ? fault : check_predicates(schedule, listing, &line->op);
    return fault ? fault : timing_issue(&schedule->own, listing->arch, line->insn, &line->op);
}
