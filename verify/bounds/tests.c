/* Whether what a lane knows, once it has passed a test, puts its access inside its object. */
#include "verify/bounds/proof.h"

enum {
    /* Offsets below this cannot wrap around a space, or turn an object's bounds into a NaN. */
    FAR = 1 << 23,
};

struct passage {
    struct proof *proof;
    struct terms *terms;
    const struct checked_access *claim;
    const struct sass_access *access;
    int64_t size_bytes;
    struct knowledge known;
    term last_of_run; /* how far its last byte is from its first, which alone has `size_bytes` */
};

static bool has(const struct passage *passage, uint32_t index, enum term_kind kind, bool holds,
                struct term_node *comparison)
{
    return knowledge_has(passage->terms, &passage->known, index, kind, holds, comparison);
}

static bool is_near(int64_t distance)
{
    return distance > -FAR && distance < FAR;
}

/* How far the address lies beyond `tested`, which is a word shifted left by `shift`, or a pair. */
static bool find_distance(const struct passage *passage, term tested, uint32_t shift,
                          int64_t *distance)
{
    struct sum sum = sum_of_nothing();

    warp_add_address(passage->proof->warp, &sum, passage->access, INT64_C(1) << shift);
    if (access_is_narrow(passage->access)) {
        sum_add_word(passage->terms, &sum, tested, -1);
        shift += 32;
    } else {
        sum_add_pair(passage->terms, &sum, tested, -1);
    }
    *distance = (int64_t)sum.constant >> shift;
    return sum_is_constant(&sum) && sum.constant % (UINT64_C(1) << shift) == 0 &&
           is_near(*distance);
}

/* Whether `tested` is `base` plus the length of the access, if that is a run. */
static bool is_end_of_run(const struct passage *passage, term tested, term base)
{
    struct sum sum = sum_of_nothing();

    if (access_is_narrow(passage->access)) {
        sum_add_word(passage->terms, &sum, tested, -1);
        sum_add_word(passage->terms, &sum, base, 1);
        sum_add_word(passage->terms, &sum, passage->last_of_run, 1 << BOUNDS_SHARED_SHIFT);
    } else {
        sum_add_pair(passage->terms, &sum, tested, -1);
        sum_add_pair(passage->terms, &sum, base, 1);
        sum_add_halves(passage->terms, &sum, passage->last_of_run, term_constant(passage->terms, 0),
                       1);
    }
    return sum_is_constant(&sum) && sum.constant == 0;
}

/* A run's last byte must have passed the same comparison as its first. It is too near to wrap. */
static bool holds_for_run(const struct passage *passage, const struct term_node *first)
{
    bool is_below = access_is_narrow(passage->access);
    struct term_node last;

    for (uint32_t i = 0; passage->last_of_run != NO_TERM && i < passage->known.count; i++) {
        if (has(passage, i, first->kind, is_below, &last) &&
            (is_below ? last.b == first->b && is_end_of_run(passage, last.a, first->a)
                      : last.a == first->a && is_end_of_run(passage, last.b, first->b)))
            return true;
    }
    return passage->last_of_run == NO_TERM;
}

static bool fits_limit(const struct passage *passage, term first, term last, int64_t distance)
{
    struct term_node start = term_node(passage->terms, term_node(passage->terms, first).a);
    const struct bounds_limit *limit =
        start.kind == TERM_BANK ? limit_at(passage->proof, start.a, LIMIT_OBJECT) : NULL;

    return limit && first == term_bank_pair(passage->terms, start.a) &&
           last == term_bank_pair(passage->terms, start.a + 8) &&
           limit_serves(passage->proof, limit, passage->claim) && distance >= limit->low &&
           distance + passage->size_bytes <= limit->high;
}

/* How far a pair lies beyond the start or the end of the access's shadow, and as of when. */
static bool leave_shadow(const struct passage *passage, term pair, uint32_t first_word,
                         uint32_t *time, int64_t *distance)
{
    struct terms *terms = passage->terms;
    uint32_t word = 4 * passage->claim->pointer->shadow + first_word;
    struct sum sum = sum_of_nothing();

    sum_add_pair(terms, &sum, pair, 1);
    if (sum.lost || !sum.count)
        return false;
    *time = term_node(terms, sum.parts[0].word).b;

    term low = term_make(terms, TERM_SHADOW, word, *time);

    sum_add_halves(terms, &sum, low, term_make(terms, TERM_SHADOW, word + 1, *time), -1);
    *distance = (int64_t)sum.constant;
    return sum_is_constant(&sum) && is_near(*distance);
}

/* A shadow without an object ends at 0, so `last` is then a NaN, or has its top bit. */
static bool fits_shadow(const struct passage *passage, enum term_kind kind, term first, term last,
                        int64_t distance)
{
    struct terms *terms = passage->terms;
    uint32_t shadow = passage->claim->pointer->shadow;
    uint32_t times[2];
    int64_t from_start;
    int64_t from_end;

    if (shadow == FLOW_NONE || !leave_shadow(passage, first, 0, &times[0], &from_start) ||
        !leave_shadow(passage, last, 2, &times[1], &from_end) || times[0] != times[1] ||
        times[0] < passage->proof->warp->captured[shadow] || from_start < 0 || from_end >= 0 ||
        from_start + distance < 0 || from_end + distance + passage->size_bytes > 0)
        return false;

    term is_negative =
        term_make(terms, TERM_LESS, term_constant(terms, INT32_MAX), term_node(terms, last).b);

    if (kind == TERM_PAIR_LESS && knowledge_of(terms, &passage->known, is_negative) != TRUTH_NO)
        return false;
    note_shadow_use(passage->proof, passage->claim);
    return true;
}

/* Between two bounds that are positive as doubles, pairs are in the order of their integers. */
static bool is_in_object(const struct passage *passage, enum term_kind kind)
{
    struct term_node lower;
    struct term_node upper;
    int64_t distance;

    for (uint32_t i = 0; i < passage->known.count; i++) {
        if (!has(passage, i, kind, false, &lower) || !find_distance(passage, lower.a, 0, &distance))
            continue;
        for (uint32_t k = 0; k < passage->known.count; k++) {
            if (has(passage, k, kind, false, &upper) && upper.b == lower.a &&
                holds_for_run(passage, &upper) &&
                (fits_limit(passage, lower.b, upper.a, distance) ||
                 fits_shadow(passage, kind, lower.b, upper.a, distance)))
                return true;
        }
    }
    return false;
}

static bool is_in_shared_memory(const struct passage *passage)
{
    uint32_t whole = passage->proof->provision->claim->private_slot + BOUNDS_HEAD_OFFSET +
                     offsetof(struct bounds_head, shared_limit);
    bool has_first = false;
    bool has_last = false;

    for (uint32_t i = 0; i < passage->known.count; i++) {
        struct term_node below;
        int64_t distance;

        if (!has(passage, i, TERM_LESS, true, &below) ||
            term_node(passage->terms, below.b).kind != TERM_BANK ||
            !find_distance(passage, below.a, BOUNDS_SHARED_SHIFT, &distance) ||
            !holds_for_run(passage, &below))
            continue;

        uint32_t slot = term_node(passage->terms, below.b).a;
        const struct bounds_limit *limit = limit_at(passage->proof, slot, LIMIT_SHARED);

        if (limit && distance >= 0 && distance + passage->size_bytes <= limit->high)
            return true;
        /* The two bytes are too near for the space to wrap around between them. */
        has_first |= slot == whole && distance >= 0 && distance <= FAR / 2;
        has_last |= slot == whole && distance + passage->size_bytes <= 1 && distance >= -FAR / 2;
    }
    return has_first && has_last;
}

static bool is_in_stack(const struct passage *passage)
{
    struct terms *terms = passage->terms;
    term top = term_bank(terms, 0, passage->proof->warp->arch->stack_slot);
    term frame = warp_frame(passage->proof->warp);
    bool has_first = false;
    bool has_last = false;

    for (uint32_t i = 0; i < passage->known.count; i++) {
        struct term_node above;
        int64_t distance;

        if (!has(passage, i, TERM_LESS, false, &above) || above.a != top ||
            !find_distance(passage, above.b, 0, &distance))
            continue;
        has_first |=
            distance >= 0 && knowledge_of(terms, &passage->known,
                                          term_make(terms, TERM_LESS, above.b, frame)) == TRUTH_NO;
        has_last |= distance + passage->size_bytes <= 0;
    }
    return has_first && has_last;
}

static const char *check_passage(struct proof *proof, const struct pending_access *pending,
                                 term passed)
{
    struct passage passage;
    bool is_inside;

    passage.proof = proof;
    passage.terms = &proof->warp->terms;
    passage.claim = pending->claim;
    passage.access = pending->access;
    passage.size_bytes = pending->claim->pointer->needed_bytes;
    passage.last_of_run = NO_TERM;
    if (pending->access->size_register != SASS_NO_REGISTER) {
        passage.last_of_run = short_run_reach(proof->warp, pending->access);
        passage.size_bytes = passage.last_of_run != NO_TERM;
    }
    passage.known.count = 0;
    knowledge_assume(passage.terms, &passage.known, pending->condition, true);
    knowledge_assume(passage.terms, &passage.known, pending->predicate, true);
    knowledge_assume(passage.terms, &passage.known, pending->takes_part, true);
    if (knowledge_of(passage.terms, &passage.known, passed) == TRUTH_NO ||
        knowledge_of(passage.terms, &passage.known, pending->condition) == TRUTH_NO ||
        knowledge_of(passage.terms, &passage.known, pending->predicate) == TRUTH_NO)
        return NULL;
    knowledge_assume(passage.terms, &passage.known, passed, true);
    if (pending->access->map != SASS_NO_REGISTER)
        return is_within_map(proof, &passage.known, pending)
                   ? NULL
                   : "a lane that passes its test may have another map, or a tile outside shared "
                     "memory";
    if (pending->access->space == SASS_SPACE_SHARED)
        is_inside = is_in_shared_memory(&passage);
    else if (pending->access->space == SASS_SPACE_LOCAL)
        is_inside = is_in_stack(&passage);
    else
        is_inside =
            is_in_object(&passage, TERM_DOUBLE_LESS) || is_in_object(&passage, TERM_PAIR_LESS);
    return is_inside && passage.size_bytes
               ? NULL
               : "a lane that passes its test may be outside its object";
}

const char *check_test(struct proof *proof, const struct pending_access *pending, term passed)
{
    struct term_node ways = term_node(&proof->warp->terms, passed);
    const char *fault = check_passage(proof, pending, ways.kind == TERM_PAIR ? ways.a : passed);

    return fault || ways.kind != TERM_PAIR ? fault : check_passage(proof, pending, ways.b);
}
