/* Any instruction: whatever decodes as an op encodes to the same bits, and moves keep their aim. */
#include "sass/effects.h"
#include "sass/moves.h"
#include "sass/op.h"
#include "sass/transfer.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct sass_arch *arch = size == SASS_INSN_BYTES + 5 ? sass_arch_find(data[0]) : NULL;

    if (!arch)
        return 0;

    struct sass_insn insn = sass_load(data + 5);
    uint32_t from = load_u16(data + 1) * SASS_INSN_BYTES;
    uint32_t to = load_u16(data + 3) * SASS_INSN_BYTES;
    struct sass_transfer before = sass_transfer_decode(arch, insn, from);
    struct sass_registers written = sass_registers_written(arch, insn);
    struct sass_source sources[2];
    struct sass_op op;

    require(written.first + written.count <= SASS_RZ);
    require(sass_sources(arch, insn, from, written.first, sources) <= ARRAY_LENGTH(sources));
    if (before.flow != SASS_FLOW_NEXT && before.base >= 0 && before.base <= UINT32_MAX) {
        struct sass_transfer after =
            sass_transfer_decode(arch, sass_transfer_move(arch, insn, from, to), to);

        require(after.flow == before.flow && after.base == before.base && after.reg == before.reg);
    }
    if (sass_op_decode(arch, insn, from, &op)) {
        sass_set(&insn, SASS_SCHEDULE, 0);
        require(sass_equal(sass_op_encode(arch, &op, from), insn));
        require(!sass_op_has(&op, ROLE_DST) || op.dst == SASS_RZ ||
                sass_registers_contain(written, op.dst));
    }
    return 0;
}
