/* Gives each stub its link. Stubs with the same one share code, so few different ones are best. */
#include "patch/bounds/planner.h"

#include "flow/register_set.h"

enum {
    PAIR_COUNT = SASS_RZ / 2,
};

static bool has_stub(const struct planned_access *planned)
{
    return access_is_checked(planned) && planned->check.test.form != TEST_COVERED;
}

/* `held` has the spare registers in which tests keep something from one access to a later one. */
static struct scratch room_for_link(struct planner *planner, const struct access_check *check,
                                    struct sass_set *held)
{
    struct scratch scratch = scratch_at(planner, check->pointer.offset);

    if (check->keeper != MANIFEST_NONE)
        sass_set_add(held, check->keeper);
    registers_remove(&scratch.spare, held);
    if (check->keeper != MANIFEST_NONE && !check->has_followers)
        registers_drop(held, check->keeper);
    registers_drop(&scratch.spare, check->frame.reg);
    for (uint32_t i = 0; i < JUDGE_ARGUMENT_COUNT; i++)
        registers_drop(&scratch.spare, check->window + i);
    return scratch;
}

static bool has_pair(const struct scratch *scratch, uint32_t pair)
{
    return sass_set_has(&scratch->spare, 2 * pair) && sass_set_has(&scratch->spare, 2 * pair + 1);
}

static uint32_t take_commonest(struct scratch *scratch, const uint32_t counts[PAIR_COUNT])
{
    uint32_t best = MANIFEST_NONE;

    for (uint32_t pair = 0; pair < scratch->end / 2; pair++) {
        if (has_pair(scratch, pair) && (best == MANIFEST_NONE || counts[pair] > counts[best]))
            best = pair;
    }
    scratch->spare = (struct sass_set){0};
    for (uint32_t i = 0; best != MANIFEST_NONE && i < 2; i++)
        sass_set_add(&scratch->spare, 2 * best + i);
    return scratch_take(scratch, 2);
}

static void wait_for_operands(const struct planner *planner, struct access_check *first)
{
    uint32_t offset = first->pointer.offset;
    struct flow_wait *wait = &first->stub.wait;

    if (!first->frame.is_loaded)
        wait_for(planner, offset, SASS_SP, wait);
    for (const struct access_check *check = first; check; check = check->covers) {
        const struct sass_access *access = &check->access;
        const uint32_t predicates[] = {check->guard & SASS_PT, access->predicate & SASS_PT};

        for (uint32_t i = 0; access_base(access) != SASS_RZ && i < access->base_words; i++)
            wait_for(planner, offset, access->base + i, wait);
        for (uint32_t i = 0; access_has_uniform(access) && i < access->uniform_words; i++)
            wait_for(planner, offset, access->uniform_base + i, wait);
        for (size_t i = 0; i < ARRAY_LENGTH(predicates); i++) {
            if (predicates[i] != SASS_PT)
                wait_for(planner, offset, SASS_P0 + predicates[i], wait);
        }
    }
}

void plan_stubs(struct planner *planner)
{
    uint32_t counts[PAIR_COUNT] = {0};
    struct sass_set held = {0};

    for (size_t i = 0; i < planner->access_count; i++) {
        if (!has_stub(&planner->accesses[i]))
            continue;

        struct scratch scratch = room_for_link(planner, &planner->accesses[i].check, &held);

        for (uint32_t pair = 0; pair < scratch.end / 2; pair++)
            counts[pair] += has_pair(&scratch, pair);
    }
    for (size_t i = 0; i < planner->access_count; i++) {
        struct access_check *check = &planner->accesses[i].check;

        if (!has_stub(&planner->accesses[i]))
            continue;

        struct scratch scratch = room_for_link(planner, check, &held);

        check->stub.link = take_commonest(&scratch, counts);
        wait_for_operands(planner, check);
    }
}
