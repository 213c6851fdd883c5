/* Which predicates are live where: one backward analysis over all functions and their calls. */
#include "flow/stages.h"

#include "sass/effects.h"

#include <string.h>

enum {
    /* Real code settles in a few rounds. Past this many, every predicate counts as live. */
    MAX_ROUNDS = 32,
};

static uint8_t live_at(const struct flow_program *program, struct flow_place place)
{
    const struct flow_unit *unit = &program->units[program->unit_of_section[place.section]];

    if (!unit->live_predicates || place.offset >= unit->code.size)
        return SASS_ALL_PREDICATES;
    return unit->live_predicates[place.offset / SASS_INSN_BYTES];
}

uint8_t flow_live_predicates(const struct flow_program *program, const struct flow_site *site)
{
    struct flow_place next = {flow_unit_of(program, site)->section, site->offset + SASS_INSN_BYTES};
    uint8_t live = 0;

    if (site->gap)
        return SASS_ALL_PREDICATES;
    /* The driver's functions take no predicates, but may leave the caller's alone. */
    if (site->external)
        return live_at(program, next);
    for (size_t i = 0; i < flow_target_count(program, site); i++)
        live |= live_at(program, flow_target(program, site, i));
    return live;
}

/* What is live after a transfer. `site` is the last of the unit's sites not yet passed, or NULL. */
static uint8_t live_after(const struct flow_program *program, const struct flow_unit *unit,
                          uint32_t offset, const struct flow_site *site, uint8_t next)
{
    struct sass_transfer transfer =
        sass_transfer_decode(program->arch, flow_insn(unit, offset), offset);

    if (site && site->offset == offset)
        return flow_live_predicates(program, site) | (transfer.conditional ? next : 0);
    if (!sass_falls_through(&transfer))
        next = 0;
    if (transfer.flow == SASS_FLOW_JUMP || transfer.flow == SASS_FLOW_CALL)
        next |= unit->live_predicates[transfer.base / SASS_INSN_BYTES];
    return next;
}

static bool update_unit(const struct flow_program *program, struct flow_unit *unit)
{
    const struct flow_site *sites = &program->sites[unit->first_site];
    size_t sites_left = unit->site_count;
    uint8_t live = 0;
    uint8_t changed = 0;

    for (size_t i = unit->code.size / SASS_INSN_BYTES; i-- > 0;) {
        uint32_t offset = (uint32_t)(i * SASS_INSN_BYTES);
        struct sass_insn insn = flow_insn(unit, offset);

        if (sass_may_transfer(insn)) {
            while (sites_left > 0 && sites[sites_left - 1].offset > offset)
                sites_left--;
            live =
                live_after(program, unit, offset, sites_left ? &sites[sites_left - 1] : NULL, live);
        }
        live = (uint8_t)((live & ~sass_predicates_killed(insn)) | sass_predicates_read(insn));
        changed |= live ^ unit->live_predicates[i];
        unit->live_predicates[i] = live;
    }
    return changed != 0;
}

/* `busy` marks the components that are still changing. Returns whether any is. */
static bool run_round(struct flow_program *program, bool *busy, bool *changed)
{
    bool any = false;

    memset(changed, 0, program->unit_count * sizeof(*changed));
    for (size_t i = 0; i < program->unit_count; i++) {
        struct flow_unit *unit = &program->units[i];

        if (unit->live_predicates && busy[unit->component] && update_unit(program, unit))
            any = changed[unit->component] = true;
    }
    memcpy(busy, changed, program->unit_count * sizeof(*busy));
    return any;
}

bool flow_find_liveness(struct flow_program *program, struct error *error)
{
    bool *busy = array_new(2 * program->unit_count, sizeof(*busy), error);
    bool found = busy != NULL;

    for (size_t i = 0; found && i < program->unit_count; i++) {
        struct flow_unit *unit = &program->units[i];

        if (!unit->site_count || unit->opaque)
            continue;
        busy[unit->component] = true;
        unit->live_predicates = array_new(unit->code.size / SASS_INSN_BYTES, 1, error);
        found = unit->live_predicates != NULL;
    }
    for (unsigned round = 0; found && round < MAX_ROUNDS; round++) {
        if (!run_round(program, busy, busy + program->unit_count))
            break;
    }
    for (size_t i = 0; found && i < program->unit_count; i++) {
        struct flow_unit *unit = &program->units[i];

        if (unit->live_predicates && busy[unit->component])
            memset(unit->live_predicates, SASS_ALL_PREDICATES, unit->code.size / SASS_INSN_BYTES);
    }
    free(busy);
    return found;
}
