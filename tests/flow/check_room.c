/*
 * Usage: check_room facts|walk CUBIN...
 *
 * `facts` prints a line of JSON for each instruction. `walk` follows one lane along random paths,
 * with real predicates, calls and scoreboards, and counts where that and flow/room.h disagree.
 */
#include <stdio.h>
#include <string.h>

#include "common/file.h"
#include "flow/flow.h"
#include "flow/graph.h"
#include "flow/register_set.h"
#include "flow/room.h"
#include "flow/slots.h"

enum {
    MOST_CALLS = 16,
    STEPS_PER_INSN = 2,
};

struct lane {
    uint32_t function;
    uint32_t offset;
    uint32_t predicates;
    struct sass_set spoilt; /* spare at some time since they were written */
    struct sass_set loading[SASS_NO_SCOREBOARD + 1];
    const struct flow_site *calls[MOST_CALLS];
    size_t depth;
};

static struct {
    unsigned long steps;
    unsigned long spare_but_read;
    unsigned long load_missed;
    unsigned long reads;
    unsigned long reads_too_soon; /* by the compiler, so the analysis was too careful */
} counts;

static uint32_t any_number(void)
{
    static uint64_t state = 1;

    state = state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(state >> 33);
}

static bool holds(const struct lane *lane, const struct sass_instruction *instruction)
{
    uint32_t guard = sass_get(instruction->bits, SASS_CONDITION);

    if (instruction->uniform_condition)
        return any_number() & 1;
    return ((lane->predicates | 1U << SASS_PT) >> (guard & SASS_PT) & 1) != (guard >= SASS_NOT);
}

static void check_loads(const struct flow_rooms *rooms, const struct lane *lane)
{
    const struct flow_room *room = flow_room_at(rooms, lane->offset);

    for (uint32_t i = 0; i < SASS_NO_SCOREBOARD; i++) {
        EACH_REGISTER(number, &lane->loading[i])
        {
            counts.load_missed +=
                sass_set_has(&room->idle, number) ||
                !(flow_wait_for(rooms, lane->offset, number).scoreboards >> i & 1);
        }
    }
}

static void check_reads(const struct flow_rooms *rooms, const struct lane *lane,
                        const struct sass_instruction *instruction)
{
    counts.spare_but_read += registers_meet(&lane->spoilt, &instruction->reads);
    if (instruction->reads_late || instruction->conditional)
        return;
    EACH_REGISTER(number, &instruction->reads)
    {
        struct flow_wait wait = flow_wait_for(rooms, lane->offset, number);

        counts.reads++;
        counts.reads_too_soon +=
            wait.never || wait.scoreboards & ~sass_get(instruction->bits, SASS_WAIT_MASK);
    }
}

static void execute(struct lane *lane, const struct sass_instruction *instruction, bool runs)
{
    uint32_t written = registers_predicates(&instruction->writes);
    /* A wait that counts is not followed, so it is taken to end everything. */
    uint32_t waits = strcmp(instruction->mnemonic, "DEPBAR") == 0
                         ? SASS_ALL_SCOREBOARDS
                         : sass_get(instruction->bits, SASS_WAIT_MASK);

    for (uint32_t i = 0; i < SASS_NO_SCOREBOARD; i++) {
        if (waits >> i & 1)
            lane->loading[i] = (struct sass_set){0};
        registers_remove(&lane->loading[i], &instruction->reads);
        registers_remove(&lane->loading[i], &instruction->writes);
    }
    if (!runs)
        return;
    registers_add(&lane->loading[sass_get(instruction->bits, SASS_WRITE_SCOREBOARD)],
                  &instruction->writes);
    registers_remove(&lane->spoilt, &instruction->writes);
    lane->predicates ^= any_number() & written;
}

/* False if the lane ends, or leaves the section. */
static bool pass_site(const struct flow_program *program, struct lane *lane,
                      const struct flow_site *site)
{
    if (site->site_class == SITE_RETURN && lane->depth) {
        site = lane->calls[--lane->depth];
        lane->function = site->function;
        lane->offset = site->offset + SASS_INSN_BYTES;
        return true;
    }
    if (site->site_class == SITE_RETURN || !site->targets.count)
        return false;

    uint32_t target = site->targets.items[any_number() % site->targets.count];

    if (!flow_is_call(site)) {
        lane->offset = target;
        return true;
    }
    if (lane->depth == MOST_CALLS ||
        program->functions[target].unit != program->functions[lane->function].unit)
        return false;
    lane->calls[lane->depth++] = site;
    lane->function = target;
    lane->offset = program->functions[target].start;
    return true;
}

static bool move_on(const struct flow_program *program, struct lane *lane, struct sass_insn insn,
                    bool runs)
{
    sass_set(&insn, SASS_CONDITION, SASS_PT);

    struct sass_transfer transfer = sass_transfer_decode(program->arch, insn, lane->offset);

    if (transfer.flow == SASS_FLOW_NEXT || !runs || (transfer.conditional && any_number() & 1)) {
        lane->offset += SASS_INSN_BYTES;
        return true;
    }

    const struct flow_site *site = flow_site_of(
        program, &program->blocks[flow_block_at(program, lane->function, lane->offset)]);

    if (site)
        return pass_site(program, lane, site);
    lane->offset = (uint32_t)transfer.base;
    return transfer.flow == SASS_FLOW_JUMP || transfer.flow == SASS_FLOW_CALL;
}

static bool walk(const struct flow_program *program, struct flow_rooms *rooms, uint32_t index,
                 struct error *error)
{
    const struct flow_function *function = &program->functions[index];
    const struct flow_unit *unit = &program->units[function->unit];
    const struct lane first = {.function = index, .offset = function->start};
    struct lane lane = first;

    for (uint32_t left = (function->end - function->start) / SASS_INSN_BYTES * STEPS_PER_INSN;
         left > 0; left--, counts.steps++) {
        struct sass_insn insn = flow_copied_insn(program, unit, lane.offset);
        struct sass_instruction instruction;

        if (!flow_rooms_enter(rooms, lane.function, error))
            return false;
        if (!sass_decode(program->arch, insn, lane.offset, &instruction))
            break;

        bool runs = holds(&lane, &instruction);

        registers_add(&lane.spoilt, &flow_room_at(rooms, lane.offset)->spare);
        check_loads(rooms, &lane);
        if (runs)
            check_reads(rooms, &lane, &instruction);
        else if (!instruction.uniform_condition)
            counts.spare_but_read +=
                sass_set_has(&lane.spoilt, SASS_P0 + (sass_get(insn, SASS_CONDITION) & SASS_PT));
        execute(&lane, &instruction, runs);
        if (!move_on(program, &lane, insn, runs) ||
            lane.offset >= program->functions[lane.function].end)
            lane = first;
    }
    return true;
}

static void print_set(const char *name, const struct sass_set *set)
{
    const char *separator = "";

    printf("\"%s\": [", name);
    EACH_REGISTER(number, set)
    {
        printf("%s%u", separator, number);
        separator = ", ";
    }
    printf("], ");
}

static void print_facts(const struct flow_rooms *rooms, uint32_t offset)
{
    const struct flow_room *room = flow_room_at(rooms, offset);

    printf("{");
    print_set("spare", &room->spare);
    print_set("idle", &room->idle);
    print_set("unsettled", &room->unsettled);
    print_set("unsettled_after_load", &room->unsettled_after_load);
    printf("\"limit\": %u, \"has_stack\": %d, \"waits\": [", room->register_limit, room->has_stack);
    for (uint32_t reg = 0; reg < SASS_LEAST_REGISTER_LIMIT; reg++) {
        struct flow_wait wait = flow_wait_for(rooms, offset, reg);

        printf("%s[%u, %u, %d]", reg ? ", " : "", wait.scoreboards, wait.cycles, wait.never);
    }
    printf("]}\n");
}

static bool check_program(struct flow_program *program, bool walks, struct error *error)
{
    struct flow_rooms *rooms = flow_rooms_new(program, error);
    bool checked = rooms != NULL;

    for (uint32_t i = 0; checked && program->block_count && i < program->function_count; i++) {
        const struct flow_function *function = &program->functions[i];

        if (program->units[function->unit].opaque)
            continue;
        checked = walks ? walk(program, rooms, i, error) : flow_rooms_enter(rooms, i, error);
        for (uint32_t at = function->start; checked && !walks && at < function->end;
             at += SASS_INSN_BYTES)
            print_facts(rooms, at);
    }
    flow_rooms_free(rooms);
    return checked;
}

static bool check_file(const char *path, bool walks, struct error *error)
{
    struct buffer cubin = {0};
    struct flow_program program;
    bool checked = file_read(path, FLOW_MAX_CODE_BYTES, &cubin, error) &&
                   flow_open_whole(buffer_bytes(&cubin), PROFILE_FULL, NULL, &program, error);

    if (checked) {
        checked = check_program(&program, walks, error);
        flow_close(&program);
    }
    buffer_free(&cubin);
    return checked;
}

int main(int count, char **arguments)
{
    struct error error = {.message = "usage: check_room facts|walk CUBIN..."};
    bool checked = count > 2;
    bool walks = checked && strcmp(arguments[1], "walk") == 0;

    for (int i = 2; checked && i < count; i++)
        checked = check_file(arguments[i], walks, &error);
    if (!checked)
        fprintf(stderr, "%s\n", error.message);
    else if (walks)
        printf("{\"steps\": %lu, \"spare_but_read\": %lu, \"load_missed\": %lu, \"reads\": %lu, "
               "\"reads_too_soon\": %lu}\n",
               counts.steps, counts.spare_but_read, counts.load_missed, counts.reads,
               counts.reads_too_soon);
    return !checked;
}
