#include "verify/bounds/reader.h"

#include "verify/bounds/effects.h"

bool reader_enter(struct reader *reader, struct verifier *verifier, uint32_t section)
{
    struct allowance *allowance = &verifier->allowances[section];

    reader->arch = verifier->program.arch;
    reader->code = &verifier->patched.sections[section];
    reader->cold_start = (uint32_t)verify_outlying_start(verifier, section);
    if (!allowance->claimed)
        allowance->claimed =
            array_new((reader->code->data.size - reader->cold_start) / SASS_INSN_BYTES,
                      sizeof(bool), verifier->error);
    reader->claimed = allowance->claimed;
    return reader->claimed != NULL;
}

bool reader_insn(struct reader *reader, uint32_t at, struct sass_insn *insn)
{
    if (at % SASS_INSN_BYTES || at >= reader->code->data.size ||
        (reader->code->reloc_count && cubin_reloc_within(reader->code, at, SASS_INSN_BYTES)))
        return false;
    if (at >= reader->cold_start)
        reader->claimed[(at - reader->cold_start) / SASS_INSN_BYTES] = true;
    *insn = sass_load(reader->code->data.data + at);
    return true;
}

const struct line *reader_line(struct reader *reader, uint32_t at)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    struct sass_insn insn;

    if (!reader_insn(reader, at, &insn))
        return NULL;

    uint64_t hash = ((insn.low * golden_ratio >> 32) + insn.low + insn.high) * golden_ratio;
    struct line *line = &reader->remembered[(hash >> 53) % READER_MEMORY];

    /* No op is all zeros, and a branch's depends on its place. */
    if (insn.low && sass_equal(line->insn, insn) && !sass_op_branches(&line->op))
        return line;
    line->insn = (struct sass_insn){0};
    if (!sass_op_decode(reader->arch, insn, at, &line->op) || !op_is_aligned(&line->op))
        return NULL;
    line->insn = insn;
    return line;
}
