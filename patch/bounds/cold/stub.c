/* The cold code of a check: a question for each access that it covers, and the way on. */
#include "flow/slots.h"
#include "patch/bounds/cold/question.h"

static void set_number(struct assembler *out, uint32_t at, uint32_t number)
{
    if (out->failed)
        return;

    struct sass_insn insn = sass_load(out->code->data + at);

    sass_set(&insn, SASS_IMMEDIATE, number);
    sass_store(out->code->data + at, insn);
}

/*
 * The program's operands are ready `pause` cycles after its first op. It returns the offset of the
 * op that is to get the link's word.
 */
static uint32_t emit_question(struct assembler *out, struct question *question, uint32_t pause)
{
    const struct access_check *check = question->check;

    if (has_half_base(&check->access)) {
        emit(out, op_set(question->link + 1, 0));
        emit_pause(out, pause);
        emit(out, op_move(question->link, check->access.base));
        emit(out, op_store_below(question->first->frame.reg, DEPTH_BASE, question->link));
        pause = 0;
    }
    emit(out, op_set(question->link, 0));

    uint32_t at = assembler_offset(out) - SASS_INSN_BYTES;

    emit_pause(out, pause);
    list_question(question, access_has_map(&check->access) ? map_reader_label(out, check)
                                                           : judge_label(out, check->judge));
    emit_line(out, &check->judge->tails, &question->line);
    return at;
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
    uint32_t least = SASS_LONGEST_LATENCY - QUESTION_LEAST_CYCLES;
    uint32_t cycles = check->stub.wait.cycles > least ? check->stub.wait.cycles : least;
    bool is_slow =
        check->loads_first || check->stub.wait.never || check->stub.link == MANIFEST_NONE;

    emit_label(out, check->stub_label);
    if (is_slow)
        emit_pause(out, SASS_LONGEST_LATENCY - SASS_BRANCH_STALL);
    if (check->loads_first)
        emit(out, op_when(SASS_NOT + SASS_PT, SASS_OP(OP_LOAD_SHARED, .dst = SASS_RZ)));
    emit_wait_for_all(out);
    emit_frame(out, check->frame);
    return is_slow ? 0 : cycles - SASS_BRANCH_STALL - 2;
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
    uint32_t link_at = 0;

    for (const struct access_check *check = next_to_judge(first, NULL), *next; check;
         check = next) {
        struct question *question = &questions[last == questions];
        uint32_t pause = 0;

        next = next_to_judge(first, check);
        question->first = first;
        question->check = check;
        question->link = link_for(first, check);
        question->mark = mark_before(goes_back && !next ? out->labels[first->back_label]
                                                        : assembler_offset(out));
        list_way_back(question);
        question->way_back = place_line(out, &check->judge->tails, &question->line);
        if (last)
            set_number(out, link_at, link_word(last, assembler_offset(out)));
        else
            pause = emit_start(out, first);
        change_link(out, first, last ? last->link : MANIFEST_NONE, question->link);
        link_at = emit_question(out, question, pause);
        last = question;
    }
    set_number(out, link_at,
               link_word(last, goes_back ? out->labels[first->back_label] : assembler_offset(out)));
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
