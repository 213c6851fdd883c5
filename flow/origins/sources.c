#include "flow/origins/sources.h"

enum {
    MAX_SOURCES = 1 << 14,
    MAX_FOLLOWED = 64,

    /* As a node's `numbers`, once that is known. */
    HAS_NUMBERS = 1,
    HAS_NONE,
};

static struct origin_context *context_of(const struct sources *sources)
{
    return sources->forms->nodes->context;
}

void sources_free(struct sources *sources)
{
    free(sources->items);
    free(sources->inputs.items);
    free(sources->pointers.items);
}

static bool is_same(const struct source *left, const struct source *right)
{
    return left->kind == right->kind && left->which == right->which &&
           left->other == right->other && left->sum.count == right->sum.count &&
           bounds_same_words(left->sum.words, right->sum.words, left->sum.count);
}

static uint32_t add_source(struct sources *sources, struct source source)
{
    uint32_t *bucket =
        &sources->buckets[(source.which + source.sum.words[0].where / 8) % SOURCES_BUCKETS];

    for (uint32_t i = *bucket; i && origin_spend(context_of(sources), 1);
         i = sources->items[i].next) {
        if (is_same(&sources->items[i], &source))
            return i;
    }

    struct source *added = sources->count < MAX_SOURCES
                               ? ORIGIN_PUSH(context_of(sources), sources->items, sources->count)
                               : NULL;

    if (!added)
        return SOURCE_LOST;
    source.next = *bucket;
    *bucket = (uint32_t)sources->count - 1;
    source.only = source.kind == SOURCE_MERGE ? SOURCE_NULL : *bucket;
    source.likely = source.kind == SOURCE_SUM ? *bucket : SOURCE_NULL;
    *added = source;
    return *bucket;
}

static bool is_word(struct term term)
{
    return term_kind(term.key) <= TERM_VARIABLE;
}

static uint32_t count_positive(const struct form *form)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < form->count; i++)
        count += form->terms[i].factor > 0;
    return count;
}

typedef bool term_test(struct sources *sources, struct term term);

/* Drops the terms that pass the test, unless nothing that could be the pointer would be left. */
static void drop_offsets(struct sources *sources, struct form *form, term_test *is_offset)
{
    struct form kept = {0};

    for (uint32_t i = 0; form->count > 1 && i < form->count; i++) {
        if (!is_offset(sources, form->terms[i]))
            kept.terms[kept.count++] = form->terms[i];
    }
    if (count_positive(&kept))
        *form = kept;
}

static bool is_known_pointer(struct sources *sources, struct term term)
{
    enum term_kind kind = term_kind(term.key);

    return kind == TERM_VARIABLE || kind == TERM_DRIVER || kind == TERM_WINDOW ||
           flow_list_has(&sources->pointers, term.key);
}

static bool is_scaled(struct sources *sources, struct term term)
{
    return abs(term.factor) != 1 && !is_known_pointer(sources, term);
}

static bool is_step(struct sources *sources, struct term term)
{
    return flow_list_has(&sources->forms->steps, term.key) && !is_known_pointer(sources, term);
}

static bool is_not_known_pointer(struct sources *sources, struct term term)
{
    return !is_known_pointer(sources, term);
}

/* A merge is an offset if one input is a plain number, and no other is a difference. */
static bool merges_numbers(struct sources *sources, struct term term)
{
    struct nodes *nodes = sources->forms->nodes;
    bool has_number = false;

    if (term_kind(term.key) != TERM_MERGE || is_known_pointer(sources, term))
        return false;

    struct node merge = node_at(nodes, term_which(term.key));

    for (uint32_t i = 0; i < merge.input_count && origin_spend(nodes->context, 1); i++) {
        struct form input = form_of(sources->forms, node_input(nodes, &merge, i).node);
        uint32_t positive = count_positive(&input);

        if (input.is_lost || (positive && positive != input.count))
            return false;
        has_number |= !input.count && !input.is_null;
    }
    return has_number;
}

/* A walk over the inputs of a merge, and of those merges that are all of one such input. */
struct merges {
    uint32_t found[MAX_FOLLOWED];
    uint32_t count;
    uint32_t at;
    uint32_t input;
};

static bool is_one_merge(const struct form *form)
{
    return form->count == 1 && term_kind(form->terms[0].key) == TERM_MERGE;
}

/* It leaves out what no correct run uses. */
static bool next_input(struct sources *sources, struct merges *merges, struct form *form)
{
    struct nodes *nodes = sources->forms->nodes;
    uint32_t input = NODE_NEVER;
    uint32_t seen = 0;

    while (input == NODE_NEVER) {
        if (merges->at == merges->count || !origin_spend(nodes->context, 2))
            return false;

        struct node merge = node_at(nodes, merges->found[merges->at]);

        if (merges->input < merge.input_count) {
            input = node_input(nodes, &merge, merges->input++).node;
        } else {
            merges->at++;
            merges->input = 0;
        }
    }
    *form = form_of(sources->forms, input);
    while (seen < merges->count && merges->found[seen] != term_which(form->terms[0].key))
        seen++;
    if (is_one_merge(form) && seen == merges->count && seen < MAX_FOLLOWED)
        merges->found[merges->count++] = term_which(form->terms[0].key);
    return true;
}

/* The same through further merges. It is weaker evidence, since a number may be a leftover. */
static bool reaches_numbers(struct sources *sources, struct term term)
{
    struct nodes *nodes = sources->forms->nodes;
    struct merges merges = {.found = {term_which(term.key)}, .count = 1};
    uint8_t numbers = HAS_NONE;

    if (term_kind(term.key) != TERM_MERGE)
        return false;
    if (nodes->items[merges.found[0]].numbers)
        return nodes->items[merges.found[0]].numbers == HAS_NUMBERS;
    for (struct form input; numbers == HAS_NONE && next_input(sources, &merges, &input);)
        numbers = !input.count && !input.is_lost ? HAS_NUMBERS : HAS_NONE;
    nodes->items[merges.found[0]].numbers = numbers;
    return numbers == HAS_NUMBERS;
}

/* A choice among parameters is no likelier to be the pointer than one of them is. */
static bool merges_unknown_words(struct sources *sources, struct term term)
{
    struct merges merges = {.found = {term_which(term.key)}, .count = 1};
    bool are_words = term_kind(term.key) == TERM_MERGE && !is_known_pointer(sources, term);

    for (struct form input; are_words && next_input(sources, &merges, &input);) {
        are_words = !input.is_lost && !input.is_opaque && merges.count < MAX_FOLLOWED;
        for (uint32_t i = 0; are_words && i < input.count; i++)
            are_words = !is_known_pointer(sources, input.terms[i]) &&
                        (is_word(input.terms[i]) || is_one_merge(&input));
    }
    return are_words;
}

static bool subtracts_unknown(struct sources *sources, struct term term)
{
    return term.factor < 0 && !is_known_pointer(sources, term);
}

static void narrow(struct sources *sources, struct form *form)
{
    drop_offsets(sources, form, is_scaled);
    drop_offsets(sources, form, is_step);
    drop_offsets(sources, form, merges_numbers);
    /* With one term added, whatever is subtracted is an offset. With none subtracted, evidence
     * tells. */
    if (count_positive(form) == 1 && term_kind(form->terms[form->count - 1].key) != TERM_MERGE)
        drop_offsets(sources, form, subtracts_unknown);
    if (count_positive(form) != form->count)
        return;
    if (term_kind(form->terms[0].key) >= TERM_ROOT)
        drop_offsets(sources, form, reaches_numbers);
    if (term_kind(form->terms[0].key) < TERM_ROOT || form->count > 2)
        drop_offsets(sources, form, is_not_known_pointer);
    else if (form->count == 2 && (is_known_pointer(sources, form->terms[0]) ||
                                  is_known_pointer(sources, form->terms[1])))
        drop_offsets(sources, form, merges_unknown_words);
}

static uint32_t source_of_term(struct sources *sources, struct term term, struct flow_sum sum)
{
    static const enum source_kind kinds[] = {
        [TERM_BANK] = SOURCE_BANK,
        [TERM_DRIVER] = SOURCE_DRIVER,
        [TERM_ROOT] = SOURCE_ROOT,
        [TERM_MERGE] = SOURCE_MERGE,
    };

    if (term.factor != 1)
        return SOURCE_LOST;
    if (term_kind(term.key) == TERM_WINDOW)
        return SOURCE_WINDOW;
    return add_source(sources, (struct source){.kind = kinds[term_kind(term.key)],
                                               .which = term_which(term.key),
                                               .sum = sum});
}

static uint32_t source_of_sum(struct sources *sources, struct flow_sum sum)
{
    const struct origin_context *context = context_of(sources);

    if (context->has_sums)
        return add_source(sources, (struct source){.kind = SOURCE_SUM, .sum = sum});
    if (sum.count != 1)
        return SOURCE_LOST;
    return add_source(
        sources, (struct source){.kind = SOURCE_BANK,
                                 .which = context->unit->meta->param_base + sum.words[0].where});
}

static uint32_t choose(struct sources *sources, struct form form)
{
    struct flow_sum sum = {0};
    uint32_t added_words = 0;

    if (form.is_lost || (!form.count && form.is_opaque))
        return SOURCE_LOST;
    if (!form.count)
        return form.is_null ? SOURCE_NULL : SOURCE_NUMBER;
    narrow(sources, &form);
    for (; sum.count < form.count && is_word(form.terms[sum.count]); sum.count++) {
        struct term term = form.terms[sum.count];

        if (sum.count == BOUNDS_MAX_WORDS || abs(term.factor) != 1)
            return SOURCE_LOST;
        sum.words[sum.count] = (struct bounds_word){
            .is_variable = term_kind(term.key) == TERM_VARIABLE,
            .negated = term.factor < 0,
            .where = term_which(term.key),
        };
        added_words += term.factor > 0;
    }

    const struct term *others = form.terms + sum.count;
    uint32_t other_count = form.count - sum.count;

    if (other_count == 1 && term_kind(others->key) == TERM_MERGE)
        return source_of_term(sources, *others, sum);
    if (other_count == 1 && !sum.count)
        return source_of_term(sources, *others, sum);
    if (other_count && count_positive(&form) != form.count)
        return SOURCE_LOST;
    if (!other_count)
        return added_words ? source_of_sum(sources, sum) : SOURCE_LOST;
    if (other_count + (sum.count > 0) > 2)
        return SOURCE_LOST;

    const struct flow_sum none = {0};
    uint32_t first = source_of_term(sources, others[other_count - 1], none);
    uint32_t second =
        sum.count ? source_of_sum(sources, sum) : source_of_term(sources, *others, none);

    if (!source_varies(&sources->items[first]) || sources->items[second].kind < SOURCE_SUM)
        return sum.count ? second : SOURCE_LOST;
    return add_source(sources,
                      (struct source){.kind = SOURCE_EITHER, .which = first, .other = second});
}

static void find_inputs(struct sources *sources, uint32_t index)
{
    struct nodes *nodes = sources->forms->nodes;
    struct source merge = sources->items[index];
    struct node node = node_at(nodes, merge.which);

    sources->items[index].first_input = (uint32_t)sources->inputs.count;
    for (uint32_t i = 0; i < node.input_count && origin_spend(nodes->context, 1); i++) {
        uint32_t input = node_input(nodes, &node, i).node;
        struct form form = form_of(sources->forms, input);

        for (uint32_t k = 0; input != NODE_NEVER && k < merge.sum.count; k++) {
            const struct bounds_word *word = &merge.sum.words[k];

            form_add_term(&form,
                          (struct term){term_key(word->is_variable ? TERM_VARIABLE : TERM_PARAMETER,
                                                 word->where),
                                        word->negated ? -1 : 1});
        }
        origin_add(nodes->context, &sources->inputs, choose(sources, form));
    }
}

/* `only` goes from null to a fixed source, to the merge itself, to lost; `likely` likewise. */
static bool summarise(struct sources *sources, uint32_t index)
{
    struct source *merge = &sources->items[index];
    uint32_t count = sources->forms->nodes->items[merge->which].input_count;
    uint32_t only = merge->only;
    uint32_t likely = merge->likely;

    for (uint32_t i = 0; i < count && origin_spend(context_of(sources), 1); i++) {
        const struct source *input = &sources->items[sources->inputs.items[merge->first_input + i]];
        const struct source *meant = &sources->items[input->only];

        if (only == SOURCE_LOST || input->only == SOURCE_LOST)
            only = SOURCE_LOST;
        else if (input->only != SOURCE_NULL && input->only != only)
            only = only == SOURCE_NULL && !source_varies(meant) ? input->only : index;
        if (input->likely != SOURCE_NULL && input->likely != likely)
            likely = likely == SOURCE_NULL ? input->likely : SOURCE_LOST;
    }

    bool changed = only != merge->only || likely != merge->likely;

    merge->only = only;
    merge->likely = likely;
    return changed;
}

/* A term that one address has on its own is a pointer, and one that it has twice is a step. */
static void note_pointers(struct sources *sources, const struct form *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct form *form = &addresses[i];

        if (form->count == 1 && !form->is_lost && !form->is_opaque && form->terms[0].factor == 1)
            origin_add(context_of(sources), &sources->pointers, form->terms[0].key);
        for (uint32_t k = 0; k < form->count; k++) {
            if (abs(form->terms[k].factor) != 1)
                origin_add(context_of(sources), &sources->forms->steps, form->terms[k].key);
        }
    }
    flow_list_normalize(&sources->pointers);
    flow_list_normalize(&sources->forms->steps);
}

bool sources_find(struct forms *forms, const struct form *addresses, size_t count,
                  struct sources *sources, uint32_t *found)
{
    const struct origin_context *context = forms->nodes->context;

    *sources = (struct sources){.forms = forms};
    for (uint32_t kind = SOURCE_KIND_LOST; kind <= SOURCE_KIND_NUMBER; kind++)
        add_source(sources, (struct source){.kind = kind});
    note_pointers(sources, addresses, count);
    for (size_t i = 0; i < count && !context->failed; i++)
        found[i] = choose(sources, addresses[i]);
    for (uint32_t i = 0; i < sources->count && !context->failed; i++) {
        if (sources->items[i].kind == SOURCE_MERGE)
            find_inputs(sources, i);
    }
    for (bool changed = true; changed && !context->failed;) {
        changed = false;
        for (uint32_t i = (uint32_t)sources->count; i-- > 0;)
            changed |= sources->items[i].kind == SOURCE_MERGE && summarise(sources, i);
    }
    return !context->failed;
}
