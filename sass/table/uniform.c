/* Instructions that compute once for a whole warp, and those that give them their values. */
#include "sass/table/patterns.h"

/* clang-format off */
WIDTH(clock_words, BIT(80), 1, 2)
WIDTH(if_gathers, BIT(84), 0, 1)

/* R2UR says whether lanes differed. With .OR it adds that to what the predicate held. */
#define GATHERED {.kind = PATTERN_PREDICATE, .field = SASS_PREDICATE_DST, BY(if_gathers)}
#define UB (U(1) | U(4))
#define UBC (UB | U(2))

const struct sass_form sass_uniform_forms[] = {
    /* From the lanes, and from special registers */
    {FORM("R2UR",    0x1c2, S(1), UP_TO(89), QUEUED), {P_OUT, UD, A, GATHERED}, .rule = RULE_MOVE},
    {FORM("R2UR",    0x0ca, S(1), FROM(90), CROSSING), {P_OUT, UD, A, GATHERED}, .rule = RULE_MOVE},
    {FORM("REDUX",   0x1c4, S(1), FROM(80), QUEUED), {UD, A}},
    {FORM("CREDUX",  0x0cc, S(1), BETWEEN(100, 107), CROSSING), {UD, A}},
    {FORM("VOTEU",   0x086, S(4), ALL, CROSSING), {UD, {.kind = PATTERN_UNIFORM_PREDICATE, .written = true, .field = BITS(81, 3), N(1)}, P_IN}},
    {FORM("ELECT",   0x02f, S(4), FROM(90), CROSSING), {P_OUT, UD, P_IN}},
    {FORM("ELECT",   0x02f, U(4), FROM(90), CROSSING), {P_OUT, UD, UREAD(24, N(1))}},
    {UFORM("S2UR",   0x1c3, S(4), ALL, QUEUED), {D, NUMBER(72, 8)}, .rule = RULE_SPECIAL},
    {UFORM("CS2UR",  0x0cb, S(4), WIDE_INTEGERS, CROSSING), {D_OF(BY(clock_words)), NUMBER(72, 8)}, .rule = RULE_SPECIAL},

    /* Moves */
    {UFORM("UMOV",    0x082, S(4), ALL, UNIFORM), {D, B}, .rule = RULE_MOVE},
    {UFORM("UMOV",    0x082, U(6), UP_TO(110), UNIFORM), {D, B}, .rule = RULE_MOVE},
    {UFORM("UMOV",    0x082, U(6), SM(120), UNIFORM), {D_OF(BY(moved)), B_OF(BY(moved))}, .rule = RULE_MOVE},
    {UFORM("UMOV.64", 0x082, U(2), SM(120), UNIFORM), {D2, NUMBER(24, 64)}, .rule = RULE_MOVE},
    {UFORM("USEL",    0x087, UB, ALL, UNIFORM), {D, A, B, P_IN}, .rule = RULE_SELECT},
    {UFORM("USEL.64", 0x087, U(2), SM(120), UNIFORM), {D2, A2, NUMBER(32, 33), P_IN}, .rule = RULE_SELECT},
    {UFORM("USEL.64", 0x087, U(6), SM(120), UNIFORM), {D2, A2, B2, P_IN}, .rule = RULE_SELECT},
    {UFORM("UFSEL",   0x051, UB, SM(120), UNIFORM), {D, A, B, P_IN}, .rule = RULE_FLOAT_SELECT},
    {UFORM("UP2UR",   0x083, U(4) | U(6), ALL, UNIFORM), {D, MASK_READ, A, B}},
    {UFORM("UR2UP",   0x084, U(4) | U(6), ALL, UNIFORM), {MASK_WRITTEN, A, B}},

    /* Integers */
    {UFORM("UIADD3",     0x090, UB, ALL, UNIFORM), {D, P_OUTS, A, B, C, CARRIES_IN}, .rule = RULE_ADD},
    {UFORM("UIADD3.64",  0x097, UB, ALL, UNIFORM), {D2, P_OUTS, A2, B2, C2, CARRIES_IN}, .rule = RULE_ADD},
    {UFORM("UVIADD.32",  0x049, UB, SM(120), UNIFORM), {D, A, B}, WHEN(IS(73, 3, 0), CLEAR(80)), .rule = RULE_ADD},
    {UFORM("UVIADD",     0x049, UB, SM(120), UNIFORM), {D, A, B}},
    {UFORM("ULEA",       0x091, UB, ALL, UNIFORM), SHIFTED_SUM(BY(if_pair_shifted)), .rule = RULE_SHIFT_ADD},
    {UFORM("ULEA.HI",    0x091, U(2), ALL, UNIFORM), SHIFTED_SUM(N(1)), WHEN(SET(80)), .rule = RULE_SHIFT_ADD},
    {UFORM("UCLEA",      0x0bc, U(4) | U(6), ALL, UNIFORM), {D2, P_OUT, A2, B}},
    {UFORM("UIMAD",      0x0a4, UBC, ALL, UNIFORM), {D, A, B, C, CARRY_IN}, .rule = RULE_MULTIPLY_ADD},
    {UFORM("UIMAD.WIDE", 0x0a5, UB, ALL, UNIFORM), {D2, P_OUT, A, B, C2, CARRY_IN}, .rule = RULE_MULTIPLY_ADD},
    {UFORM("UIMAD.HI",   0x0a6, UB, SM(120), UNIFORM), {D, P_OUT, A, B, C2, CARRY_IN}, .rule = RULE_MULTIPLY_HIGH},
    {UFORM("UIABS",      0x04d, UB, SM(120), UNIFORM), {D, B}},
    {UFORM("UIMNMX",     0x085, UB, SM(120), UNIFORM), {P_OUTS, D_OF(BY(ordered)), A_OF(BY(ordered)), B_OF(BY(ordered)), P_IN, TEST(77, N(1))}},
    {UFORM("UVIMNMX",    0x04a, UB, SM(120), UNIFORM), {D, A, B, P_IN}},
    {UFORM("UISETP",     0x08c, UB, UP_TO(110), UNIFORM), {P_OUTS, A, B, P_IN, TEST(68, BY(if_chained))}},
    {UFORM("UISETP",     0x08c, UB, SM(120), UNIFORM), {P_OUTS, A_OF(BY(compared)), B_OF(BY(compared)), P_IN, TEST(68, BY(if_chained))}},

    /* Bits and predicates */
    {UFORM("ULOP3",  0x092, UB, ALL, UNIFORM), {P_OUT, D, A, B, C, NUMBER(72, 8), P_IN}, .rule = RULE_LOGIC},
    {UFORM("UPRMT",  0x096, UB, ALL, UNIFORM), {D, A, B, C}, .rule = RULE_PERMUTE},
    {UFORM("USHF",   0x099, UBC, ALL, UNIFORM), {D, A, B, C}, .rule = RULE_SHIFT},
    {UFORM("USGXT",  0x09a, UB, ALL, UNIFORM), {D, A, B}},
    {UFORM("UBMSK",  0x09b, UB, ALL, UNIFORM), {D, A, B}},
    {UFORM("UFLO",   0x0bd, UB, ALL, UNIFORM), {D, P_OUT, B}},
    {UFORM("UBREV",  0x0be, UB, ALL, UNIFORM), {D, B}},
    {UFORM("UPOPC",  0x0bf, UB, ALL, UNIFORM), {D, B}},
    {UFORM("UPLOP3", 0x09c, S(4), ALL, UNIFORM), {P_OUTS, P_IN, TEST(77, N(1)), TEST(68, N(1))}},
    {UFORM("UPLOP3", 0x09d, U(1), ALL, UNIFORM), {P_OUTS, P_IN, B, TEST(68, N(1))}},
    {UFORM("UPLOP3", 0x09e, U(1), ALL, UNIFORM), {P_OUTS, P_IN, B, C}},
    {UFORM("UPLOP3", 0x09f, U(1), ALL, UNIFORM), {P_OUTS, A, B, C}},

    /* Floating point and conversions */
    {UFORM("UFHADD", 0x054, U(1), SM(120), UNIFORM), {D, A, C}, WHEN(SET(81))},
    {UFORM("UFHFMA", 0x055, U(1), SM(120), UNIFORM), {D, A, B, C}, WHEN(SET(81))},
    {UFORM("UFADD",  0x054, U(1) | U(2), SM(120), UNIFORM), {D, A, C}},
    {UFORM("UFMUL",  0x056, UB, SM(120), UNIFORM), {D, A, B}},
    {UFORM("UFFMA",  0x055, UBC, SM(120), UNIFORM), {D, A, B, C}},
    {UFORM("UFMNMX", 0x050, UB, SM(120), UNIFORM), {D, A, B, P_IN}, WHEN(CLEAR(65))},
    {UFORM("UFSET",  0x052, UB, SM(120), UNIFORM), {D, A, B, P_IN}},
    {UFORM("UFSETP", 0x053, UB, SM(120), UNIFORM), {P_OUTS, A, B, P_IN}},
    {UFORM("UI2I",   0x04e, UB, SM(120), UNIFORM), {D, B}},
    {UFORM("UI2IP",  0x04f, UB, SM(120), UNIFORM), {D, A, B, C}},
    {UFORM("UF2IP",  0x059, UBC, SM(120), UNIFORM), {D, A, B, C}},
    {UFORM("UI2F",   0x05a, UB, SM(120), UNIFORM), {D, B}},
    {UFORM("UF2F",   0x05b, UB, SM(120), UNIFORM), {D, B}},
    {UFORM("UF2I",   0x05c, UB, SM(120), UNIFORM), {D, B}},
    {UFORM("UFRND",  0x05d, UB, SM(120), UNIFORM), {D, B}},
    {UFORM("UI2FP",  0x05e, UB, SM(120), UNIFORM), {D, B}},
    {UFORM("UF2FP",  0x0ba, UB, BETWEEN(86, 110), UNIFORM), {D, A, B}, WHEN(CLEAR(78))},
    {UFORM("UF2FP",  0x0ba, UB, SM(120), UNIFORM), PACKING},
    LAST_ROW,
};
/* clang-format on */
