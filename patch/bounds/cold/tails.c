#include "patch/bounds/cold/tails.h"

#include <string.h>

/* The part of a line that has yet to be emitted, and the tail that has the rest of it. */
struct match {
    size_t missing;
    uint32_t rest;
};

static struct sass_insn key_of(const struct assembler *out, struct sass_op op)
{
    op.value *= op.kind == OP_BRANCH ? SASS_INSN_BYTES : 1;
    return sass_op_encode(out->arch, &op, 0);
}

static struct tail *find_tail(struct tails *tails, struct sass_insn op, uint32_t rest)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = ((op.low * golden_ratio >> 32) + op.low + op.high + rest) * golden_ratio;

    for (size_t at = hash >> 32;; at++) {
        struct tail *tail = &tails->table[at % TAIL_TABLE_SIZE];

        if (!tail->at || (tail->rest == rest && sass_equal(tail->op, op)))
            return tail;
    }
}

/* A table that fills up starts anew, which costs only a few more copies. */
static struct match match_line(const struct assembler *out, struct tails *tails,
                               const struct op_line *line)
{
    struct match match = {line->count, 0};

    if (tails->count + line->count > TAIL_TABLE_SIZE / 4 * 3)
        memset(tails, 0, sizeof(*tails));
    for (; match.missing; match.missing--) {
        uint32_t at = find_tail(tails, key_of(out, line->ops[match.missing - 1]), match.rest)->at;

        if (!at)
            break;
        match.rest = at;
    }
    return match;
}

static void emit_op(struct assembler *out, struct sass_op op)
{
    if (op.kind == OP_BRANCH)
        emit_branch(out, SASS_PT, op.value);
    else
        emit(out, op);
}

/* A branch leaves nothing under way, so whatever schedule a tail has serves those who join it. */
static uint32_t emit_missing(struct assembler *out, struct tails *tails, const struct op_line *line,
                             struct match match)
{
    uint32_t places[LINE_MOST_OPS];

    for (size_t i = 0; i < match.missing; i++) {
        places[i] = assembler_offset(out);
        emit_op(out, line->ops[i]);
    }
    if (match.missing + 1 == line->count)
        emit_op(out, line->ops[match.missing]);
    else if (match.missing < line->count)
        emit(out, SASS_OP(OP_BRANCH, .value = match.rest));
    for (size_t i = match.missing; i-- > 0; tails->count++) {
        struct sass_insn key = key_of(out, line->ops[i]);

        *find_tail(tails, key, match.rest) = (struct tail){key, match.rest, places[i]};
        match.rest = places[i];
    }
    return match.rest;
}

void emit_line(struct assembler *out, struct tails *tails, const struct op_line *line)
{
    (void)emit_missing(out, tails, line, match_line(out, tails, line));
}

uint32_t place_line(struct assembler *out, struct tails *tails, const struct op_line *line)
{
    struct match match = match_line(out, tails, line);

    return match.missing ? emit_missing(out, tails, line, match) : match.rest;
}
