#include "verify/machine/timing.h"

void timing_start(struct timing *timing, const struct listing *listing)
{
    *timing = (struct timing){.inherited = SASS_ALL_SCOREBOARDS & (uint8_t)~listing->waited};
}

static void wait_for(struct timing *timing, uint32_t scoreboards)
{
    uint8_t others = (uint8_t)~scoreboards;

    for (size_t reg = 0; (timing->busy & scoreboards) && reg <= SASS_RZ; reg++) {
        timing->being_written[reg] &= others;
        timing->being_read[reg] &= others;
    }
    timing->busy &= others;
    timing->inherited &= others;
}

static bool too_soon(const struct timing *timing, struct timing_result result, bool early)
{
    return timing->cycle < (early ? result.early : result.late);
}

/* Whether the check has yet to wait for something that the site's own instruction waits for. */
static bool operand_may_be_loading(const struct timing *timing, const struct listing *listing)
{
    return timing->inherited & sass_get(listing->replaced, SASS_WAIT_MASK);
}

/* The original instruction was about to read its operand, but the rest may be in flight. */
static bool program_may_be_using(const struct timing *timing, const struct listing *listing,
                                 uint32_t reg, bool writes)
{
    bool is_operand =
        listing->transfer.operand == SASS_OPERAND_REGISTER && reg - listing->transfer.reg < 2;

    if (reg == SASS_RZ || sass_set_has(&listing->added, reg))
        return false;
    if (is_operand && !writes)
        return operand_may_be_loading(timing, listing);
    return timing->inherited || timing->cycle < SASS_LONGEST_LATENCY;
}

static const char *check_registers(const struct timing *timing, const struct listing *listing,
                                   const struct sass_op *op)
{
    uint32_t reads[SASS_OP_MAX_READS];

    for (size_t i = sass_op_reads(op, reads); i-- > 0;) {
        if (reads[i] >= listing->register_count && reads[i] != SASS_RZ)
            return "it reads a register that the kernel lacks";
        if (timing->being_written[reads[i]] ||
            too_soon(timing, timing->registers[reads[i]], sass_op_in_integer_unit(op)) ||
            program_may_be_using(timing, listing, reads[i], false))
            return "it reads a register that may not be ready";
    }
    if ((op->kind == OP_MOVE_UNIFORM || op->kind == OP_COMPARE_UNIFORM) &&
        operand_may_be_loading(timing, listing))
        return "it reads a uniform register that may not be ready";
    if (!sass_op_has(op, ROLE_DST))
        return NULL;
    if (op->dst >= listing->register_count)
        return "it writes a register that the kernel lacks";
    if (timing->being_written[op->dst] || timing->being_read[op->dst] ||
        program_may_be_using(timing, listing, op->dst, true))
        return "it writes a register that may still be in use";
    return NULL;
}

static bool predicate_is_ready(const struct timing *timing, const struct listing *listing,
                               uint32_t predicate, bool early)
{
    struct timing_result result = timing->predicates[predicate & SASS_PT];

    if ((predicate & SASS_PT) == SASS_PT)
        return true;
    return result.late ? !too_soon(timing, result, early)
                       : !timing->inherited && timing->cycle >= listing->arch->condition_latency;
}

static const char *check_predicates(const struct timing *timing, const struct listing *listing,
                                    const struct sass_op *op)
{
    bool ready = predicate_is_ready(timing, listing, op->condition, false);

    if (sass_op_has(op, ROLE_PREDICATE_SRC))
        ready &=
            predicate_is_ready(timing, listing, op->predicate_src, sass_op_in_integer_unit(op));
    for (uint32_t i = 0; op->kind == OP_SAVE_PREDICATES && i < SASS_PT; i++)
        ready &= predicate_is_ready(timing, listing, i, false);
    if (!ready)
        return "it reads a predicate that may not be ready";
    if ((sass_op_has(op, ROLE_PREDICATE_DST) || op->kind == OP_RESTORE_PREDICATES) &&
        timing->inherited)
        return "it writes a predicate that the program may still write";
    return NULL;
}

static struct timing_result note_result(struct timing *timing, const struct listing *listing,
                                        const struct sass_op *op, uint32_t latency)
{
    uint32_t early = sass_op_in_integer_unit(op) ? listing->arch->alu_latency : latency;

    if (timing->cycle + latency > timing->settled)
        timing->settled = timing->cycle + latency;
    return (struct timing_result){timing->cycle + early, timing->cycle + latency};
}

static void note_effects(struct timing *timing, const struct listing *listing,
                         const struct listing_line *line)
{
    enum {
        SCOREBOARD_COUNT = 6
    };
    const struct sass_op *op = &line->op;
    uint32_t on_write = sass_get(line->insn, SASS_WRITE_SCOREBOARD);
    uint32_t on_read = sass_get(line->insn, SASS_READ_SCOREBOARD);
    uint32_t reads[SASS_OP_MAX_READS];
    size_t late_reads = sass_op_is_asynchronous(op) ? sass_op_reads(op, reads) : 0;
    bool writes_late = sass_op_is_asynchronous(op) && sass_op_has(op, ROLE_DST);

    for (size_t i = 0; i < late_reads; i++)
        timing->being_read[reads[i]] |= (uint8_t)(1U << on_read);
    if (writes_late)
        timing->being_written[op->dst] |= (uint8_t)(1U << on_write);
    else if (sass_op_has(op, ROLE_DST))
        timing->registers[op->dst] = note_result(timing, listing, op, SASS_REGISTER_LATENCY);
    timing->busy |= (uint8_t)((1U << on_read | 1U << on_write) & SASS_ALL_SCOREBOARDS);
    for (uint32_t i = 0; i < SASS_PT; i++) {
        if (sass_op_writes_predicate(op, i))
            timing->predicates[i] =
                note_result(timing, listing, op, listing->arch->condition_latency);
    }
}

static const char *check_leaving(const struct timing *timing, uint32_t cycle)
{
    return timing->busy || timing->settled > cycle
               ? "the program goes on while results of the check are under way"
               : NULL;
}

static const char *check_transfer(const struct timing *timing, const struct listing *listing,
                                  uint32_t stall)
{
    for (uint32_t half = 0; listing->transfer.operand == SASS_OPERAND_REGISTER && half < 2;
         half++) {
        if (too_soon(timing, timing->registers[listing->transfer.reg + half], false))
            return "the transfer reads a register that may not be ready";
    }
    return check_leaving(timing, timing->cycle + stall);
}

const char *timing_exit(const struct timing *timing, const struct listing *listing,
                        const struct listing_line *line)
{
    if (operand_may_be_loading(timing, listing) ||
        sass_get(line->insn, SASS_STALL) < sass_get(listing->replaced, SASS_STALL))
        return "it leaves without the waits or the stall of the site's own instruction";
    return check_leaving(timing, timing->cycle);
}

const char *timing_step(struct timing *timing, const struct listing *listing,
                        const struct listing_line *line)
{
    uint32_t stall = sass_get(line->insn, SASS_STALL);
    const char *problem;

    wait_for(timing, sass_get(line->insn, SASS_WAIT_MASK));
    if (line->transfer_of)
        return check_transfer(timing, listing, stall);
    problem = check_registers(timing, listing, &line->op);
    if (!problem)
        problem = check_predicates(timing, listing, &line->op);
    note_effects(timing, listing, line);
    timing->cycle += stall;
    return problem;
}
