/* Textures and surfaces. Their operands are packed into vectors, whose lengths the modes decide. */
#include "sass/table/patterns.h"

enum {
    BINDLESS = BIT(59), /* up to sm_90: the handle is among the operands */
    SPLIT_EVENLY = BIT(60),
    ARRAY = BIT(63),
    COMPONENTS = BITS(72, 4),
    HALVES = BITS(79, 2),
};

/* clang-format off */
/* 1D, 2D, 3D and cube, and then arrays of them. */
WIDTH(coordinates, BITS(61, 3), 1, 2, 3, 3, 2, 3, BAD, 4)
WIDTH(gradients, BITS(61, 2), 2, 4)
WIDTH(gather_offsets, BITS(76, 2), 0, 1, 2)
WIDTH(if_level, BITS(87, 3), 0, 0, 1, 1) /* none, .LZ, .LB, .LL */
WIDTH(if_new_level, BITS(87, 3), 0, 1)   /* from sm_100; bit 59 tells .LB from .LL */
/* 1D, a buffer, an array of 1D, 2D, an array of 2D, 3D. */
WIDTH(surface_coordinates, BITS(61, 3), 1, 1, 2, 2, 3, 3)
WIDTH(reduced_words, BITS(73, 3), 1, 1, 2, 1, 1, 2, 1, 2)
WIDTH(formatted_words, COMPONENTS, BAD, 1, BAD, 2, BAD, BAD, BAD, BAD, BAD, BAD, BAD, BAD, BAD, BAD, BAD, 4)
/* clang-format on */

/* A vector with nothing in it must be RZ. */
static uint32_t vector(struct sass_insn insn, unsigned field, uint32_t words)
{
    return words > 4 || (words == 0 && sass_get(insn, field) != SASS_RZ) ? BAD : words;
}

static uint32_t results(struct sass_insn insn)
{
    uint32_t count = (uint32_t)__builtin_popcount(sass_get(insn, COMPONENTS));

    return count == 0 ? BAD : count;
}

static uint32_t first_results(struct sass_insn insn)
{
    uint32_t count = results(insn);

    return count == BAD ? BAD : count < 2 || sass_get(insn, HALVES) ? 1 : 2;
}

static uint32_t last_results(struct sass_insn insn)
{
    uint32_t count = results(insn) > 2 ? results(insn) - 2 : 0;

    return vector(insn, SASS_SRC_C, sass_get(insn, HALVES) ? (count + 1) / 2 : count);
}

/* The coordinates go in A and the other operands in B, unless all are split evenly. */
static uint32_t in_a(struct sass_insn insn, uint32_t others)
{
    uint32_t all = coordinates(insn) + others;

    if (!sass_get(insn, SPLIT_EVENLY))
        return coordinates(insn);
    return all <= 4 ? (all + 1) / 2 : BAD;
}

static uint32_t in_b(struct sass_insn insn, uint32_t others)
{
    return vector(insn, SASS_SRC_B,
                  sass_get(insn, SPLIT_EVENLY) ? (coordinates(insn) + others) / 2 : others);
}

/* Defines name_a and name_b from how many operands there are beside the coordinates. */
#define VECTORS(name, others)                                                                      \
    static uint32_t name##_a(struct sass_insn insn)                                                \
    {                                                                                              \
        return in_a(insn, others);                                                                 \
    }                                                                                              \
    static uint32_t name##_b(struct sass_insn insn)                                                \
    {                                                                                              \
        return in_b(insn, others);                                                                 \
    }
#define ONE_IF(bit) sass_get(insn, BIT(bit))

/* clang-format off */
/* A handle, a level, offsets, and a depth to compare with or a sample's number. */
VECTORS(fetch, ONE_IF(59) + if_level(insn) + ONE_IF(76) + ONE_IF(78))
VECTORS(gather, ONE_IF(59) + gather_offsets(insn) + ONE_IF(78))
VECTORS(new_sample, if_new_level(insn) + ONE_IF(56) + ONE_IF(78))
VECTORS(new_fetch, if_new_level(insn) + ONE_IF(56) + ONE_IF(77))
/* clang-format on */

/* Offsets share a word with the layer, if there is one. */
static uint32_t with_offsets(struct sass_insn insn, uint32_t offsets)
{
    return vector(insn, SASS_SRC_A,
                  coordinates(insn) + sass_get(insn, BINDLESS) +
                      (offsets && !sass_get(insn, ARRAY)));
}

static uint32_t derived_a(struct sass_insn insn)
{
    return ONE_IF(77) || ONE_IF(87) ? BAD : with_offsets(insn, ONE_IF(76));
}

static uint32_t new_derived_a(struct sass_insn insn)
{
    return sass_get(insn, BITS(87, 2)) ? BAD : with_offsets(insn, ONE_IF(56));
}

static uint32_t queried_a(struct sass_insn insn)
{
    return sass_get(insn, BINDLESS) && sass_get(insn, BITS(62, 2)) != 1 ? 2 : 1; /* and a level */
}

/* clang-format off */
static const struct sass_address
    loaded = {.space = SASS_SPACE_OTHER, .loads = true},
    stored = {.space = SASS_SPACE_OTHER, .stores = true},
    updated = {.space = SASS_SPACE_OTHER, .loads = true, .stores = true};

/* The handle is in a bank, in a general register or in uniform ones, which have a row each. */
#define IN_BANK NUMBER(40, 19)
#define IN_UNIFORMS(count) UREAD(40, N(count))
#define RESULTS WRITE(64, BY(last_results)), D_OF(BY(first_results))
#define SAMPLE(a, b) P_OUT, RESULTS, AT(loaded, N(0)), A_OF(BY(a)), READ(32, BY(b))
#define OLD_TEXTURE(name, operation, ...)                                                          \
    {FORM(name, operation, S(5), UP_TO(90), QUEUED), {__VA_ARGS__, IN_BANK}, WHEN(CLEAR(59))},     \
    {FORM(name, operation, U(7), UP_TO(90), QUEUED), {__VA_ARGS__, IN_UNIFORMS(2)}, WHEN(CLEAR(59))}, \
    {FORM(name, operation + 1, S(1), UP_TO(90), QUEUED), {__VA_ARGS__}, WHEN(SET(59))}
/* Forms with further operands in uniform registers, or split evenly, have not been seen. */
#define NEW_TEXTURE(name, operation, modes, ...)                                                   \
    {FORM(name, operation, U(7), FROM(100) & ~SM(107), QUEUED), {__VA_ARGS__, IN_UNIFORMS(2), UREAD(48, BY(if_unused))}, WHEN(AMONG(57, 4, modes))}
#define SURFACE(name, operation, in_bank, in_register, ...)                                        \
    {FORM(name, operation, S(in_bank), UP_TO(90), QUEUED), {__VA_ARGS__, IN_BANK}},                \
    {FORM(name, operation, U(7), UP_TO(90), QUEUED), {__VA_ARGS__, IN_UNIFORMS(1)}},               \
    {FORM(name, operation, U(7), FROM(100) & ~SM(107), QUEUED), {__VA_ARGS__, IN_UNIFORMS(1), UREAD(48, BY(if_unused))}, WHEN(CLEAR(58))}, \
    {FORM(name, operation + 1, S(in_register), UP_TO(90), QUEUED), {__VA_ARGS__, READ(64, N(1))}}
#define PLACE(access) AT(access, N(0)), A_OF(BY(surface_coordinates))
#define PLAIN 0x01
#define PLAIN_OR_59 0x11

static uint32_t if_unused(struct sass_insn insn)
{
    return vector(insn, BITS(48, 8), 0);
}

const struct sass_form sass_texture_forms[] = {
    OLD_TEXTURE("TEX",  0x160, SAMPLE(fetch_a, fetch_b)),
    OLD_TEXTURE("TLD4", 0x163, SAMPLE(gather_a, gather_b)),
    OLD_TEXTURE("TLD",  0x166, SAMPLE(fetch_a, fetch_b)),
    OLD_TEXTURE("TXD",  0x16c, SAMPLE(derived_a, gradients)),
    OLD_TEXTURE("TXQ",  0x16f, RESULTS, A_OF(BY(queried_a))),
    NEW_TEXTURE("TEX",  0x160, PLAIN_OR_59, SAMPLE(new_sample_a, new_sample_b)),
    NEW_TEXTURE("TLD4", 0x163, PLAIN, SAMPLE(gather_a, gather_b)),
    NEW_TEXTURE("TLD",  0x166, PLAIN, SAMPLE(new_fetch_a, new_fetch_b)),
    NEW_TEXTURE("TXD",  0x16c, PLAIN, SAMPLE(new_derived_a, gradients)),
    {FORM("TXQ", 0x16f, U(7), FROM(100) & ~SM(107), QUEUED), {RESULTS, A, IN_UNIFORMS(2)}, WHEN(CLEAR(59))},

    SURFACE("SULD.D", 0x199, 5, 4, P_OUT, D_OF(BY(data_words)), PLACE(loaded)),
    SURFACE("SUST.P", 0x19b, 5, 4, PLACE(stored), READ(32, BY(formatted_words))),
    SURFACE("SUST.D", 0x19d, 5, 4, PLACE(stored), READ(32, BY(data_words))),
    SURFACE("SURED",  0x19f, 2, 1, PLACE(updated), READ(32, BY(reduced_words))),
    LAST_ROW,
};
/* clang-format on */
