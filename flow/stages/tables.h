/* Where a whole-program build keeps the functions that its relative calls can enter. */
#ifndef WARPGUARD_FLOW_STAGES_TABLES_H
#define WARPGUARD_FLOW_STAGES_TABLES_H

#include "flow/program.h"

/* The function that a slot of the unit's call table names, or FLOW_NONE. */
uint32_t flow_table_function(const struct flow_program *program, const struct flow_unit *unit,
                             uint64_t slot);

/* The words of the module's data that could be offsets of code, in order. Filled when first needed.
 */
struct flow_data_offsets {
    bool listed;
    struct flow_list list;
};

/* Lists, in order, the functions of the unit that a pointer can name, and says on what evidence. */
MUST_CHECK bool flow_pointed_functions(const struct flow_program *program,
                                       const struct flow_unit *unit, struct flow_data_offsets *data,
                                       struct flow_list *functions, enum provenance *provenance,
                                       struct error *error);

#endif
