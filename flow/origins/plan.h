/*
 * The steps that fill each holder. Each source that varies has one, and a join has a second, which
 * its predecessors fill. An epoch is a stretch in which nothing ends the shadows.
 */
#ifndef WARPGUARD_FLOW_ORIGINS_PLAN_H
#define WARPGUARD_FLOW_ORIGINS_PLAN_H

#include "flow/origins/sources.h"
#include "flow/origins/steps.h"

#define CAPTURE_OF_NOTHING                                                                         \
    ((struct flow_capture){.condition = SASS_PT, .kind = FLOW_CAPTURE_NOTHING})

enum {
    BROKEN_HOLDER = 0,
};

struct plan {
    struct origin_context *context;
    const struct tree *tree;
    struct nodes *nodes;
    struct sources *sources;
    struct steps steps;
    uint32_t *holder_of;     /* each source, or BROKEN_HOLDER */
    struct flow_list epochs; /* room to work in */
};

uint32_t plan_add_holder(struct plan *plan, uint32_t source);
uint32_t plan_holder_for(struct plan *plan, uint32_t source);
void plan_add_step(struct plan *plan, struct step step);

/* Each is false if it cannot be done. The second comes once the first has had every holder. */
bool plan_fill(struct plan *plan, uint32_t holder, const struct source *source);
bool plan_fill_either(struct plan *plan, uint32_t holder, const struct source *either);

/* Of a source that does not vary. */
struct flow_capture plan_fixed_capture(const struct source *source);

/*
 * Makes such a capture at the start of each epoch that reaches `time`. All the calls for one holder
 * must come in a row, since an epoch remembers only the last holder that it has filled.
 */
void plan_fill_epochs(struct plan *plan, uint32_t holder, struct flow_capture capture,
                      uint32_t time);

static inline uint32_t plan_epoch_at(struct plan *plan, uint32_t time)
{
    return write_before(plan->nodes->writes, LOCATION_EPOCH, time);
}

#endif
