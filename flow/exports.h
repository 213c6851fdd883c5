/* Where a module with exports keeps what other modules and the shim rely on. */
#ifndef WARPGUARD_FLOW_EXPORTS_H
#define WARPGUARD_FLOW_EXPORTS_H

#include "abi/exports.h"
#include "flow/program.h"

/* The private parameter's slot in every kernel that can run shared code. */
static inline uint32_t flow_shared_slot(const struct flow_program *program)
{
    return program->arch->params_slot + (uint32_t)EXPORTS_PRIVATE_OFFSET;
}

/* The list of addresses goes at `offset` in `section`, which is 0 if the original lacks it. */
struct flow_export_list {
    uint32_t section;
    uint32_t offset;
    uint32_t capacity; /* in addresses */
};

struct flow_export_list flow_place_export_list(const struct cubin *cubin);

#endif
