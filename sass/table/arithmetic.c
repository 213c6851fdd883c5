/* Instructions that compute in each lane. */
#include "sass/table/patterns.h"

/* clang-format off */
WIDTH(added, BIT(73), 1, 2)                /* IADD.64 */
WIDTH(clock_words, BIT(80), 1, 2)          /* CS2R.32 */
WIDTH(converted_to, BITS(75, 2), 1, 1, 1, 2)
WIDTH(converted_from, BITS(84, 2), 1, 1, 1, 2)
WIDTH(packed_a, BIT(82), 2, 1)             /* .F32 is one value for both halves */
WIDTH(packed_b, BIT(88), 2, 1)
WIDTH(packed_c, BIT(85), 2, 1)
WIDTH(if_rectified, BIT(79), 0, 1)         /* .RELU */
WIDTH(matched, BIT(73), 1, 2)
WIDTH(if_all_match, BIT(79), 1, 0)

#define ALL_LANES IS(72, 4, 0xf)
#define SCALES WHEN(IS(89, 2, 1), CLEAR(78)) /* it unpacks one operand, and scales by the other */
#define LOOKUP NUMBER(72, 8)
#define CONVERSION {D_OF(BY(converted_to)), SLOT_OF(BY(converted_from))}

const struct sass_form sass_arithmetic_forms[] = {
    /* Moves */
    {FORM("MOV",       0x002, B_ANY, ALL & ~WIDE_INTEGERS, INTEGER), {D, B}, WHEN(ALL_LANES), .rule = RULE_MOVE},
    {FORM("MOV",       0x002, S(1) | U(6), WIDE_INTEGERS, INTEGER), {D_OF(BY(moved)), B_OF(BY(moved))}, WHEN(ALL_LANES), .rule = RULE_MOVE},
    {FORM("MOV",       0x002, S(4), WIDE_INTEGERS, INTEGER), {D, B}, WHEN(ALL_LANES), .rule = RULE_MOVE},
    {FORM("MOV",       0x002, B_ANY, UP_TO(90), INTEGER), {D, READ(16, N(1)), B, NUMBER(72, 4)}}, /* to some lanes of each four */
    {FORM("MOV.64",    0x002, S(2), WIDE_INTEGERS, INTEGER), {D2, NUMBER(24, 64)}, .rule = RULE_MOVE},
    {FORM("MOV64IUR",  0x154, S(2), WIDE_INTEGERS, CROSSING), {D2, NUMBER(24, 64)}, .rule = RULE_MOVE},
    {FORM("MOV64IUR",  0x154, U(7), WIDE_INTEGERS, CROSSING), {D2, SLOT2}, .rule = RULE_MOVE},
    {FORM("SEL",       0x007, B_ANY, ALL & ~WIDE_INTEGERS, INTEGER), {D, A, B, P_IN}, .rule = RULE_SELECT},
    {FORM("SEL",       0x007, S(1) | S(4) | U(6), WIDE_INTEGERS, INTEGER), {D, A, B, P_IN}, .rule = RULE_SELECT},
    {FORM("SEL.64",    0x007, S(2), WIDE_INTEGERS, INTEGER), {D2, A2, NUMBER(32, 33), P_IN}, .rule = RULE_SELECT},
    {FORM("SEL.64",    0x007, S(3), WIDE_INTEGERS, INTEGER), {D2, A2, READ(32, N(2)), P_IN}, .rule = RULE_SELECT},
    {FORM("SEL.64",    0x007, U(7), WIDE_INTEGERS, INTEGER), {D2, A2, SLOT2, P_IN}, .rule = RULE_SELECT},
    {FORM("FSEL",      0x008, B_ANY, ALL, INTEGER), {D, A, B, P_IN}, .rule = RULE_FLOAT_SELECT},
    {FORM("P2R",       0x003, B_ANY, ALL, INTEGER), {D, MASK_READ, A, B}},
    {FORM("R2P",       0x004, B_ANY, ALL, INTEGER), {MASK_WRITTEN, A, B}},
    {FORM("CS2R",      0x005, S(4), ALL, CROSSING), {D_OF(BY(clock_words)), NUMBER(72, 8)}, .rule = RULE_SPECIAL},
    {FORM("S2R",       0x119, S(4), ALL, QUEUED), {D, NUMBER(72, 8)}, .rule = RULE_SPECIAL},

    /* Integers */
    {FORM("IADD.XOR",  0x010, B_ANY, BETWEEN(100, 107), INTEGER), {D, P_OUT, A, B, C, CARRY_IN}, WHEN(SET(76))},
    {FORM("IADD3",     0x010, B_ANY, ALL, INTEGER), {D, P_OUTS, A, B, C, CARRIES_IN}, .rule = RULE_ADD},
    {FORM("IADD",      0x035, B_ANY, WIDE_INTEGERS, INTEGER), {D_OF(BY(added)), P_OUT, A_OF(BY(added)), B_OF(BY(added)), CARRY_IN}, .rule = RULE_ADD},
    {FORM("VIADD",     0x036, B_ANY, BETWEEN(90, 100), MULTIPLIER), {D, A, B}, WHEN(IS(72, 4, 0)), .rule = RULE_ADD},
    {FORM("VIADD.16x2", 0x036, B_ANY, BETWEEN(90, 100), MULTIPLIER), {D, A, B}, WHEN(IS(72, 4, 2))},
    {FORM("VIADD.32",  0x036, B_ANY, WIDE_INTEGERS, MULTIPLIER), {D, A, B}, WHEN(IS(73, 3, 0), CLEAR(80)), .rule = RULE_ADD},
    {FORM("VIADD",     0x036, B_ANY, WIDE_INTEGERS, MULTIPLIER), {D, A, B}},
    {FORM("LEA",       0x011, B_ANY, ALL, INTEGER), SHIFTED_SUM(BY(if_pair_shifted)), .rule = RULE_SHIFT_ADD},
    {FORM("LEA.HI",    0x011, S(2), ALL, INTEGER), SHIFTED_SUM(N(1)), WHEN(SET(80)), .rule = RULE_SHIFT_ADD},
    {FORM("IMUL.XOR",  0x024, BC_ANY, BETWEEN(100, 107), MULTIPLIER), {D, A, B, C}, WHEN(SET(76))},
    {FORM("IMUL.WIDE.XOR", 0x025, BC_ANY & ~S(2), BETWEEN(100, 107), MULTIPLIER), {D2, A, B, C2}, WHEN(SET(76))},
    {FORM("IMAD",      0x024, BC_ANY, ALL, MULTIPLIER), {D, A, B, C, CARRY_IN}, WHEN(CLEAR(76)), .rule = RULE_MULTIPLY_ADD},
    {FORM("IMAD.WIDE", 0x025, BC_ANY & ~S(2), ALL, MULTIPLIER), {D2, P_OUT, A, B, C2, CARRY_IN}, WHEN(CLEAR(76)), .rule = RULE_MULTIPLY_ADD},
    {FORM("IMAD.HI",   0x027, BC_ANY & ~S(2), ALL, MULTIPLIER), {D, P_OUT, A, B, C2, CARRY_IN}, WHEN(CLEAR(76)), .rule = RULE_MULTIPLY_HIGH},
    {FORM("IDP",       0x026, B_ANY & ~S(4), ALL, MULTIPLIER), {D, A, B, C}},
    {FORM("CLMAD",     0x02c, BC_ANY & ~(S(2) | S(4)), FROM(80), DOUBLE), {D2, A2, B2, C2}},
    {FORM("IABS",      0x013, B_ANY, ALL, INTEGER), {D, B}},
    {FORM("VABSDIFF",  0x014, BC_ANY, ALL & ~WIDE_INTEGERS, INTEGER), {D, P_OUT, A, B, C}},
    {FORM("VABSDIFF4", 0x015, BC_ANY, ALL & ~WIDE_INTEGERS, INTEGER), {D, P_OUT, A, B, C}},
    {FORM("IMNMX",     0x017, B_ANY, ALL & ~WIDE_INTEGERS, INTEGER), {D, A, B, P_IN}},
    {FORM("IMNMX",     0x017, B_ANY, WIDE_INTEGERS, INTEGER), {P_OUTS, D_OF(BY(ordered)), A_OF(BY(ordered)), B_OF(BY(ordered)), P_IN, TEST(77, N(1))}},
    {UNKNOWN(0x048, SM(90)), WHEN(IS(81, 3, SASS_PT), AMONG(84, 3, 0x7f))},
    {FORM("VIMNMX",    0x048, B_ANY, BETWEEN(90, 100), INTEGER), {D, P_OUTS, A, B, P_IN}},
    {FORM("VIMNMX",    0x048, B_ANY, WIDE_INTEGERS, INTEGER), {D, A, B, P_IN}},
    {FORM("VIMNMX3",   0x00f, B_ANY, BETWEEN(90, 100), INTEGER), {D, A, B, C, P_IN}},
    {FORM("VIADDMNMX", 0x046, BC_ANY, BETWEEN(90, 100), INTEGER), {D, A, B, C, P_IN}},
    {FORM("VISET",     0x047, B_ANY, SM(107), INTEGER), {D, A, B}},
    {FORM("ISETP",     0x00c, B_ANY, SM(75), INTEGER), {P_OUTS, A, B, P_IN, TEST(68, N(1))}},
    {FORM("ISETP",     0x00c, B_ANY, FROM(80) & ~WIDE_INTEGERS, INTEGER), {P_OUTS, A, B, P_IN, TEST(68, BY(if_chained))}},
    {FORM("ISETP",     0x00c, B_ANY, WIDE_INTEGERS, INTEGER), {P_OUTS, A_OF(BY(compared)), B_OF(BY(compared)), P_IN, TEST(68, BY(if_chained))}},

    /* Bits */
    {FORM("LOP3",      0x012, B_ANY, ALL, INTEGER), {P_OUT, D, A, B, C, LOOKUP, P_IN}, .rule = RULE_LOGIC},
    {FORM("PRMT",      0x016, BC_ANY, ALL, INTEGER), {D, A, B, C}, .rule = RULE_PERMUTE},
    {FORM("SHF",       0x019, BC_ANY, ALL, INTEGER), {D, A, B, C}, .rule = RULE_SHIFT},
    {FORM("SGXT",      0x01a, B_ANY, ALL, INTEGER), {D, A, B}},
    {FORM("BMSK",      0x01b, B_ANY, ALL, INTEGER), {D, A, B}},
    {FORM("FLO",       0x100, B_ANY, ALL, QUEUED), {D, P_OUT, B}},
    {FORM("BREV",      0x101, B_ANY, ALL, QUEUED), {D, B}},
    {FORM("POPC",      0x109, B_ANY, ALL, QUEUED), {D, B}},

    /* Predicates. The later operations take the signs of more and more registers instead. */
    {FORM("PLOP3",     0x01c, S(4), ALL, INTEGER), {P_OUTS, P_IN, TEST(77, N(1)), TEST(68, N(1))}, WHEN(CLEAR(67))},
    {FORM("PLOP3",     0x01c, S(4), ALL, INTEGER), {P_OUTS, P_IN, TEST(77, N(1)), UTEST(68, N(1))}},
    {FORM("PLOP3",     0x01d, B_ANY & ~S(4), ALL, INTEGER), {P_OUTS, P_IN, B, TEST(68, N(1))}},
    {FORM("PLOP3",     0x01e, B_ANY & ~S(4), ALL, INTEGER), {P_OUTS, P_IN, B, C}},
    {FORM("PLOP3",     0x01f, B_ANY & ~S(4), ALL, INTEGER), {P_OUTS, A, B, C}},

    /* Single precision */
    {FORM("FHADD",     0x021, S(1) | U(7), FROM(100), MULTIPLIER), {D, A, SLOT}, WHEN(SET(81))},
    {FORM("FHFMA",     0x023, S(1) | U(6) | U(7), FROM(100), MULTIPLIER), {D, A, B, C}, WHEN(SET(81))},
    {FORM("FADD",      0x021, C_ANY, ALL, MULTIPLIER), {D, A, SLOT}},
    {FORM("FMUL",      0x020, B_ANY, ALL, MULTIPLIER), {D, A, B}},
    {FORM("FFMA",      0x023, BC_ANY, ALL, MULTIPLIER), {D, A, B, C}},
    {FORM("FSWZADD",   0x022, S(4), ALL, MULTIPLIER), {D, A, C}},
    {FORM("FADD2",     0x04b, C_ANY, BETWEEN(100, 107), MULTIPLIER), {D2, A_OF(BY(packed_a)), SLOT_OF(BY(packed_c))}},
    {FORM("FMUL2",     0x04a, S(1) | S(4) | U(6), BETWEEN(100, 107), MULTIPLIER), {D2, A_OF(BY(packed_a)), B_OF(BY(packed_b))}},
    {FORM("FFMA2",     0x049, BC_ANY, BETWEEN(100, 107), MULTIPLIER), {D2, A_OF(BY(packed_a)), B_OF(BY(packed_b)), C_OF(BY(packed_c))}},
    {FORM("FMNMX",     0x009, B_ANY, ALL, INTEGER), {D, A, B, P_IN}, WHEN(CLEAR(65))},
    {FORM("FMNMX3",    0x076, B_ANY, BETWEEN(100, 110), INTEGER), {D, A, B, C, P_IN}},
    {FORM("FSET",      0x00a, B_ANY, ALL, INTEGER), {D, A, B, P_IN}},
    {FORM("FSETP",     0x00b, B_ANY, ALL, INTEGER), {P_OUTS, A, B, P_IN}},
    {FORM("FCHK",      0x102, B_ANY, ALL, QUEUED), {P_OUT, A, B}},
    {FORM("MUFU",      0x108, B_ANY, ALL, QUEUED), {D, B}},

    /* Double precision */
    {FORM("DADD",      0x029, C_ANY, ALL, DOUBLE), {D2, A2, C2}},
    {FORM("DMUL",      0x028, B_ANY, ALL, DOUBLE), {D2, A2, B2}},
    {FORM("DFMA",      0x02b, BC_ANY, ALL, DOUBLE), {D2, A2, B2, C2}},
    {FORM("DSETP",     0x02a, C_ANY, ALL, DOUBLE), {P_OUTS, A2, SLOT2, P_IN}},

    /* Half precision, and quarters */
    {FORM("HADD2",     0x030, C_ANY, ALL, HALF), {D, A, SLOT}},
    {FORM("HMUL2",     0x032, B_ANY, ALL, HALF), {D, A, B}},
    {UNKNOWN(0x031, SM(75)), WHEN(SET(79))},
    {FORM("HFMA2",     0x031, BC_ANY, ALL, HALF), {D, A, B, C, TEST(87, BY(if_rectified))}, .rule = RULE_HALVES},
    {FORM("HFMA2.MMA", 0x035, BC_ANY, BETWEEN(80, 90), HALF), {D, A, B, C, TEST(87, BY(if_rectified))}, .rule = RULE_HALVES},
    {FORM("HSET2",     0x033, C_ANY, ALL, HALF), {D, A, SLOT, P_IN}},
    {FORM("HSETP2",    0x034, C_ANY, ALL, HALF), {P_OUTS, A, SLOT, P_IN}},
    {FORM("HMNMX2",    0x040, B_ANY, FROM(80), HALF), {D, A, B, P_IN}, WHEN(CLEAR(65))},
    {FORM("VHMNMX",    0x047, B_ANY, BETWEEN(90, 100), HALF), {D, A, B, C, P_IN}},
    {FORM("QADD4",     0x07d, S(1) | S(2), SM(100), HALF), {D, A, C}},
    {FORM("QMUL4",     0x07c, B_ANY, SM(100), HALF), {D, A, B}},
    {FORM("QFMA4",     0x07b, BC_ANY & ~U(7), SM(100), HALF), {D, A, B, C}},

    /* Conversions. The second operation of each name has a 64-bit side. */
    {FORM("F2F",       0x104, B_ANY, ALL, QUEUED), {D, B}},
    {FORM("F2I",       0x105, B_ANY, ALL, QUEUED), {D, B}},
    {FORM("I2F",       0x106, B_ANY, ALL, QUEUED), {D, B}},
    {FORM("FRND",      0x107, B_ANY, ALL, QUEUED), {D, B}},
    {FORM("F2F",       0x110, B_ANY, ALL, QUEUED), CONVERSION},
    {FORM("F2I",       0x111, B_ANY, ALL, QUEUED), CONVERSION},
    {FORM("I2F",       0x112, B_ANY, ALL, QUEUED), CONVERSION},
    {FORM("FRND",      0x113, B_ANY, ALL, QUEUED), CONVERSION},
    {FORM("I2I",       0x038, B_ANY, ALL, INTEGER), {D, B}},
    {FORM("I2IP",      0x039, B_ANY, ALL, INTEGER), {D, A, B, C}},
    {FORM("I2FP",      0x045, B_ANY, FROM(86), INTEGER), {D, B}},
    {FORM("F2IP",      0x043, BC_ANY, FROM(86), INTEGER), {D, A, B, C}},
    {UNKNOWN(0x03e, UP_TO(86)), WHEN(AMONG(89, 2, 0xe))},
    {UNKNOWN(0x03e, UP_TO(90)), WHEN(SET(81))},
    {FORM("F2FP",      0x03e, S(3), FROM(100), INTEGER), {D, READ(32, N(1)), READ(64, N(1))}, SCALES},
    {FORM("F2FP",      0x03e, S(5) | S(7), FROM(100), INTEGER), {D, READ(64, N(1)), NUMBER(32, 32)}, SCALES},
    {FORM("F2FP",      0x03e, U(1) | U(2), FROM(100), INTEGER), {D, READ(64, N(1)), UREAD(32, N(1))}, SCALES},
    {FORM("F2FP",      0x03e, BC_ANY, ALL, INTEGER), PACKING},

    /* Across the lanes of a warp */
    {FORM("VOTE",      0x006, S(4), ALL, INTEGER), {D, P_OUT, P_IN}},
    {FORM("SHFL",      0x189, S(1), ALL, QUEUED), {P_OUT, D, A, READ(32, N(1)), READ(64, N(1))}},
    {FORM("SHFL",      0x189, S(2), ALL, QUEUED), {P_OUT, D, A, READ(32, N(1)), NUMBER(40, 13)}},
    {FORM("SHFL",      0x189, S(4), ALL, QUEUED), {P_OUT, D, A, NUMBER(53, 5), READ(64, N(1))}},
    {FORM("SHFL",      0x189, S(7), ALL, QUEUED), {P_OUT, D, A, NUMBER(53, 5), NUMBER(40, 13)}},
    {FORM("MATCH",     0x1a1, S(1), ALL, QUEUED), {FLAG(81, BY(if_all_match)), D, A_OF(BY(matched))}},
    LAST_ROW,
};
/* clang-format on */
