#include "verify/context.h"

const struct manifest_rewrite *verify_rewrite_of(const struct verifier *verifier, size_t site)
{
    return verifier->claims[site] ? &verifier->claims[site]->rewrite : &manifest_no_rewrite;
}

bool verify_is_moved(const struct verifier *verifier, uint32_t function)
{
    return verifier->provisions[function].has_checks;
}

uint32_t verify_private_bytes(const struct manifest_kernel *kernel)
{
    return kernel->bounds.private_bytes ? kernel->bounds.private_bytes
                                        : private_param_bytes(kernel->identity);
}

bool verify_has_new_code(const struct verifier *verifier, uint32_t section)
{
    return verifier->allowances[section].has_checks || verifier->allowances[section].has_bounds;
}

size_t verify_outlying_start(const struct verifier *verifier, uint32_t section)
{
    const struct code_map *map = &verifier->maps[section];

    return map->copy_count ? map->copies[map->copy_count - 1].new_end + (size_t)SASS_INSN_BYTES
                           : verifier->program.cubin.sections[section].data.size;
}

size_t verify_kept_sections(const struct verifier *verifier)
{
    const struct cubin *original = &verifier->program.cubin;
    size_t count = original->section_count;

    while (count > 1 && cubin_is_mercury(&original->sections[count - 1]))
        count--;
    return count;
}

bool verify_read_op(const struct verifier *verifier, uint32_t section, uint64_t offset,
                    struct sass_insn *insn, struct sass_op *op)
{
    struct bytes slot;

    if (offset % SASS_INSN_BYTES ||
        !bytes_slice(verifier->patched.sections[section].data, offset, SASS_INSN_BYTES, &slot))
        return false;
    *insn = sass_load(slot.data);
    return sass_op_decode(verifier->program.arch, *insn, (uint32_t)offset, op) &&
           op->condition == SASS_PT;
}
