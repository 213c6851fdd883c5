/* The steps that tests are made of. */
#ifndef WARPGUARD_PATCH_BOUNDS_TESTING_H
#define WARPGUARD_PATCH_BOUNDS_TESTING_H

#include "patch/bounds/check.h"

/* A number to compare with: in registers, or else at a slot of constant bank 0. */
struct bound {
    uint32_t reg;
    uint32_t slot;
};

struct testing {
    struct assembler *out;
    const struct access_check *check;
    const struct test *test;
    bool has_verdict;
};

static inline struct bound in_registers(uint32_t reg)
{
    return (struct bound){.reg = reg};
}

struct bound in_bank(const struct testing *testing, uint32_t slot, bool is_pair);

/* The test fails where the comparison holds, but never in a lane that the guard leaves out. */
void fail_if(struct testing *testing, struct sass_op op);
void fail_if_word(struct testing *testing, uint32_t reg, enum sass_comparison how,
                  struct bound bound);
void fail_if_pair(struct testing *testing, uint32_t pair, enum sass_comparison how,
                  struct bound bound);

void test_map(struct testing *testing);
void test_known_map(struct testing *testing);

#endif
