/* The cold code of one access: it borrows a window of registers, and asks the judge. */
#include "patch/bounds/check.h"

#include "flow/slots.h"

static void emit_wide_address(struct assembler *out, const struct access_check *check)
{
    const struct sass_access *access = &check->access;
    uint32_t address = check->window + JUDGE_ADDRESS;
    uint32_t uniform = check->window + JUDGE_RETURN;

    if (access_has_uniform(access)) {
        for (uint32_t word = 0; word < 2; word++)
            emit(out, op_move_uniform(uniform + word, access->uniform_base - SASS_UR0 + word));
        emit_add_pairs(out, address, address, uniform, uniform + 1, 0);
    }
    if (access->offset)
        emit_add_to_pair(out, address, address, (int32_t)access->offset, 0);
}

/* The address's low bits count the bytes that are not read. */
static void emit_filled_size(struct assembler *out, const struct access_check *check)
{
    uint32_t address = check->window + JUDGE_ADDRESS;
    uint32_t size = check->window + JUDGE_SIZE;
    uint32_t ones = check->window + JUDGE_RETURN;
    uint32_t mask = check->access.size_bytes - 1;

    emit(out, op_set(ones, mask));
    emit(out, op_mask(size, address, mask));
    emit(out, op_xor(size, size, ones));
    emit(out, op_add_number(size, size, 1));
    emit(out, op_mask(address, address, ~mask));
}

/* The driver's object is not in the table, so it is handed over as a shadow would be. */
static void emit_driver_object(struct assembler *out, const struct access_check *check)
{
    uint32_t pair = check->window + JUDGE_RETURN;

    for (uint32_t word = 0; word < 2; word++)
        emit(out, op_load_bank(pair + word, check->pointer.driver_slots[word]));
    emit(out, op_store_below(check->frame.reg, BOUNDS_DEPTH_OBJECT, pair));
    emit_add_to_pair(out, pair, pair, (int32_t)check->pointer.driver_bytes, 0);
    emit(out, op_store_below(check->frame.reg, BOUNDS_DEPTH_OBJECT - 8, pair));
}

static void emit_counted_size(struct assembler *out, const struct access_check *check)
{
    const struct sass_access *access = &check->access;
    uint32_t size = check->window + JUDGE_SIZE;
    uint32_t kind = check->window + JUDGE_KIND;

    emit(out, op_move_uniform(size, access->size_register - SASS_UR0));
    emit(out, op_mask(size, size, access->size_mask));
    emit(out, op_test(0, size, COMPARE_NOT_EQUAL, 0));
    emit(out, op_select(kind, 0, kind, 0));
    emit(out, op_test(0, size, COMPARE_AT_MOST, UINT32_MAX >> access->size_shift));
    emit(out, op_append_number(size, size, access->size_shift, 0));
    emit(out, op_select(size, 0, size, UINT32_MAX));
}

/* The coordinates go where the reader will leave the object. */
static void emit_map_arguments(struct assembler *out, const struct access_check *check)
{
    uint32_t address = check->window + JUDGE_ADDRESS;
    uint32_t count = space_is_narrow(check->access.space) ? 0 : flow_box_rank(check->tile);

    emit(out, op_move(check->window + JUDGE_SIZE, address));
    for (uint32_t i = 0; i < count; i++) {
        emit(out, op_move_uniform(address + i % 2, check->tile.coordinates - SASS_UR0 + i));
        if (i % 2 || i + 1 == count)
            emit(out, op_store_below(check->frame.reg, BOUNDS_DEPTH_OBJECT - i / 2 * 8, address));
    }
    for (uint32_t word = 0; word < 2; word++)
        emit(out, op_move_uniform(address + word, check->access.map - SASS_UR0 + word));
}

/* The base may lie in the window, so it is read first; and the guards before any carry. */
static void emit_arguments(struct assembler *out, const struct access_check *check)
{
    const struct sass_access *access = &check->access;
    uint32_t address = check->window + JUDGE_ADDRESS;
    uint32_t kind = check->window + JUDGE_KIND;

    if (space_is_narrow(access->space)) {
        emit_narrow_address(out, address, access, (int32_t)access->offset, 0);
    } else if (access->base != address || access->base_words != 2) {
        emit(out, op_move(address, access_base(access)));
        emit(out, op_move(address + 1, access_base_high(access)));
    }
    emit(out, op_save_predicates(check->window + JUDGE_PREDICATES));
    emit(out, op_select(kind, check->guard ^ SASS_NOT, SASS_RZ, check->kind));
    if (access->predicate != SASS_PT)
        emit(out, op_select(kind, access->predicate, kind, 0));
    if (access->lanes) {
        emit(out, op_read_special(check->window + JUDGE_SIZE, SPECIAL_LANE));
        emit(out, op_test(0, check->window + JUDGE_SIZE, COMPARE_LESS, access->lanes));
        emit(out, op_select(kind, 0, kind, 0));
    }
    if (check->uniform_guard != SASS_PT) {
        emit(out, SASS_OP(OP_FROM_UNIFORM_PREDICATE, .value = check->uniform_guard));
        emit(out, op_select(kind, 0, kind, 0));
    }
    if (!space_is_narrow(access->space) && !access_has_map(access))
        emit_wide_address(out, check);
    if (access_has_map(access))
        emit_map_arguments(out, check);
    else if (access->size_register != SASS_NO_REGISTER)
        emit_counted_size(out, check);
    else if (access->zero_fills)
        emit_filled_size(out, check);
    else
        emit(out, op_set(check->window + JUDGE_SIZE, check->pointer.needed_bytes));
    if (check->pointer.driver_slots[0])
        emit_driver_object(out, check);
    emit(out, op_set(check->window + JUDGE_OFFSET, check->pointer.offset));
    emit(out, op_move(check->window + JUDGE_FRAME, check->frame.reg));
}

/* The store is made here, by the lanes that the judge has left, and the program goes on after it.
 */
static void emit_narrowed_store(struct assembler *out, const struct access_check *check)
{
    struct sass_insn store = check->insn;
    struct sass_op onward = SASS_OP(OP_BRANCH, .value = check->pointer.offset + SASS_INSN_BYTES);

    sass_set(&store, SASS_CONDITION, check->verdict);
    (void)emit_copy(out, store);
    if (check->has_followers)
        emit(out, op_compare(check->verdict, SASS_RZ, COMPARE_EQUAL, SASS_RZ));
    emit_end_of_group(out, check);
    emit_pause(out, out->arch->condition_latency);
    emit_exit(out, onward, assemble_one(out->arch, onward, 0, FLOW_LANDING_STALL));
}

static void emit_question(struct assembler *out, const struct access_check *check, bool narrows)
{
    uint32_t judged = new_label(out);

    for (uint32_t i = 0; i < JUDGE_ARGUMENT_COUNT; i += 2)
        emit(out, op_store_below(check->frame.reg, BOUNDS_DEPTH_WINDOW - 4 * i, check->window + i));
    emit_arguments(out, check);
    emit_label_offset(out, check->window + JUDGE_RETURN, judged);
    emit_branch(out, SASS_PT,
                access_has_map(&check->access) ? map_reader_label(out, check)
                                               : judge_label(out, check->judge));

    emit_label(out, judged);
    if (narrows)
        emit(out, op_test(check->verdict, check->window + JUDGE_KIND, COMPARE_NOT_EQUAL, 0));
    for (uint32_t i = 0; i < JUDGE_ARGUMENT_COUNT; i += 2)
        emit(out, op_load_below(check->window + i, check->frame.reg, BOUNDS_DEPTH_WINDOW - 4 * i));
}

void emit_stub(struct assembler *out, void *context)
{
    const struct access_check *check = context;
    bool narrows = (check->kind & (ACCESS_KIND_STORES | ACCESS_KIND_FINAL)) == ACCESS_KIND_STORES;

    emit_label(out, check->stub_label);
    emit_pause(out, SASS_LONGEST_LATENCY);
    if (check->loads_first)
        emit(out, op_when(SASS_NOT + SASS_PT, SASS_OP(OP_LOAD_SHARED, .dst = SASS_RZ)));
    emit_wait_for_all(out);
    emit_frame(out, check->frame);
    for (const struct access_check *each = check; each; each = each->covers)
        emit_question(out, each, narrows);
    if (narrows)
        emit_narrowed_store(out, check);
    else
        emit_branch(out, SASS_PT, check->back_label);
    if (access_has_map(&check->access))
        emit_map_reader(out, check);
}
