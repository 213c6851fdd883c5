/*
 * Each store to a shadow is half of the next capture that the analysis of origins asks for,
 * or else of a guessed object in which the last captured pointer lies.
 */
#include "verify/bounds/proof.h"

static void skip_capture(struct proof *proof, struct anchor *anchor)
{
    proof->shadows.skipped |= 1U << anchor->capture++->shadow;
}

static bool is_limit_of_sum(struct proof *proof, const struct flow_capture *capture,
                            const term words[4])
{
    struct terms *terms = &proof->warp->terms;
    uint32_t slot = term_node(terms, words[0]).a;
    const struct bounds_limit *limit = limit_at(proof, slot, LIMIT_OBJECT);

    for (uint32_t i = 0; i < 4; i++) {
        if (words[i] != term_bank(terms, 0, slot + 4 * i))
            return false;
    }
    if (!limit || limit->low || limit->high || !limit_is_of(proof, limit, &capture->sum))
        return false;
    if (!proof->layout->origins[limit->origin].stores)
        proof->shadows.loose |= 1U << capture->shadow;
    return true;
}

static term expected_word(struct warp *warp, const struct flow_capture *capture, uint32_t word)
{
    if (capture->kind == FLOW_CAPTURE_SHADOW)
        return warp_shadow_word(warp, capture->low, word);
    if (capture->kind == FLOW_CAPTURE_NOTHING || word >= 2)
        return term_constant(&warp->terms, 0);
    if (capture->kind == FLOW_CAPTURE_BANK)
        return term_bank(&warp->terms, capture->high, capture->low + 4 * word);
    return warp_original(warp, word ? capture->high : capture->low);
}

static bool is_captured(struct proof *proof, const struct flow_capture *capture,
                        const term words[4])
{
    if (capture->kind == FLOW_CAPTURE_SUM)
        return is_limit_of_sum(proof, capture, words);
    for (uint32_t i = 0; i < 4; i++) {
        if (words[i] != expected_word(proof->warp, capture, i))
            return false;
    }
    return true;
}

static term expected_condition(struct warp *warp, const struct flow_capture *capture)
{
    if (!capture->if_empty)
        return warp_original_predicate(warp, capture->condition, capture->uniform_condition);

    term high = term_by(&warp->terms, TERM_SHIFT_LEFT, warp_shadow_word(warp, capture->shadow, 1),
                        capture->or_unknown ? BOUNDS_UNKNOWN_SHIFT : 0);

    return term_by(&warp->terms, TERM_EQUAL, high, 0);
}

static bool is_begun(const struct anchor *anchor)
{
    return anchor->captured[0] || anchor->captured[2];
}

static term lies_in(struct warp *warp, const struct flow_capture *capture, uint32_t slot)
{
    struct terms *terms = &warp->terms;
    term pointer = term_make(terms, TERM_PAIR, expected_word(warp, capture, 0),
                             expected_word(warp, capture, 1));
    term is_before = term_make(terms, TERM_PAIR_LESS, pointer, term_bank_pair(terms, slot));

    return term_make(terms, TERM_BOTH,
                     term_make(terms, TERM_PAIR_LESS, pointer, term_bank_pair(terms, slot + 8)),
                     term_not(terms, is_before));
}

/* The condition names the limit, so two such stores under one condition are halves of one. */
static bool is_half_of_guess(struct proof *proof, const struct anchor *anchor,
                             const struct shadow_store *store)
{
    struct terms *terms = &proof->warp->terms;
    uint32_t half = term_node(terms, store->words[0]).a;
    uint32_t slot = half - 4 * store->first_word;
    const struct bounds_limit *limit = limit_at(proof, slot, LIMIT_OBJECT);

    if (anchor->capture == proof->origins.captures || !limit || limit->low || limit->high ||
        !proof->layout->origins[limit->origin].is_guess)
        return false;

    const struct flow_capture *last = anchor->capture - 1;

    return last->anchor == anchor->offset && last->shadow == store->shadow && last->guess_count &&
           store->words[0] == term_bank(terms, 0, half) &&
           store->words[1] == term_bank(terms, 0, half + 4) &&
           store->condition == lies_in(proof->warp, last, slot);
}

static const char *begin_object(struct proof *proof, struct anchor *anchor,
                                const struct shadow_store *store)
{
    anchor->is_guessing = is_half_of_guess(proof, anchor, store);
    if (anchor->is_guessing) {
        anchor->condition = store->condition;
        return NULL;
    }
    while (anchor->capture < anchor->captures_end && anchor->capture->shadow != store->shadow)
        skip_capture(proof, anchor);
    if (anchor->capture == anchor->captures_end)
        return "it stores to a shadow that is to get no object here";
    anchor->condition = expected_condition(proof->warp, anchor->capture);
    return NULL;
}

static const char *check_second_half(struct proof *proof, const struct anchor *anchor,
                                     const struct shadow_store *store)
{
    bool belongs = anchor->is_guessing ? is_half_of_guess(proof, anchor, store)
                                       : anchor->capture->shadow == store->shadow;

    return belongs && !anchor->captured[store->first_word]
               ? NULL
               : "it stores half of an object to a shadow, and then something else";
}

const char *store_to_shadow(struct proof *proof, struct anchor *anchor,
                            const struct shadow_store *store)
{
    struct warp *warp = proof->warp;
    bool ends = is_begun(anchor);
    const char *fault =
        ends ? check_second_half(proof, anchor, store) : begin_object(proof, anchor, store);

    if (fault || store->condition != anchor->condition)
        return fault ? fault : "a capture has the wrong condition";
    anchor->captured[store->first_word] = store->words[0];
    anchor->captured[store->first_word + 1] = store->words[1];
    if (ends && !anchor->is_guessing && !is_captured(proof, anchor->capture++, anchor->captured))
        return "a capture gives its shadow the wrong object";
    if (ends)
        anchor->captured[0] = anchor->captured[2] = NO_TERM;
    warp->changed[store->shadow] = warp->captured[store->shadow] = ++warp->time;
    return NULL;
}

/* A shadow that nothing reads needs no captures, which shadows.c minds. */
const char *finish_captures(struct proof *proof, struct anchor *anchor)
{
    while (anchor->capture < anchor->captures_end)
        skip_capture(proof, anchor);
    return is_begun(anchor) ? "a capture stores half of an object" : NULL;
}
