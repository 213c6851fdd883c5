/* What a call does to a register. */
#ifndef WARPGUARD_FLOW_ORIGINS_CALLS_H
#define WARPGUARD_FLOW_ORIGINS_CALLS_H

#include "flow/origins/context.h"

enum call_effect {
    CALL_IGNORES,
    CALL_KEEPS,   /* the callee puts it back */
    CALL_RETURNS, /* it is a result */
    CALL_OBSCURES,
};

/* Given that a correct program reads `reg` afterwards. */
enum call_effect call_effect_on(struct origin_context *context, const struct flow_site *call,
                                uint32_t reg);

#endif
