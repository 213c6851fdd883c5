/* Each store to a shadow is half of the next capture that the analysis of origins asks for. */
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

const char *store_to_shadow(struct proof *proof, struct anchor *anchor,
                            const struct shadow_store *store)
{
    struct warp *warp = proof->warp;

    while (!is_begun(anchor) && anchor->capture < anchor->captures_end &&
           anchor->capture->shadow != store->shadow)
        skip_capture(proof, anchor);

    const struct flow_capture *capture = anchor->capture;

    if (capture == anchor->captures_end || capture->shadow != store->shadow ||
        anchor->captured[store->first_word])
        return "it stores to a shadow that is to get no object here";
    if (!is_begun(anchor))
        anchor->condition = expected_condition(warp, capture);
    if (store->condition != anchor->condition)
        return "a capture has the wrong condition";
    anchor->captured[store->first_word] = store->words[0];
    anchor->captured[store->first_word + 1] = store->words[1];
    if (anchor->captured[0] && anchor->captured[2]) {
        if (!is_captured(proof, capture, anchor->captured))
            return "a capture gives its shadow the wrong object";
        anchor->captured[0] = anchor->captured[2] = NO_TERM;
        anchor->capture++;
    }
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
