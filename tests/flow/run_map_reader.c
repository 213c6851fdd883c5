/*
 * Usage: run_map_reader tile|tensor MODE RANK NUMBER...
 *
 * Runs the ops that read a tensor map, for one lane. The numbers are the map's first sixteen words
 * and then the coordinates. It prints the judge's address, size and kind, and the object's pair.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi/bounds.h"
#include "abi/judge.h"
#include "flow/map_reader.h"

enum {
    MAP_WORDS = 16,
    FIRST_NUMBER = 4,
    FRAME = BOUNDS_DEPTH_OBJECT,
    TILE = 1024,
};

struct machine {
    uint32_t registers[SASS_RZ + 1];
    bool predicates[SASS_PT + 1];
    uint32_t map[MAP_WORDS];
    uint32_t stack[FRAME / 4];
};

static bool holds(const struct machine *machine, uint32_t predicate)
{
    return machine->predicates[predicate & SASS_PT] != (predicate >= SASS_NOT);
}

static bool compare(const struct machine *machine, const struct sass_op *op, uint32_t a, uint32_t b)
{
    bool result = op->comparison & (a < b    ? COMPARE_LESS
                                    : a == b ? COMPARE_EQUAL
                                             : COMPARE_GREATER);
    bool other = holds(machine, op->predicate_src);

    return op->combination == COMBINE_OR ? result || other : result && other;
}

static uint64_t calculate(const struct machine *machine, const struct sass_op *op, uint64_t a,
                          uint64_t b)
{
    uint64_t c = machine->registers[op->c];

    switch (op->kind) {
    case OP_MOVE:
    case OP_MOVE_IMMEDIATE:
        return b;
    case OP_ADD:
    case OP_ADD_LOW:
        return a + b;
    case OP_ADD_HIGH:
        return a + b + holds(machine, op->predicate_src);
    case OP_SUBTRACT:
        return b - a;
    case OP_OR:
        return a | b;
    case OP_AND_IMMEDIATE:
        return a & b;
    case OP_MULTIPLY_ADD:
        return a * b + c;
    case OP_MULTIPLY_HIGH:
        return a * b >> 32;
    case OP_APPEND_IMMEDIATE:
        return (a << op->shift) + b;
    case OP_SHIFT_RIGHT:
        return c >> b;
    case OP_FUNNEL_LEFT:
        return (c << 32 | a) << b >> 32;
    case OP_SELECT_IMMEDIATE:
        return holds(machine, op->predicate_src) ? a : b;
    case OP_LOAD_SYSTEM:
        return machine->map[(a + b) / 4];
    case OP_LOAD_LOCAL:
        return machine->stack[(uint32_t)(a + b) / 4];
    default:
        abort();
    }
}

static void execute(struct machine *machine, const struct sass_op *op)
{
    uint32_t *registers = machine->registers;
    uint32_t a = registers[op->a];
    uint32_t b = sass_op_has(op, ROLE_B) ? registers[op->b] : op->value;

    if (op->kind == OP_STORE_LOCAL_PAIR) {
        memcpy(&machine->stack[(a + op->value) / 4], &registers[op->b], sizeof(uint64_t));
    } else if (op->kind == OP_LOAD_LOCAL_PAIR) {
        memcpy(&registers[op->dst], &machine->stack[(a + op->value) / 4], sizeof(uint64_t));
    } else if (op->kind == OP_COMPARE || op->kind == OP_COMPARE_IMMEDIATE) {
        machine->predicates[op->predicate_dst] = compare(machine, op, a, b);
    } else {
        uint64_t result = calculate(machine, op, a, b);

        registers[op->dst] = (uint32_t)result;
        if (op->kind == OP_ADD_LOW)
            machine->predicates[op->predicate_dst] = result >> 32;
    }
}

static uint32_t number(const char *text)
{
    return (uint32_t)strtoll(text, NULL, 0);
}

int main(int count, char **arguments)
{
    static struct map_listing listing;
    struct machine machine = {
        .registers = {0, 0, 2, FRAME, 1, TILE, 6, 7, 8, 9, 10, 11},
        .predicates = {[SASS_PT] = true},
    };
    const struct machine before = machine;
    const uint32_t *registers = machine.registers;

    if (count < FIRST_NUMBER + MAP_WORDS)
        return 2;
    for (int i = 0; FIRST_NUMBER + i < count; i++)
        *(i < MAP_WORDS ? &machine.map[i] : &machine.stack[i - MAP_WORDS]) =
            number(arguments[FIRST_NUMBER + i]);
    flow_list_map_reader((struct sass_tile){number(arguments[2]), number(arguments[3]), 0},
                         strcmp(arguments[1], "tensor") == 0, 0, &listing);
    for (size_t i = 0; i < listing.count; i++) {
        if (holds(&machine, listing.ops[i].condition))
            execute(&machine, &listing.ops[i]);
    }
    for (uint32_t i = JUDGE_RETURN; i <= SASS_RZ; i++) {
        if (i != JUDGE_KIND && i != JUDGE_SIZE && registers[i] != before.registers[i])
            return 1;
    }
    printf("%u %u %u %u %u %u %u %u\n", registers[JUDGE_ADDRESS], registers[JUDGE_ADDRESS + 1],
           registers[JUDGE_SIZE], registers[JUDGE_KIND], machine.stack[0], machine.stack[1],
           machine.stack[2], machine.stack[3]);
    return 0;
}
