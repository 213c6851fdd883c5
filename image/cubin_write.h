/* Writes a copy of a cubin in which some sections have new contents. */
#ifndef WARPGUARD_IMAGE_CUBIN_WRITE_H
#define WARPGUARD_IMAGE_CUBIN_WRITE_H

#include "image/cubin.h"

struct cubin_draft_section {
    const char *name;
    GElf_Shdr header;
    struct bytes original;
    struct buffer edited;
    bool is_edited;
    uint32_t addend_table; /* the RELA section that applies to it, or 0 */
};

/* Sections keep their indexes. Mercury sections are left out, so that `.text` is what runs. */
struct cubin_draft {
    const struct cubin *cubin;
    struct cubin_draft_section *sections;
    size_t section_count;
};

MUST_CHECK bool cubin_draft_start(struct cubin_draft *draft, const struct cubin *cubin,
                                  struct error *error);
void cubin_draft_free(struct cubin_draft *draft);

/* A section's contents, to change or extend. Valid until anything is added. */
MUST_CHECK struct buffer *cubin_draft_edit(struct cubin_draft *draft, uint32_t section,
                                           struct error *error);

/* An empty section, which no segment holds. `name` must outlive the draft. */
MUST_CHECK bool cubin_draft_add_section(struct cubin_draft *draft, const char *name,
                                        GElf_Shdr header, uint32_t *index, struct error *error);
/* It comes last in the table, so it must be a global one. */
MUST_CHECK bool cubin_draft_add_symbol(struct cubin_draft *draft, const char *name, GElf_Sym entry,
                                       struct error *error);
MUST_CHECK bool cubin_draft_add_reloc(struct cubin_draft *draft, const struct cubin_reloc *reloc,
                                      struct error *error);
/* Adds it to the very table that it names. The addend of a REL table's is the caller's to store. */
MUST_CHECK bool cubin_draft_append_reloc(struct cubin_draft *draft, const struct cubin_reloc *reloc,
                                         struct error *error);
MUST_CHECK bool cubin_draft_move_reloc(struct cubin_draft *draft, const struct cubin_reloc *reloc,
                                       uint64_t offset, struct error *error);
MUST_CHECK bool cubin_draft_resize_symbol(struct cubin_draft *draft, uint32_t symbol,
                                          uint64_t size_bytes, struct error *error);
MUST_CHECK bool cubin_draft_rename_symbol(struct cubin_draft *draft, uint32_t symbol,
                                          const char *name, struct error *error);

/* Lays the file out afresh and writes it to the empty buffer `out`. */
MUST_CHECK bool cubin_draft_write(struct cubin_draft *draft, struct buffer *out,
                                  struct error *error);

#endif
