/*
 * The cold code of a check. For each access it sets a pair of registers, the link, and runs a line
 * of ops that borrows a window and asks the judge. A line starts with what is special to its
 * access, so that most of it is shared with other lines.
 */
#include "patch/bounds/check.h"

#include "flow/slots.h"

enum {
    /* In the frame. The judge overwrites the first two. */
    DEPTH_BASE = BOUNDS_DEPTH_ARGUMENTS,
    DEPTH_KIND = BOUNDS_DEPTH_ARGUMENTS - 8,
    DEPTH_LINK = 16,
    DEPTH_BORROWED = 8,

    /*
     * A link's first word names two places by their distances from marks: where to go on, and
     * around that, in the bits that are left, its access.
     */
    SLOT_SHIFT = 4,
    PLACE_BITS = 16,
    PLACE_MASK = ((1 << PLACE_BITS) - 1) << SLOT_SHIFT,
    MARK_DISTANCE = 15 << PLACE_BITS, /* short of the mask by more than a line has */

    SIZE_BITS = 8,

    /* No line saves its window sooner: it first stores the link, and then a kind in its place. */
    LINE_LEAST_CYCLES = SASS_REGISTER_LATENCY + 3 * 2,
    LEAST_CYCLES = SASS_LONGEST_LATENCY - LINE_LEAST_CYCLES,
};

struct question {
    struct assembler *out;
    const struct access_check *first; /* whose registers it works in */
    const struct access_check *check;
    uint32_t link;
    uint32_t mark;     /* before the place where it goes on */
    uint32_t way_back; /* from the judge to that place */
    uint32_t link_at;  /* the instruction that names that place */
    struct op_line line;
};

#define W(place) (question->first->window + (place))
#define FRAME (question->first->frame.reg)
#define ADD(op) line_add(&question->line, op)

static uint32_t mark_before(uint32_t offset)
{
    return offset - offset % MARK_DISTANCE;
}

static bool is_narrowed(const struct access_check *check)
{
    return (check->kind & (ACCESS_KIND_STORES | ACCESS_KIND_FINAL)) == ACCESS_KIND_STORES;
}

static bool has_wide_address(const struct sass_access *access)
{
    return !space_is_narrow(access->space) && !access_has_map(access);
}

static bool has_half_base(const struct sass_access *access)
{
    return has_wide_address(access) && access_base(access) != SASS_RZ && access->base_words != 2;
}

static void add_to_pair(struct question *question, uint32_t pair, uint32_t low, uint32_t high)
{
    ADD(SASS_OP(OP_ADD_LOW, .dst = pair, .a = pair, .b = low, .predicate_dst = 0));
    ADD(SASS_OP(OP_ADD_HIGH, .dst = pair + 1, .a = pair + 1, .b = high, .predicate_src = 0));
}

/* The address is the pair at DEPTH_BASE plus the link's second word, which goes to DEPTH_LINK. */
static void name_address(struct question *question)
{
    const struct sass_access *access = &question->check->access;
    uint32_t word = question->link + 1;

    if (space_is_narrow(access->space)) {
        ADD(op_append_number(word, access_base(access), (uint32_t)__builtin_ctz(access->scale),
                             (uint32_t)access->offset));
        if (access_has_uniform(access))
            ADD(op_add_uniform(word, word, access->uniform_base - SASS_UR0));
    } else if (has_wide_address(access)) {
        /* More accesses share the offset 0 than share a base. */
        if (access->offset)
            ADD(op_set(word, (uint32_t)access->offset));
        if (!has_half_base(access))
            ADD(op_store_below(FRAME, DEPTH_BASE, access_base(access)));
        if (!access->offset)
            ADD(op_set(word, 0));
    }
    ADD(op_store_below(FRAME, DEPTH_LINK, question->link));
}

/* The link takes the kind, and then the way back above the size. */
static void name_kind(struct question *question)
{
    const struct access_check *check = question->check;
    uint32_t kind = question->link;
    uint32_t word = check->access.needed_bytes < check->access.size_bytes ? ACCESS_KIND_WORD : 0;

    ADD(op_select(kind, check->guard ^ SASS_NOT, SASS_RZ, check->kind | word));
    if (check->access.predicate != SASS_PT)
        ADD(op_select(kind, check->access.predicate, kind, 0));
    ADD(op_set(kind + 1,
               question->way_back >> SLOT_SHIFT << SIZE_BITS | check->pointer.needed_bytes));
    ADD(op_store_below(FRAME, DEPTH_KIND, kind));
    if (!has_wide_address(&check->access))
        ADD(op_store_below(FRAME, DEPTH_BASE, SASS_RZ));
}

/* From here on, lines with different links are alike. */
static void open_window(struct question *question)
{
    uint32_t link = W(JUDGE_RETURN);
    uint32_t offset = W(JUDGE_OFFSET);
    uint32_t mark = mark_before(question->check->pointer.offset);

    for (uint32_t i = 0; i < JUDGE_ARGUMENT_COUNT; i += 2)
        ADD(op_store_below(FRAME, BOUNDS_DEPTH_WINDOW - 4 * i, W(i)));
    ADD(op_load_below(W(JUDGE_ADDRESS), FRAME, DEPTH_BASE));
    ADD(op_load_below(link, FRAME, DEPTH_LINK));
    ADD(op_load_below(W(JUDGE_KIND), FRAME, DEPTH_KIND));
    ADD(op_save_predicates(W(JUDGE_PREDICATES)));
    add_to_pair(question, W(JUDGE_ADDRESS), link + 1, SASS_RZ);
    ADD(op_rotate_left(offset, link, PLACE_BITS));
    ADD(op_shift_right(W(JUDGE_RETURN), W(JUDGE_SIZE), SIZE_BITS));
    ADD(op_mask(offset, offset, PLACE_MASK));
    ADD(op_append_number(W(JUDGE_RETURN), W(JUDGE_RETURN), SLOT_SHIFT, 0));
    ADD(op_mask(W(JUDGE_SIZE), W(JUDGE_SIZE), (1 << SIZE_BITS) - 1));
    if (mark)
        ADD(op_add_number(offset, offset, mark));
}

static void leave_out_lanes(struct question *question)
{
    const struct access_check *check = question->check;
    uint32_t kind = W(JUDGE_KIND);

    if (check->access.lanes) {
        ADD(op_read_special(question->link, SPECIAL_LANE));
        ADD(op_test(0, question->link, COMPARE_LESS, check->access.lanes));
        ADD(op_select(kind, 0, kind, 0));
    }
    if (check->uniform_guard != SASS_PT) {
        ADD(SASS_OP(OP_FROM_UNIFORM_PREDICATE, .value = check->uniform_guard));
        ADD(op_select(kind, 0, kind, 0));
    }
}

static void finish_wide_address(struct question *question)
{
    const struct sass_access *access = &question->check->access;
    uint32_t address = W(JUDGE_ADDRESS);

    if (access->offset < 0)
        ADD(op_add_number(address + 1, address + 1, -1));
    if (!access_has_uniform(access))
        return;
    for (uint32_t word = 0; word < 2; word++)
        ADD(op_move_uniform(question->link + word, access->uniform_base - SASS_UR0 + word));
    add_to_pair(question, address, question->link, question->link + 1);
}

/* The address's low bits count the bytes that are not read. */
static void fill_size(struct question *question)
{
    uint32_t address = W(JUDGE_ADDRESS);
    uint32_t size = W(JUDGE_SIZE);
    uint32_t ones = question->link;
    uint32_t mask = question->check->access.size_bytes - 1;

    ADD(op_set(ones, mask));
    ADD(op_mask(size, address, mask));
    ADD(op_xor(size, size, ones));
    ADD(op_add_number(size, size, 1));
    ADD(op_mask(address, address, ~mask));
}

/* The driver's object is not in the table, so it is handed over as a shadow would be. */
static void name_driver_object(struct question *question)
{
    const struct flow_pointer *pointer = &question->check->pointer;
    uint32_t pair = question->link;

    for (uint32_t word = 0; word < 2; word++)
        ADD(op_load_bank(pair + word, pointer->driver_slots[word]));
    ADD(op_store_below(FRAME, BOUNDS_DEPTH_OBJECT, pair));
    ADD(op_set(W(JUDGE_FRAME), pointer->driver_bytes));
    add_to_pair(question, pair, W(JUDGE_FRAME), SASS_RZ);
    ADD(op_store_below(FRAME, BOUNDS_DEPTH_OBJECT - 8, pair));
}

static void count_size(struct question *question)
{
    const struct sass_access *access = &question->check->access;
    uint32_t size = W(JUDGE_SIZE);
    uint32_t kind = W(JUDGE_KIND);

    ADD(op_move_uniform(size, access->size_register - SASS_UR0));
    ADD(op_mask(size, size, access->size_mask));
    ADD(op_test(0, size, COMPARE_NOT_EQUAL, 0));
    ADD(op_select(kind, 0, kind, 0));
    ADD(op_test(0, size, COMPARE_AT_MOST, UINT32_MAX >> access->size_shift));
    ADD(op_append_number(size, size, access->size_shift, 0));
    ADD(op_select(size, 0, size, UINT32_MAX));
}

/* The coordinates go where the reader will leave the object. */
static void name_map(struct question *question)
{
    const struct access_check *check = question->check;
    uint32_t address = W(JUDGE_ADDRESS);
    uint32_t count = space_is_narrow(check->access.space) ? 0 : flow_box_rank(check->tile);

    ADD(op_move(W(JUDGE_SIZE), address));
    for (uint32_t i = 0; i < count; i++) {
        ADD(op_move_uniform(address + i % 2, check->tile.coordinates - SASS_UR0 + i));
        if (i % 2 || i + 1 == count)
            ADD(op_store_below(FRAME, BOUNDS_DEPTH_OBJECT - i / 2 * 8, address));
    }
    for (uint32_t word = 0; word < 2; word++)
        ADD(op_move_uniform(address + word, check->access.map - SASS_UR0 + word));
}

static void name_extent(struct question *question)
{
    const struct access_check *check = question->check;

    if (access_has_map(&check->access))
        name_map(question);
    else if (check->access.size_register != SASS_NO_REGISTER)
        count_size(question);
    else if (check->access.zero_fills)
        fill_size(question);
    if (check->pointer.driver_slots[0])
        name_driver_object(question);
}

/* The verifier knows a question by these two ops. */
static void call_judge(struct question *question)
{
    const struct access_check *check = question->check;

    ADD(op_move(W(JUDGE_FRAME), FRAME));
    ADD(SASS_OP(OP_BRANCH, .value = access_has_map(&check->access)
                                        ? map_reader_label(question->out, check)
                                        : judge_label(question->out, check->judge)));
}

/* A store's verdict becomes true in the lanes that the judge has left. */
static void place_way_back(struct question *question)
{
    const struct access_check *check = question->check;
    uint32_t link = question->link;

    question->line.count = 0;
    if (is_narrowed(check))
        ADD(op_test(check->verdict, W(JUDGE_KIND), COMPARE_NOT_EQUAL, 0));
    ADD(op_load_below(link, FRAME, DEPTH_LINK));
    for (uint32_t i = 0; i < JUDGE_ARGUMENT_COUNT; i += 2)
        ADD(op_load_below(W(i), FRAME, BOUNDS_DEPTH_WINDOW - 4 * i));
    ADD(op_mask(link, link, PLACE_MASK));
    ADD(op_set(link + 1, 0));
    ADD(SASS_OP(OP_BRANCH_INDEXED, .a = link, .value = question->mark));
    question->way_back = place_line(question->out, &check->judge->tails, &question->line);
}

static void set_link(const struct question *question, uint32_t onward)
{
    uint32_t own = question->check->pointer.offset % MARK_DISTANCE;

    if (question->out->failed)
        return;

    uint8_t *code = question->out->code->data + question->link_at;
    struct sass_insn insn = sass_load(code);

    sass_set(&insn, SASS_IMMEDIATE,
             (onward - question->mark) | own << PLACE_BITS | own >> PLACE_BITS);
    sass_store(code, insn);
}

/* The program's operands are ready `pause` cycles after its first op. */
static void emit_question(struct question *question, uint32_t pause)
{
    struct assembler *out = question->out;
    const struct sass_access *access = &question->check->access;

    if (has_half_base(access)) {
        emit(out, op_set(question->link + 1, 0));
        emit_pause(out, pause);
        emit(out, op_move(question->link, access->base));
        emit(out, op_store_below(FRAME, DEPTH_BASE, question->link));
        pause = 0;
    }
    emit(out, op_set(question->link, 0));
    question->link_at = assembler_offset(out) - SASS_INSN_BYTES;
    emit_pause(out, pause);
    question->line.count = 0;
    name_address(question);
    name_kind(question);
    open_window(question);
    leave_out_lanes(question);
    if (has_wide_address(access))
        finish_wide_address(question);
    name_extent(question);
    call_judge(question);
    emit_line(out, &question->check->judge->tails, &question->line);
}

/* Without a spare pair, one of the window's last two is borrowed: one that is not the base. */
static uint32_t link_for(const struct access_check *first, const struct access_check *check)
{
    uint32_t link = first->window + JUDGE_ARGUMENT_COUNT;

    if (first->stub.link != MANIFEST_NONE)
        return first->stub.link;
    return access_base(&check->access) / 2 == link / 2 ? link + 2 : link;
}

/* Either may be MANIFEST_NONE. */
static void change_link(struct assembler *out, const struct access_check *first, uint32_t from,
                        uint32_t to)
{
    if (first->stub.link != MANIFEST_NONE || from == to)
        return;
    if (from != MANIFEST_NONE)
        emit(out, op_load_below(from, first->frame.reg, DEPTH_BORROWED));
    if (to != MANIFEST_NONE)
        emit(out, op_store_below(first->frame.reg, DEPTH_BORROWED, to));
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
    emit_exit(out, onward, assemble_one(out->arch, onward, 0, FLOW_LANDING_STALL));
}

/* Returns the cycles that have yet to pass after the first op. */
static uint32_t emit_start(struct assembler *out, const struct access_check *check)
{
    uint32_t cycles = check->stub.wait.cycles;
    bool is_slow =
        check->loads_first || check->stub.wait.never || check->stub.link == MANIFEST_NONE;

    emit_label(out, check->stub_label);
    if (is_slow)
        emit_pause(out, SASS_LONGEST_LATENCY - SASS_BRANCH_STALL);
    if (check->loads_first)
        emit(out, op_when(SASS_NOT + SASS_PT, SASS_OP(OP_LOAD_SHARED, .dst = SASS_RZ)));
    emit_wait_for_all(out);
    emit_frame(out, check->frame);
    return is_slow ? 0 : (cycles > LEAST_CYCLES ? cycles : LEAST_CYCLES) - SASS_BRANCH_STALL - 2;
}

/* A narrowed store is judged after those that it covers, since the next question ends its verdict.
 */
static const struct access_check *next_to_judge(const struct access_check *first,
                                                const struct access_check *last)
{
    if (!is_narrowed(first))
        return last ? last->covers : first;
    if (last == first)
        return NULL;
    last = last ? last : first;
    return last->covers ? last->covers : first;
}

/* Nothing runs into a stub or on from a question, so a new way back can be put at either place. */
static uint32_t emit_questions(struct assembler *out, const struct access_check *first,
                               bool goes_back)
{
    struct question questions[2];
    struct question *last = NULL;

    for (const struct access_check *check = next_to_judge(first, NULL), *next; check;
         check = next) {
        struct question *question = &questions[last == questions];
        uint32_t pause = 0;

        next = next_to_judge(first, check);
        question->out = out;
        question->first = first;
        question->check = check;
        question->link = link_for(first, check);
        question->mark = mark_before(goes_back && !next ? out->labels[first->back_label]
                                                        : assembler_offset(out));
        place_way_back(question);
        if (last)
            set_link(last, assembler_offset(out));
        else
            pause = emit_start(out, first);
        change_link(out, first, last ? last->link : MANIFEST_NONE, question->link);
        emit_question(question, pause);
        last = question;
    }
    set_link(last, goes_back ? out->labels[first->back_label] : assembler_offset(out));
    return last->link;
}

void emit_stub(struct assembler *out, void *context)
{
    const struct access_check *first = context;
    bool borrows = first->stub.link == MANIFEST_NONE;

    if (out->failed)
        return;
    change_link(out, first, emit_questions(out, first, !borrows && !is_narrowed(first)),
                MANIFEST_NONE);
    if (is_narrowed(first))
        emit_narrowed_store(out, first);
    else if (borrows)
        emit_branch(out, SASS_PT, first->back_label);
    for (const struct access_check *check = first; check; check = check->covers) {
        if (access_has_map(&check->access))
            emit_map_reader(out, check);
    }
}
