/* Names one of a site's targets in code: as an offset, or as an address that the driver fills in.
 */
#include "patch/cfi/check.h"

void emit_direct(const struct check *check, uint32_t condition,
                 const struct manifest_target *target)
{
    bool absolute = check->transfer.absolute;
    struct sass_op op = SASS_OP(sass_op_direct_form(&check->transfer), .value = target->offset);

    emit_exit(check->assembler, op_when(condition, op), sass_load(check->site->window));
    if (absolute)
        relocate_last(check->assembler, ADDRESS_WHOLE, target->section, target->offset);
}

void emit_with_target(const struct check *check, struct sass_op low, struct sass_op high,
                      const struct manifest_target *target)
{
    struct assembler *out = check->assembler;

    if (!check->transfer.absolute) {
        emit(out, low);
        emit(out, high);
        return;
    }
    low.value = high.value = 0;
    emit(out, low);
    relocate_last(out, ADDRESS_LOW, target->section, target->offset);
    emit(out, high);
    relocate_last(out, ADDRESS_HIGH, target->section, target->offset);
}
