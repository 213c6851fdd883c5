/* How soon the compiler lets a result be read: the evidence for the table's latencies. */
#ifndef WARPGUARD_TESTS_SASS_WAITS_H
#define WARPGUARD_TESTS_SASS_WAITS_H

#include "sass/instruction.h"

/* Counts the stall cycles from each result without a scoreboard to its readers in one block. */
void waits_measure(uint32_t sm, struct bytes code);

/* Prints "wait SM WRITER READER LATENCY LEAST COUNT". A reader is an enum sass_unit. */
void waits_print(void);

#endif
