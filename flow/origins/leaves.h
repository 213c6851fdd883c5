/* What the words that a function is given stand for: parameters, variables and the driver's. */
#ifndef WARPGUARD_FLOW_ORIGINS_LEAVES_H
#define WARPGUARD_FLOW_ORIGINS_LEAVES_H

#include "flow/origins/forms.h"

/* Of a node without inputs. */
struct form leaf_form(struct nodes *nodes, uint32_t index);

/* The relocation that puts a variable's address at `offset` in a bank, or NULL. */
const struct cubin_reloc *leaf_variable_at(const struct cubin *cubin, uint32_t bank,
                                           uint32_t offset);
bool leaf_is_variable(const struct cubin *cubin, uint32_t symbol);

/* The slot of bank 0 with the low word of the parameters' address, less `*bias`. */
uint32_t leaf_parameters_slot(const struct origin_context *context, uint32_t *bias);

/* Describes the driver's pointer whose high word is in `slot`. False if the access may not use it.
 */
bool leaf_driver_pointer(const struct origin_context *context, uint32_t slot, bool stores,
                         struct flow_pointer *pointer);

#endif
