/*
 * GPU code that a command found and could neither add nor judge. A list has one row for each file,
 * GPU and cause:
 *
 *     {"source", "arch", "kind", "count", "fragments", "reason", "message"}
 */
#ifndef WARPGUARD_TOOLS_LEFT_OUT_H
#define WARPGUARD_TOOLS_LEFT_OUT_H

#include "image/lineup.h"
#include "tools/inputs.h"

/* Zero it to start. */
struct left_out {
    json_t *rows;
    json_t *lineups; /* from a GPU and a lineup to the modules that have it */
};

struct omission {
    const struct input *file;
    uint32_t gpu_sm; /* 0 for any */
    enum image_kind kind;
    bool is_fragment; /* among a library's data, which it links at run time and does not load */
};

void left_out_add(struct left_out *left_out, struct omission omission, const struct error *cause);

/* For each module that the CUDA 11 runtime may load. Those that share a lineup are left out. */
void left_out_note_lineup(struct left_out *left_out, struct omission module,
                          const struct digest *digest, const struct lineup *lineup);

json_t *left_out_list(const struct left_out *left_out, const struct config *config);
void left_out_free(struct left_out *left_out);

/* A line on standard error for each row. */
void left_out_complain(json_t *list);
/* Whether a program may ask for any of it, which --fail-on-skip makes a failure. */
bool left_out_matters(json_t *list);

/*
 * Notes in the cache's folder, from which `report` tells what `add` left out of each file when it
 * last read it for these GPUs. They decide nothing, so they are not authenticated.
 */
void left_out_save(const struct config *config, const struct inputs *inputs,
                   const uint32_t *gpu_sms, size_t gpu_count, json_t *list);
/* Without the rows of files that are gone. */
json_t *left_out_load(const struct config *config);

#endif
