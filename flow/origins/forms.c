/*
 * A word that is scaled is an index, so only additions, subtractions and merges are followed. The
 * graph's cycles are found as in Tarjan's "Depth-first search and linear graph algorithms".
 */
#include "flow/origins/forms.h"

#include <string.h>

#include "flow/origins/leaves.h"
#include "flow/origins/roots.h"

struct form_record {
    struct form form;
    uint32_t node;
    uint32_t tried;  /* of its inputs */
    uint32_t lowest; /* the earliest open record that it reaches */
    uint32_t same;   /* within a cycle: a record that has the same form */
    bool closed;
};

/* The forms that meet at a merge, or that enter a cycle. */
struct meeting {
    struct form common;
    bool has_any;
    bool has_null;
    bool has_least; /* one of them is `common` */
    bool conflicts;
};

static const struct form lost = {.is_lost = true};

void forms_free(struct forms *forms)
{
    free(forms->records);
    free(forms->steps.items);
    free(forms->path.items);
    free(forms->open.items);
}

void form_add_term(struct form *form, struct term term)
{
    uint32_t at = 0;

    while (at < form->count && form->terms[at].key < term.key)
        at++;

    struct term *place = &form->terms[at];
    size_t after = (form->count - at) * sizeof(term);

    form->is_null = false;
    if (at < form->count && place->key == term.key) {
        place->factor += term.factor;
        form->is_lost |= abs(place->factor) > INT16_MAX;
        if (place->factor == 0 || abs(place->factor) > INT16_MAX) {
            memmove(place, place + 1, after - sizeof(term));
            form->count--;
        }
    } else if (form->count == FORM_MAX_TERMS) {
        form->is_lost = true;
    } else {
        memmove(place + 1, place, after);
        *place = term;
        form->count++;
    }
}

void form_add(struct form *form, const struct form *added, int32_t factor)
{
    form->is_null &= added->is_null;
    form->is_lost |= added->is_lost;
    form->is_opaque |= added->is_opaque;
    for (uint32_t i = 0; i < added->count; i++)
        form_add_term(form, (struct term){added->terms[i].key, added->terms[i].factor * factor});
}

static struct form_record *record_of_input(const struct forms *forms, const struct node *node,
                                           uint32_t input)
{
    return &forms->records[forms->nodes->items[node_input(forms->nodes, node, input).node].form];
}

static int32_t factor_in(const struct form *form, uint32_t key)
{
    for (uint32_t i = 0; i < form->count; i++) {
        if (form->terms[i].key == key)
            return form->terms[i].factor;
    }
    return 0;
}

static bool has_sign(const struct form *form, int32_t sign)
{
    for (uint32_t i = 0; i < form->count; i++) {
        if (form->terms[i].factor * sign > 0)
            return true;
    }
    return false;
}

/* Terms of both signs could take a pointer from one object to another. */
static bool only_moves(const struct form *form, const struct form *base)
{
    struct form rest = *form;

    form_add(&rest, base, -1);
    return !has_sign(&rest, 1) || !has_sign(&rest, -1);
}

static void meet(struct meeting *meeting, const struct form *form)
{
    struct form common = {.is_opaque = form->is_opaque || meeting->common.is_opaque};

    meeting->conflicts |= form->is_lost;
    if (form->is_null) {
        meeting->has_null = true;
        return;
    }
    if (!meeting->has_any) {
        meeting->common = *form;
        meeting->has_any = meeting->has_least = true;
        return;
    }
    for (uint32_t i = 0; i < form->count; i++) {
        if (factor_in(&meeting->common, form->terms[i].key) == form->terms[i].factor)
            common.terms[common.count++] = form->terms[i];
    }
    meeting->conflicts |=
        !only_moves(form, &common) || !only_moves(&meeting->common, &common) ||
        (form->count + meeting->common.count > 2 * common.count && !has_sign(&common, 1));
    meeting->has_least = common.count == form->count ||
                         (meeting->has_least && common.count == meeting->common.count);
    meeting->common = common;
}

/*
 * If one form is part of all the others, its pointer is theirs too. Null is no object, so it goes
 * with any pointer that is the same throughout the kernel; but as an offset it differs from b - a.
 */
static bool agree(const struct meeting *meeting, struct form *form)
{
    *form = meeting->has_any ? meeting->common : (struct form){.is_null = true};
    return !meeting->conflicts && (meeting->has_least || !meeting->has_any) &&
           !(meeting->has_null && (form_varies(form) || has_sign(form, -1)));
}

static struct form merge_term(uint32_t node)
{
    return (struct form){.count = 1, .terms = {{term_key(TERM_MERGE, node), 1}}};
}

static struct form form_of_merge(const struct forms *forms, uint32_t index, const struct node *node)
{
    struct meeting meeting = {0};
    struct form form;

    for (uint32_t i = 0; i < node->input_count; i++)
        meet(&meeting, &record_of_input(forms, node, i)->form);
    if (agree(&meeting, &form))
        return form;

    /* What a load under a condition leaves can be captured whether it ran or not. */
    bool is_own_load = node->kind == NODE_GUARDED && meeting.has_null && form.count == 1 &&
                       !form.is_lost && term_kind(form.terms[0].key) == TERM_ROOT &&
                       forms->nodes->items[term_which(form.terms[0].key)].time == node->time;

    return is_own_load ? form : merge_term(index);
}

static struct form form_of_node(const struct forms *forms, uint32_t index)
{
    const struct node *node = &forms->nodes->items[index];
    struct form form = {.is_null = !node->has_rest};

    if (node_is_merge(node))
        return form_of_merge(forms, index, node);
    if (!node->input_count)
        return leaf_form(forms->nodes, index);
    /* Pointers are masked, but their high words not by constants. */
    form.is_opaque =
        node->kind == NODE_LOGIC &&
        forms->nodes->items[node_input(forms->nodes, node, 1).node].kind != NODE_NUMBER;
    for (uint32_t i = 0; i < node->input_count; i++) {
        int32_t factor = node_factor(forms->nodes, node, i);

        if (factor)
            form_add(&form, &record_of_input(forms, node, i)->form, factor);
        else
            form.is_null = false;
    }
    /* Another lane may have passed other loads and taken other branches. */
    return node->kind == NODE_SHUFFLED && form_varies(&form) ? (struct form){.is_opaque = true}
                                                             : form;
}

static bool is_open_input(const struct forms *forms, const struct node *node, uint32_t input)
{
    return node_factor(forms->nodes, node, input) && !record_of_input(forms, node, input)->closed;
}

/* Something in a cycle that is no merge must take one value from it, and only move that. */
static bool follow_step(struct forms *forms, struct form_record *record, struct form *taken)
{
    const struct node *node = &forms->nodes->items[record->node];
    uint32_t found = 0;

    for (uint32_t i = 0; i < node->input_count; i++) {
        int32_t factor = node_factor(forms->nodes, node, i);
        const struct form_record *input = factor ? record_of_input(forms, node, i) : NULL;

        if (input && !input->closed) {
            record->same = (uint32_t)(input - forms->records);
            found += factor == 1 ? 1 : 2;
        }
        for (uint32_t k = 0; input && input->closed && k < input->form.count; k++) {
            struct term term = input->form.terms[k];

            origin_add(forms->nodes->context, &forms->steps, term.key);
            if (term.factor * factor < 0 && !factor_in(taken, term.key))
                form_add_term(taken, (struct term){term.key, 1});
        }
    }
    return found == 1 && node->kind != NODE_SHUFFLED;
}

/* Whether a loop subtracts all that could be the pointer, as p = p - a + b does. */
static bool is_taken_away(const struct form *form, const struct form *taken)
{
    for (uint32_t i = 0; i < form->count; i++) {
        if (form->terms[i].factor > 0 && !factor_in(taken, form->terms[i].key))
            return false;
    }
    return has_sign(form, 1);
}

static uint32_t find_same(struct forms *forms, uint32_t record)
{
    struct form_record *records = forms->records;

    while (records[record].same != record)
        record = records[record].same = records[records[record].same].same;
    return record;
}

/* A merge of itself and one other value of the cycle is that value. */
static bool drop_idle_merge(struct forms *forms, uint32_t record)
{
    const struct node *node = &forms->nodes->items[forms->records[record].node];
    uint32_t other = record;

    if (forms->records[record].same != record ||
        !origin_spend(forms->nodes->context, node->input_count))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!is_open_input(forms, node, i))
            return false;

        uint32_t input =
            find_same(forms, (uint32_t)(record_of_input(forms, node, i) - forms->records));

        if (input != record && other != record && input != other)
            return false;
        other = input == record ? other : input;
    }
    forms->records[record].same = other;
    return other != record;
}

static void solve_cycle(struct forms *forms, const uint32_t *members, size_t count)
{
    struct meeting meeting = {0};
    struct form taken = {0};
    struct form form;
    bool followed = true;

    for (size_t i = 0; i < count; i++) {
        struct form_record *record = &forms->records[members[i]];
        const struct node *node = &forms->nodes->items[record->node];

        record->same = members[i];
        if (!node_is_merge(node))
            followed &= follow_step(forms, record, &taken);
        for (uint32_t k = 0; node_is_merge(node) && k < node->input_count; k++) {
            if (!is_open_input(forms, node, k))
                meet(&meeting, &record_of_input(forms, node, k)->form);
        }
    }

    bool agreed = agree(&meeting, &form);

    followed &= !is_taken_away(&form, &taken);
    form.is_null = false;
    for (bool changed = followed && !agreed; changed;) {
        changed = false;
        for (size_t i = count; i-- > 0;)
            changed |= drop_idle_merge(forms, members[i]);
    }
    for (size_t i = 0; i < count; i++) {
        forms->records[members[i]].form =
            !followed ? lost
            : agreed  ? form
                      : merge_term(forms->records[find_same(forms, members[i])].node);
    }
}

static void close_records(struct forms *forms, uint32_t first)
{
    struct flow_list *open = &forms->open;
    const struct node *node = &forms->nodes->items[forms->records[first].node];
    size_t start = open->count - 1;
    bool is_cycle = open->items[start] != first;

    while (open->items[start] != first)
        start--;
    for (uint32_t i = 0; i < node->input_count; i++)
        is_cycle |= is_open_input(forms, node, i);
    if (is_cycle)
        solve_cycle(forms, open->items + start, open->count - start);
    else
        forms->records[first].form = form_of_node(forms, forms->records[first].node);
    while (open->count > start)
        forms->records[open->items[--open->count]].closed = true;
}

static void open_record(struct forms *forms, uint32_t node)
{
    struct origin_context *context = forms->nodes->context;
    uint32_t index = (uint32_t)forms->record_count;
    struct form_record *record = ORIGIN_PUSH(context, forms->records, forms->record_count);

    if (!record)
        return;
    record->node = node;
    record->lowest = index;
    root_renew_after_call(forms->nodes, node);
    forms->nodes->items[node].form = index;
    origin_add(context, &forms->path, index);
    origin_add(context, &forms->open, index);
}

static void advance(struct forms *forms)
{
    uint32_t index = forms->path.items[forms->path.count - 1];
    struct form_record *record = &forms->records[index];
    const struct node *node = &forms->nodes->items[record->node];

    for (; record->tried < node->input_count; record->tried++) {
        if (!node_factor(forms->nodes, node, record->tried))
            continue;

        const struct form_record *input = record_of_input(forms, node, record->tried);

        if (input == forms->records) {
            open_record(forms, node_input(forms->nodes, node, record->tried).node);
            return;
        }
        if (!input->closed && input->lowest < record->lowest)
            record->lowest = input->lowest;
    }
    forms->path.count--;
    if (record->lowest == index)
        close_records(forms, index);
}

struct form form_of(struct forms *forms, uint32_t node)
{
    struct origin_context *context = forms->nodes->context;

    if (!forms->record_count) /* record 0 stands for none */
        ORIGIN_PUSH(context, forms->records, forms->record_count);
    if (!forms->nodes->items[node].form)
        open_record(forms, node);
    while (!context->failed && forms->path.count)
        advance(forms);
    return context->failed ? lost : forms->records[forms->nodes->items[node].form].form;
}
