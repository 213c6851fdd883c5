/* Instructions that transfer control, or that wait for something. */
#include "sass/table/patterns.h"

/* clang-format off */
WIDTH(if_reduces, BITS(77, 2), 0, 0, 1, BAD) /* BAR.SYNC, .ARV and .RED */
WIDTH(if_result, BITS(78, 2), 0, 1, 0)       /* B2R.RESULT */
WIDTH(if_tries, BITS(72, 2), BAD, 0, 1)      /* USETMAXREG.DEALLOC and .TRY_ALLOC */

#define GOES(how) .flow = SASS_FLOW_##how
#define THROUGH(operand) .through = SASS_OPERAND_##operand
#define TO_TARGET .reference = SASS_REFERS_TO_TARGET
#define FROM_BASE .reference = SASS_REFERS_TO_BASE
#define PAIR {P_IN, A2}
#define UNIFORM_PAIR {P_IN, UREAD(24, N(2))}
#define BARRIER NUMBER(16, 4)
#define VOTED TEST(87, BY(if_reduces))

const struct sass_form sass_control_forms[] = {
    /* Transfers. One without a reference is absolute. */
    {FORM("BRA",      0x147, S(4), ALL, BRANCH), {P_IN}, GOES(JUMP), TO_TARGET},
    {FORM("BRA",      0x147, U(4), FROM(80), BRANCH), {P_IN, UREAD(24, N(1))}, GOES(JUMP), TO_TARGET},
    {FORM("BRA",      0x147, U(2), FROM(80), BRANCH), {P_IN, UTEST(24, N(1))}, GOES(JUMP), TO_TARGET},
    {FORM("BRX",      0x149, S(4), ALL, BRANCH), PAIR, GOES(INDIRECT_BRANCH), THROUGH(REGISTER), FROM_BASE},
    {FORM("BRXU",     0x158, U(4), ALL, BRANCH), UNIFORM_PAIR, GOES(INDIRECT_BRANCH), THROUGH(UNIFORM), FROM_BASE},
    {FORM("JMP",      0x14a, S(4), ALL, BRANCH), {P_IN}, GOES(UNKNOWN)}, /* only checks have it */
    {FORM("JMP",      0x14a, S(5), UP_TO(90), BRANCH), {P_IN, SLOT2}, GOES(INDIRECT_BRANCH), THROUGH(BANK)},
    {FORM("JMX",      0x14c, S(4), ALL, BRANCH), PAIR, GOES(INDIRECT_BRANCH), THROUGH(REGISTER)},
    {FORM("JMXU",     0x159, U(4), ALL, BRANCH), UNIFORM_PAIR, GOES(INDIRECT_BRANCH), THROUGH(UNIFORM)},
    {FORM("CALL.REL", 0x144, S(4), ALL, BRANCH), {P_IN}, GOES(CALL), TO_TARGET},
    {FORM("CALL.REL", 0x144, S(1), ALL, BRANCH), PAIR, GOES(INDIRECT_CALL), THROUGH(REGISTER), FROM_BASE},
    {FORM("CALL.REL", 0x144, U(4), ALL, BRANCH), UNIFORM_PAIR, GOES(INDIRECT_CALL), THROUGH(UNIFORM), FROM_BASE},
    {FORM("CALL.ABS", 0x143, S(4), ALL, BRANCH), {P_IN}, GOES(CALL)},
    {FORM("CALL.ABS", 0x143, S(1), ALL, BRANCH), PAIR, GOES(INDIRECT_CALL), THROUGH(REGISTER)},
    {FORM("CALL.ABS", 0x143, U(4), ALL, BRANCH), UNIFORM_PAIR, GOES(INDIRECT_CALL), THROUGH(UNIFORM)},
    {FORM("CALL.ABS", 0x143, S(5), UP_TO(90), BRANCH), {P_IN, SLOT2}, GOES(INDIRECT_CALL), THROUGH(BANK)},
    {FORM("RET.REL",  0x150, S(4), ALL, BRANCH), PAIR, WHEN(CLEAR(85)), GOES(RETURN), THROUGH(REGISTER), FROM_BASE},
    {FORM("RET.REL",  0x150, U(4), ALL, BRANCH), UNIFORM_PAIR, WHEN(CLEAR(85)), GOES(RETURN), THROUGH(UNIFORM), FROM_BASE},
    {FORM("RET.ABS",  0x150, S(4), ALL, BRANCH), PAIR, GOES(RETURN), THROUGH(REGISTER)},
    {FORM("RET.ABS",  0x150, U(4), ALL, BRANCH), UNIFORM_PAIR, GOES(RETURN), THROUGH(UNIFORM)},
    {FORM("EXIT",     0x14d, S(4), ALL, BRANCH), {P_IN}, GOES(EXIT)},
    {FORM("BPT",      0x15c, S(4), ALL, BRANCH), {NUMBER(34, 3)}, GOES(TRAP)},

    /* Addresses of code */
    {FORM("LEPC",      0x14e, S(1), ALL, CROSSING), {D2}, .reference = SASS_REFERS_TO_ITSELF, .rule = RULE_CODE},
    {FORM("LEPC",      0x14e, S(4), FROM(90), CROSSING), {D2}, .reference = SASS_REFERS_TO_ADDRESS, .distance = BITS(24, 58), .rule = RULE_CODE},
    {UFORM("ULEPC",    0x1ce, U(1), FROM(90), CROSSING), {D2}, .reference = SASS_REFERS_TO_ITSELF, .rule = RULE_CODE},
    {UFORM("ULEPC",    0x1ce, U(4), FROM(90), CROSSING), {D2}, .reference = SASS_REFERS_TO_ADDRESS, .distance = BITS(24, 58), .rule = RULE_CODE},
    {FORM("RPCMOV.32", 0x152, B_ANY, ALL, BRANCH), {B}},
    {FORM("RPCMOV.32", 0x153, S(1), ALL, CROSSING), {D}},

    /* Convergence. From sm_90, the wait that opens a collective section names where lanes go on. */
    {FORM("BSSY",          0x145, S(4), ALL, BRANCH), {P_IN, BARRIER}, TO_TARGET, .distance = BITS(34, 30)},
    {FORM("BSYNC",         0x141, S(4), ALL, BRANCH), {P_IN, BARRIER}},
    {FORM("BREAK",         0x142, S(4), ALL, BRANCH), {P_IN, BARRIER}},
    {FORM("BMOV.32",       0x155, S(1), ALL, QUEUED), {D, NUMBER(24, 6)}},
    {FORM("BMOV.32",       0x155, S(7), ALL, BRANCH), {BARRIER, NUMBER(24, 6)}},
    {FORM("BMOV.32",       0x156, B_ANY, ALL, QUEUED), {NUMBER(24, 6), B}},
    {FORM("BMOV.32",       0x156, S(7), ALL, BRANCH), {NUMBER(24, 6), BARRIER}},
    {FORM("WARPSYNC",      0x148, B_ANY, UP_TO(89), BRANCH), {P_IN, B}},
    {FORM("WARPSYNC",      0x148, S(1), FROM(90), BRANCH), {P_IN, A}, WHEN(CLEAR(86))},
    {FORM("WARPSYNC",      0x148, S(4), FROM(90), BRANCH), {P_IN}, WHEN(CLEAR(86))},
    {FORM("WARPSYNC.COLLECTIVE", 0x148, S(1), FROM(90), BRANCH), {P_IN, A}, GOES(JUMP), TO_TARGET},
    {FORM("WARPSYNC.COLLECTIVE", 0x148, S(4), FROM(90), BRANCH), {P_IN}, GOES(JUMP), TO_TARGET},
    {FORM("ENDCOLLECTIVE", 0x11b, S(4), FROM(90), BRANCH), {P_IN}},
    {FORM("YIELD",         0x146, S(4), ALL, BRANCH), {P_IN}},
    {FORM("NANOSLEEP",     0x15d, B_ANY, ALL, QUEUED), {P_IN, B}},

    /* Barriers and fences */
    {FORM("BAR",           0x11d, S(1) | S(2), ALL, QUEUED), {READ(32, N(1)), VOTED}},
    {FORM("BAR",           0x11d, S(4), ALL, QUEUED), {NUMBER(54, 4), READ(32, N(1)), VOTED}},
    {FORM("BAR",           0x11d, S(5), ALL, QUEUED), {NUMBER(54, 4), NUMBER(42, 12), VOTED}},
    {FORM("B2R",           0x11c, S(1), ALL, QUEUED), {D, FLAG(81, BY(if_result))}},
    {FORM("DEPBAR",        0x11a, S(4), ALL, BRANCH), NOTHING},
    {FORM("DEPBAR",        0x11a, U(6), FROM(90), BRANCH), {B}},
    {FORM("MEMBAR",        0x192, S(4), ALL, QUEUED), NOTHING},
    {FORM("ERRBAR",        0x1ab, S(4), ALL, QUEUED), NOTHING},
    {FORM("CGAERRBAR",     0x1ab, S(2), FROM(90), QUEUED), NOTHING},
    {FORM("LDGDEPBAR",     0x1af, S(4), FROM(80), QUEUED), NOTHING},
    {FORM("FENCE",         0x1c6, S(1), FROM(90), QUEUED), NOTHING},
    {FORM("WARPGROUP",     0x1c5, S(4), SM(90), QUEUED), NOTHING},
    {UFORM("UCGABAR_ARV",  0x1c7, U(4), FROM(90), QUEUED), NOTHING},
    {UFORM("UCGABAR_WAIT", 0x1c7, U(6), FROM(90), QUEUED), NOTHING},

    /* The block's resources, and the order of kernels */
    {UFORM("USETMAXREG",  0x1c8, U(4), FROM(90), QUEUED), {FLAG(81, BY(if_tries)), NUMBER(32, 10)}},
    {UFORM("USETSHMSZ",   0x1c9, U(1) | U(4), FROM(90), QUEUED), {B}},
    {UFORM("UVIRTCOUNT",  0x04c, S(4), FROM(100), QUEUED), NOTHING},
    {UFORM("UVIRTCOUNT",  0x04c, U(2), FROM(100), QUEUED), {A}},
    {FORM("GETLMEMBASE",  0x1c0, S(1), ALL, QUEUED), {D2}},
    {FORM("PREEXIT",      0x02d, S(4), FROM(90), BRANCH), NOTHING},
    {FORM("ACQBULK",      0x02e, S(4), FROM(90), BRANCH), NOTHING},
    {FORM("ACQSHMINIT",   0x077, S(4), FROM(100), BRANCH), NOTHING},
    {FORM("PMTRIG",       0x001, S(4), ALL, BRANCH), {P_IN, NUMBER(32, 16)}},
    {FORM("NOP",          0x118, S(4), ALL, INTEGER), NOTHING},
    LAST_ROW,
};
/* clang-format on */
