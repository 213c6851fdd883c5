/* What `inspect` tells a build: a line for each library, and its findings. */
#ifndef WARPGUARD_TOOLS_REPORT_GATE_H
#define WARPGUARD_TOOLS_REPORT_GATE_H

#include "tools/report/findings.h"

/* The file's counts in `libraries`, an object. They start at 0. */
json_t *gate_library(json_t *libraries, const char *file);
void gate_print_libraries(json_t *libraries, bool with_accesses);

/* These take members of `inspect --json`, mark what is "new", and return whether anything is. */
bool gate_add_modules(struct findings *findings, json_t *modules);
bool gate_add_left_out(struct findings *findings, json_t *left_out);

#endif
