/*
 * A table says all that it said, under the map of the heads. After that it says the same again,
 * under the map of the tails, for each sequence of rows and each frame that covers one.
 */
#include "verify/context.h"

#include "image/frames.h"
#include "image/lines.h"

#include <string.h>

struct table {
    const struct cubin *original;
    const struct cubin *patched;
    const struct code_map *maps;
    uint32_t section;
    size_t added_relocs;
};

static bool same_between(struct bytes old, struct bytes fresh, size_t start, size_t end)
{
    return memcmp(old.data + start, fresh.data + start, end - start) == 0;
}

static bool starts_at(struct debug_address old, struct debug_address fresh, uint64_t offset)
{
    return fresh.reloc && fresh.reloc->symbol == old.reloc->symbol &&
           fresh.reloc->table == old.reloc->table && fresh.offset == offset;
}

static bool sequence_follows(const struct table *table, const struct line_sequence *old,
                             const struct line_sequence *fresh, enum code_layer layer)
{
    const struct code_map *map = &table->maps[old->start.section];
    struct line_step before = {0};
    struct line_step after = {0};

    if (!bytes_equal(old->header, fresh->header) ||
        !starts_at(old->start, fresh->start, old->start.offset))
        return false;
    while (lines_next_step(old, &before)) {
        if (!lines_next_step(fresh, &after) || after.opcode != before.opcode ||
            !bytes_equal(after.operands, before.operands) ||
            (before.adds_row &&
             fresh->start.offset + after.distance !=
                 code_map_boundary(map, layer, old->start.offset + before.distance)))
            return false;
    }
    return same_between(old->program, fresh->program, 0, LINES_OPENING_BYTES);
}

static bool same_run(struct bytes before, size_t old_at, struct bytes after, size_t new_at,
                     size_t size_bytes)
{
    return bytes_slice(before, old_at, size_bytes, &before) &&
           bytes_slice(after, new_at, size_bytes, &after) && bytes_equal(before, after);
}

/* Leaves `fresh` at the last of them. A unit's length shows in where its sequences are found. */
static bool old_lines_follow(const struct table *table, struct bytes before, struct bytes after,
                             struct line_sequence *fresh)
{
    struct line_sequence old = {0};
    size_t old_end = 0;
    size_t new_end = 0;

    while (lines_next_sequence(table->original, table->section, &old)) {
        if (!lines_next_sequence(table->patched, table->section, fresh) ||
            fresh->position - new_end != old.position - old_end ||
            !bytes_equal(old.header, fresh->header) ||
            (old.unit >= old_end && !same_run(before, old_end, after, new_end, old.unit - old_end)))
            return false;
        if (code_map_moves(&table->maps[old.start.section], CODE_HEADS, old.start.offset, old.end)
                ? !sequence_follows(table, &old, fresh, CODE_HEADS)
                : !bytes_equal(old.program, fresh->program) ||
                      (old.start.reloc && !starts_at(old.start, fresh->start, old.start.offset)))
            return false;
        old_end = old.position + old.program.size;
        new_end = fresh->position + fresh->program.size;
    }
    return same_run(before, old_end, after, new_end, before.size - old_end);
}

static bool lines_follow(struct table *table, struct bytes before, struct bytes after)
{
    struct line_sequence old = {0};
    struct line_sequence fresh = {0};

    if (!old_lines_follow(table, before, after, &fresh))
        return false;
    while (lines_next_sequence(table->original, table->section, &old)) {
        if (!code_map_moves(&table->maps[old.start.section], CODE_TAILS, old.start.offset, old.end))
            continue;
        table->added_relocs++;
        if (!lines_next_sequence(table->patched, table->section, &fresh) ||
            !sequence_follows(table, &old, &fresh, CODE_TAILS))
            return false;
    }
    return !lines_next_sequence(table->patched, table->section, &fresh) &&
           fresh.position == after.size;
}

static bool relocs_follow(struct table *table, const struct frame *old, const struct frame *fresh)
{
    const struct cubin_section *before = &table->original->sections[table->section];
    const struct cubin_section *after = &table->patched->sections[table->section];
    const struct cubin_reloc *found = cubin_reloc_within(after, fresh->position, fresh->entry.size);

    for (const struct cubin_reloc *reloc =
             cubin_reloc_within(before, old->position, old->entry.size);
         reloc < before->relocs + before->reloc_count &&
         reloc->offset < old->position + old->entry.size;
         reloc++, found++, table->added_relocs++) {
        if (found == after->relocs + after->reloc_count ||
            found->offset - fresh->position != reloc->offset - old->position ||
            found->type != reloc->type || found->symbol != reloc->symbol ||
            found->table != reloc->table ||
            (reloc != old->start.reloc && found->addend != reloc->addend))
            return false;
    }
    return true;
}

/* From their sizes on, the two entries differ only in those and in their advances. */
static bool rules_follow(const struct table *table, const struct frame *old,
                         const struct frame *fresh, enum code_layer layer)
{
    const struct code_map *map = &table->maps[old->start.section];
    size_t compared = old->start_at + FRAME_RULES_AT;
    struct frame_advance before = {0};
    struct frame_advance after = {0};

    if (fresh->end != code_map_boundary(map, layer, old->end))
        return false;
    for (; frames_next_advance(old, &before); compared = before.at + sizeof(uint32_t)) {
        if (!same_between(old->entry, fresh->entry, compared, before.at) ||
            !frames_next_advance(fresh, &after) ||
            load_u32(fresh->entry.data + after.at) > UINT32_MAX / old->step_bytes ||
            fresh->start.offset + after.distance !=
                code_map_boundary(map, layer, old->start.offset + before.distance))
            return false;
    }
    return same_between(old->entry, fresh->entry, compared, old->entry.size);
}

static bool tail_frame_follows(struct table *table, const struct frame *old,
                               const struct frame *fresh)
{
    uint64_t start =
        code_map_boundary(&table->maps[old->start.section], CODE_TAILS, old->start.offset);
    size_t pointer = old->start_at - FRAME_POINTER_BEFORE;

    return fresh->entry.size == old->entry.size &&
           same_between(old->entry, fresh->entry, 0, pointer) &&
           load_u64(fresh->entry.data + pointer) == fresh->position &&
           load_u64(fresh->entry.data + old->start_at) -
                   load_u64(old->entry.data + old->start_at) ==
               start - old->start.offset &&
           starts_at(old->start, fresh->start, start) &&
           rules_follow(table, old, fresh, CODE_TAILS) && relocs_follow(table, old, fresh);
}

/* Each old entry keeps its position and its length. */
static bool old_frames_follow(const struct table *table, struct bytes before, struct bytes after)
{
    size_t compared = 0;

    for (struct frame old = {0}; frames_next(table->original, table->section, &old);) {
        struct frame fresh = {.position = old.position};

        if (!code_map_moves(&table->maps[old.start.section], CODE_HEADS, old.start.offset, old.end))
            continue;
        if (!same_between(before, after, compared, old.position + old.start_at + FRAME_SIZE_AT) ||
            !frames_next(table->patched, table->section, &fresh) ||
            fresh.position != old.position || !rules_follow(table, &old, &fresh, CODE_HEADS))
            return false;
        compared = old.position + old.entry.size;
    }
    return same_between(before, after, compared, before.size);
}

static bool frames_follow(struct table *table, struct bytes before, struct bytes after)
{
    struct frame old = {0};
    struct frame fresh = {.position = before.size};

    if (after.size < before.size || !old_frames_follow(table, before, after))
        return false;
    while (frames_next(table->original, table->section, &old)) {
        size_t position = fresh.position + fresh.entry.size;

        if (code_map_moves(&table->maps[old.start.section], CODE_TAILS, old.start.offset,
                           old.end) &&
            (!frames_next(table->patched, table->section, &fresh) || fresh.position != position ||
             !tail_frame_follows(table, &old, &fresh)))
            return false;
    }
    return fresh.position + fresh.entry.size == after.size;
}

void verify_allow_debug_data(struct verifier *verifier)
{
    const struct cubin *original = &verifier->program.cubin;

    for (uint32_t i = 1; i < original->section_count; i++) {
        verifier->allowances[i].has_lines = lines_is_table(original, i);
        verifier->allowances[i].has_frames = frames_is_table(original, i);
    }
}

bool verify_debug_data(struct verifier *verifier)
{
    const struct cubin *original = &verifier->program.cubin;

    for (uint32_t i = 1; i < original->section_count; i++) {
        const struct allowance *allowance = &verifier->allowances[i];
        struct table table = {original, &verifier->patched, verifier->maps, i, 0};

        if (!allowance->has_lines && !allowance->has_frames)
            continue;

        const struct cubin_section *before = &original->sections[i];
        const struct cubin_section *after = &verifier->patched.sections[i];

        if (!(allowance->has_lines ? lines_follow : frames_follow)(&table, before->data,
                                                                   after->data) ||
            after->reloc_count != before->reloc_count + table.added_relocs)
            return reject(verifier, "%s does not agree with the code", before->name);
    }
    return true;
}
