// Accesses whose addresses are all known in good time, so that their tests share verdicts. One of
// them is bad, and it alone must be reported and left out.
#pragma once

#include "operations.cuh"

constexpr int COMPANY = 5;

struct Company {
    int *data[COMPANY];
    long indexes[COMPANY];
    int *alarm; // a neighbour, so that a good store that is lost counts as damage
};

template <class Op, Space SPACE, int BAD, bool GUARDED>
__global__ void in_company(Company company, int mask)
{
    extern __shared__ int members[];
    int *addresses[COMPANY];
    unsigned sum = mask;

    for (int i = 0; i < COMPANY; i++) {
        members[i] = i;
        addresses[i] = (SPACE == SHARED ? members : company.data[i]) + company.indexes[i];
    }
#pragma unroll 1
    for (int round = 0; round < 1 + (mask >> 8); round++) {
        __syncthreads();
        for (int i = 0; i < COMPANY; i++) {
            if (!GUARDED || mask >> i & 1)
                sum += Op::template at<SPACE>(addresses[i]);
        }
    }
    for (int i = 0; Op::WRITES && i < COMPANY; i++) {
        if (i != BAD && mask >> i & 1 && *addresses[i] != 0x3c003c00)
            *company.alarm = 0;
    }
    keep(sum);
}

// With guards, the access after the bad one is wild, and is not made.
template <class Op, Space SPACE, int BAD, bool GUARDED> void one_of_a_company(Trial &t)
{
    const int idle = GUARDED ? (BAD + 1) % COMPANY : COMPANY;
    Company company = {};

    for (int i = 0; i < COMPANY; i++) {
        company.data[i] = i == BAD ? t.data() : t.other();
        company.indexes[i] = i == idle ? 1 << 20 : i;
    }
    company.alarm = t.victim();
    if (SPACE == GLOBAL)
        company.indexes[BAD] = t.aim<Op>();
    else
        t.expect<Op>("shared");
    if (SPACE == SHARED && t.bug)
        company.indexes[BAD] = COMPANY;
    t.launch(in_company<Op, SPACE, BAD, GUARDED>, 1, 1, COMPANY * sizeof(int), company,
             ((1 << COMPANY) - 1) & ~(1 << idle));
}

template <class Op, Space SPACE> void add_company(Cases &cases)
{
    const std::string name = std::string(Op::NAME) + " " + SPACE_NAMES[SPACE] + " in company, ";

    cases.push_back({name + "the third", one_of_a_company<Op, SPACE, 2, false>});
    cases.push_back({name + "the first, with guards", one_of_a_company<Op, SPACE, 0, true>});
    cases.push_back({name + "the last, with guards", one_of_a_company<Op, SPACE, 4, true>});
}

inline void add_companies(Cases &cases)
{
    add_company<store_4, GLOBAL>(cases);
    add_company<store_4, SHARED>(cases);
    add_company<load_4, GLOBAL>(cases);
    add_company<load_4, SHARED>(cases);
}
