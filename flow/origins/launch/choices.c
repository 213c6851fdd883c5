#include "flow/origins/launch/choices.h"

#include "flow/origins/launch/facts.h"

enum {
    MAX_REACHED = 64,
    MAX_CHOICES = 64,
};

/* A source that the pointer may come from, and the facts without which it does not. */
struct reached {
    uint32_t source; /* SOURCE_LOST for all that the host cannot read */
    uint64_t facts;
    bool is_followed;
};

struct search {
    struct sources *sources;
    struct facts *facts;
    struct reached items[MAX_REACHED];
    uint32_t count;
    bool is_too_wide;
};

static bool has_parts(const struct source *source)
{
    return source->kind == SOURCE_MERGE || source->kind == SOURCE_EITHER;
}

/* Two ways to one merge keep the facts that they share. Those to an end stay apart if they must. */
static void reach(struct search *search, uint32_t source, uint64_t facts)
{
    const struct source *found = &search->sources->items[source];

    if (source == SOURCE_NULL)
        return;
    if (!has_parts(found) && found->kind != SOURCE_SUM)
        source = SOURCE_LOST;
    for (uint32_t i = 0; i < search->count; i++) {
        struct reached *known = &search->items[i];
        uint64_t shared = known->facts & facts;

        if (known->source == source &&
            (has_parts(found) || shared == facts || shared == known->facts)) {
            known->is_followed &= shared == known->facts;
            known->facts = shared;
            return;
        }
    }
    search->is_too_wide |= search->count == MAX_REACHED;
    if (!search->is_too_wide)
        search->items[search->count++] = (struct reached){source, facts, false};
}

static void follow(struct search *search, struct reached from)
{
    struct sources *sources = search->sources;
    struct nodes *nodes = search->facts->nodes;
    const struct source *source = &sources->items[from.source];

    if (source->kind == SOURCE_EITHER) {
        reach(search, sources->items[source->which].only, from.facts);
        reach(search, sources->items[source->other].only, from.facts);
        return;
    }

    struct node merge = node_at(nodes, source->which);

    for (uint32_t i = 0; i < merge.input_count && origin_spend(nodes->context, search->count); i++)
        reach(search, source_input(sources, source, i),
              from.facts | facts_of_input(search->facts, &merge, i));
}

/* Leaves only the ends among the items. */
static void find_ends(struct search *search, uint32_t source)
{
    uint32_t kept = 0;

    reach(search, source, 0);
    for (uint32_t i = 0; i < search->count && !search->is_too_wide;) {
        struct reached *item = &search->items[i++];

        if (!item->is_followed && has_parts(&search->sources->items[item->source])) {
            item->is_followed = true;
            follow(search, *item);
            i = 0;
        }
    }
    for (uint32_t i = 0; i < search->count; i++) {
        if (!has_parts(&search->sources->items[search->items[i].source]))
            search->items[kept++] = search->items[i];
    }
    search->count = kept;
}

/* Whether a launch that leaves this sum open can close every end that is another. */
static bool can_be_alone(const struct search *search, const struct reached *sum)
{
    for (uint32_t i = 0; i < search->count; i++) {
        if (search->items[i].source != sum->source && !(search->items[i].facts & ~sum->facts))
            return false;
    }
    return sum->source != SOURCE_LOST;
}

static bool has_other_sum(const struct search *search, uint32_t source)
{
    for (uint32_t i = 0; i < search->count; i++) {
        if (search->items[i].source != source && search->items[i].source != SOURCE_LOST)
            return true;
    }
    return false;
}

/* With only one sum, its own facts could close nothing that matters. */
static void merge_ways(struct search *search)
{
    struct search merged = {.sources = search->sources, .facts = search->facts};

    for (uint32_t i = 0; i < search->count; i++) {
        struct reached end = search->items[i];

        if (end.source != SOURCE_LOST && !has_other_sum(search, end.source))
            end.facts = 0;
        reach(&merged, end.source, end.facts);
    }
    *search = merged;
}

static bool describe(struct search *search, struct flow_choice *choice)
{
    bool may_be_decided = false;

    for (uint32_t i = 0; i < search->count; i++)
        may_be_decided |= can_be_alone(search, &search->items[i]);
    if (search->is_too_wide || !may_be_decided)
        return false;
    merge_ways(search);
    *choice = (struct flow_choice){.count = search->count};
    for (uint32_t i = 0; i < search->count && i < BOUNDS_MAX_CASES; i++) {
        choice->cases[i] = search->sources->items[search->items[i].source].sum;
        choice->cases[i].condition = facts_condition(search->facts, search->items[i].facts);
    }
    return choice->count <= BOUNDS_MAX_CASES;
}

static uint32_t add_choice(struct sources *sources, struct facts *facts, uint32_t source,
                           struct flow_origins *origins)
{
    struct search search = {.sources = sources, .facts = facts};
    struct flow_choice choice;

    if (origins->choice_count == MAX_CHOICES)
        return FLOW_NONE;
    facts->count = 0;
    find_ends(&search, source);

    struct flow_choice *added =
        describe(&search, &choice)
            ? ORIGIN_PUSH(facts->nodes->context, origins->choices, origins->choice_count)
            : NULL;

    if (!added)
        return FLOW_NONE;
    *added = choice;
    return (uint32_t)origins->choice_count - 1;
}

void choices_find(struct sources *sources, const struct shadow_use *uses, size_t count,
                  struct flow_origins *origins)
{
    struct facts facts = {.nodes = sources->forms->nodes};
    const struct flow_pointer **firsts =
        origin_array(facts.nodes->context, sources->count, sizeof(const struct flow_pointer *));

    for (size_t i = 0; firsts && i < count; i++) {
        const struct flow_pointer **first = &firsts[uses[i].source];

        if (uses[i].pointer->lenient || !has_parts(&sources->items[uses[i].source]))
            continue;
        uses[i].pointer->choice =
            *first ? (*first)->choice : add_choice(sources, &facts, uses[i].source, origins);
        *first = uses[i].pointer;
    }
    free(firsts);
}
