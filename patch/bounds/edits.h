/* Turns a manifest's checks on memory into edits. */
#ifndef WARPGUARD_PATCH_BOUNDS_EDITS_H
#define WARPGUARD_PATCH_BOUNDS_EDITS_H

#include "flow/slots.h"
#include "manifests/manifest.h"
#include "rewrite/edit.h"

struct bounds_edits;

/* `program` is from flow_open_whole. Later failures set this `error` too. */
MUST_CHECK struct bounds_edits *bounds_edits_new(struct flow_program *program,
                                                 const struct flow_survey *survey,
                                                 const struct manifest *manifest,
                                                 struct error *error);
void bounds_edits_free(struct bounds_edits *bounds);

/* Ask for the sections in order. It raises `registers` to the count that the edits need. */
MUST_CHECK bool bounds_add_edits(struct bounds_edits *bounds, uint32_t section,
                                 struct edit_list *edits, uint32_t *registers, struct error *error);

#endif
