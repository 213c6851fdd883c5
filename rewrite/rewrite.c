#include "rewrite/rewrite.h"

#include "rewrite/debug.h"

bool rewrite_open(struct rewrite *rewrite, struct bytes cubin, const struct flow_survey *survey,
                  struct error *error)
{
    *rewrite = (struct rewrite){.survey = survey};
    if (!cubin_open(cubin, &rewrite->cubin, error))
        return false;
    rewrite->metas = cubin_meta_read(&rewrite->cubin, error);
    rewrite->maps = array_new(rewrite->cubin.section_count, sizeof(*rewrite->maps), error);
    return rewrite->metas && rewrite->maps &&
           cubin_draft_start(&rewrite->draft, &rewrite->cubin, error);
}

/* An address that is compared is a code pointer, and stays. One that is branched to follows. */
static bool add_addresses(struct rewrite *rewrite, struct error *error)
{
    for (size_t i = 0; i < rewrite->address_count; i++) {
        struct cubin_reloc reloc = rewrite->addresses[i];
        const struct code_map *map = &rewrite->maps[rewrite->cubin.symbols[reloc.symbol].section];

        if (reloc.type != CUBIN_RELOC_LOW_32 && reloc.type != CUBIN_RELOC_HIGH_32)
            reloc.addend = (int64_t)code_map_target(map, (uint64_t)reloc.addend);
        if (!cubin_draft_add_reloc(&rewrite->draft, &reloc, error))
            return false;
    }
    return true;
}

bool rewrite_write(struct rewrite *rewrite, struct buffer *out, struct error *error)
{
    return add_addresses(rewrite, error) &&
           (!rewrite->survey || rewrite_debug_data(&rewrite->draft, rewrite->maps, error)) &&
           cubin_draft_write(&rewrite->draft, out, error);
}

void rewrite_close(struct rewrite *rewrite)
{
    for (size_t i = 0; rewrite->maps && i < rewrite->cubin.section_count; i++)
        code_map_free(&rewrite->maps[i]);
    free(rewrite->maps);
    free(rewrite->addresses);
    free(rewrite->metas);
    cubin_draft_free(&rewrite->draft);
    cubin_close(&rewrite->cubin);
}
