/* Inline code that gives a shadow its object, or the pointer by which the judge will find it. */
#include "patch/bounds/planner.h"

static struct sass_op copy_of(uint32_t to, uint32_t number)
{
    return number >= SASS_UR0 ? op_move_uniform(to, number - SASS_UR0) : op_move(to, number);
}

/* Returns the pair that holds the shadow's start, or its end if `field` says so. */
static uint32_t fetch(struct assembler *out, const struct capture_code *code, uint32_t field)
{
    const struct flow_capture *capture = &code->capture;
    struct sass_op from_bank = op_load_bank_pair(code->pair, SASS_RZ, capture->low);

    if (capture->kind == FLOW_CAPTURE_SUM) {
        emit(out, op_load_bank_pair(code->pair, SASS_RZ, code->slot + field));
    } else if (capture->kind == FLOW_CAPTURE_SHADOW) {
        emit(out,
             op_load_below(code->pair, code->frame.reg, bounds_shadow_depth(capture->low) - field));
    } else if (capture->kind == FLOW_CAPTURE_NOTHING || field) {
        return SASS_RZ;
    } else if (capture->kind == FLOW_CAPTURE_BANK) {
        from_bank.bank = capture->high;
        emit(out, from_bank);
    } else if (code->pair == MANIFEST_NONE) {
        return capture->low;
    } else {
        emit(out, copy_of(code->pair, capture->low));
        emit(out, copy_of(code->pair + 1, capture->high));
    }
    return code->pair;
}

static bool take_for_guesses(struct planner *planner, struct capture_code *code)
{
    struct scratch scratch = scratch_at(planner, code->capture.anchor);
    const struct capture_code *end = planner->captures + planner->capture_count;
    bool taken = true;

    registers_drop(&scratch.spare, code->frame.reg);
    for (uint32_t i = 0; code->pair != MANIFEST_NONE && i < 2; i++)
        registers_drop(&scratch.spare, code->pair + i);
    /* A later capture of the same anchor may be the last to read its own condition. */
    for (const struct capture_code *later = code;
         later < end && later->capture.anchor == code->capture.anchor; later++)
        registers_drop(&scratch.spare, SASS_P0 + (later->capture.condition & SASS_PT));
    for (size_t i = 0; taken && i < 2; i++) {
        code->guess_predicates[i] = scratch_take_predicate(&scratch);
        code->guess_pairs[i] = scratch_take(&scratch, 2);
        taken = code->guess_predicates[i] != MANIFEST_NONE && code->guess_pairs[i] != MANIFEST_NONE;
    }
    return taken;
}

bool place_guesses(struct planner *planner, struct capture_code *code)
{
    uint32_t place;

    if (!code->capture.guess_count || !take_for_guesses(planner, code))
        return true;
    for (uint32_t i = 0; i < code->capture.guess_count; i++) {
        if (!add_guess(planner, &code->capture.guesses[i], &place))
            return false;
        if (place)
            code->guess_slots[code->guess_count++] = planner->private_slot + place;
    }
    return true;
}

/* A guessed object that has the pointer in it is the one that the judge would find. */
static void try_guess(struct assembler *out, const struct capture_code *code, uint32_t slot)
{
    static const enum sass_comparison comparisons[] = {COMPARE_AT_LEAST, COMPARE_LESS};
    uint32_t pointer = code->pair == MANIFEST_NONE ? code->capture.low : code->pair;
    uint32_t depth = bounds_shadow_depth(code->capture.shadow);
    const uint32_t *bounds = code->guess_pairs;
    const uint32_t *inside = code->guess_predicates;

    for (uint32_t i = 0; i < 2; i++)
        emit(out, op_load_bank_pair(bounds[i], SASS_RZ, slot + 8 * i));
    for (uint32_t i = 0; i < 2; i++)
        emit(out, op_compare(inside[i], pointer, comparisons[i], bounds[i]));
    for (uint32_t i = 0; i < 2; i++)
        emit(out, op_and(i ? inside[0] : SASS_PT,
                         SASS_TEST(OP_COMPARE_HIGH, inside[i], pointer + 1, comparisons[i],
                                   .b = bounds[i] + 1, .chain = inside[i])));
    for (uint32_t i = 0; i < 2; i++)
        emit(out, op_when(inside[1], op_store_below(code->frame.reg, depth - 8 * i, bounds[i])));
}

void emit_capture(struct assembler *out, void *context)
{
    const struct capture_code *code = context;
    uint32_t frame = code->frame.reg;

    emit_await(out, code->wait.scoreboards, code->wait.cycles);
    if (code->keeper != MANIFEST_NONE)
        emit(out, op_select(code->keeper, code->condition, SASS_RZ, 1));
    if (code->capture.uniform_condition)
        emit(out, SASS_OP(OP_FROM_UNIFORM_PREDICATE, .predicate_dst = code->condition,
                          .value = code->capture.condition));
    emit_frame(out, code->frame);
    if (code->borrows)
        emit(out, op_store_below(frame, BOUNDS_DEPTH_WINDOW, code->pair));
    if (code->capture.if_empty) {
        emit(out, op_load_below(code->pair, frame, bounds_shadow_depth(code->capture.shadow)));
        if (code->capture.or_unknown)
            emit(out, op_append(code->pair + 1, code->pair + 1, BOUNDS_UNKNOWN_SHIFT, SASS_RZ));
        emit(out, op_test(code->condition, code->pair + 1, COMPARE_EQUAL, 0));
    }
    for (uint32_t field = 0; field < sizeof(struct bounds_range); field += 8) {
        uint32_t pair = fetch(out, code, field);

        emit(out, op_when(code->condition,
                          op_store_below(frame, bounds_shadow_depth(code->capture.shadow) - field,
                                         pair)));
    }
    for (uint32_t i = 0; i < code->guess_count; i++)
        try_guess(out, code, code->guess_slots[i]);
    if (code->borrows)
        emit(out, op_load_below(code->pair, frame, BOUNDS_DEPTH_WINDOW));
    if (code->keeper != MANIFEST_NONE)
        emit(out, op_test(code->condition, code->keeper, COMPARE_EQUAL, 0));
}
