/* A report's gaps, grouped by their kind. */
#ifndef WARPGUARD_TOOLS_REPORT_CAUSES_H
#define WARPGUARD_TOOLS_REPORT_CAUSES_H

#include <jansson.h>

/*
 * An array with the commonest cause first. Each has a "name", a "gap_count", an "open_count" of
 * the gaps that no rule accepts, the "rule" that would accept them all, counts of its "reasons",
 * its "libraries" with the same counts and a rule, and its "sites", of which the open come first.
 */
json_t *causes_of(json_t *gaps);

#endif
