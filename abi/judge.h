/* What a stub hands the judge, by each register's place in the window. */
#ifndef WARPGUARD_ABI_JUDGE_H
#define WARPGUARD_ABI_JUDGE_H

enum {
    JUDGE_ADDRESS = 0, /* a pair */
    JUDGE_RETURN = 2,  /* an offset in the section */
    JUDGE_FRAME,
    JUDGE_KIND, /* 0 in a lane that makes no access. The judge clears it to suppress one */
    JUDGE_SIZE,
    JUDGE_OFFSET,
    JUDGE_PREDICATES, /* the program's, which the judge restores */
    JUDGE_ARGUMENT_COUNT,
};

#endif
