/* Takes a tensor copy's stub to the judge, by way of the ops that read its map. */
#include "patch/bounds/check.h"

static bool is_of_tensor(const struct access_check *check)
{
    return check->access.space == SASS_SPACE_OTHER;
}

static struct map_reader *reader_of(const struct access_check *check)
{
    return &check->judge->readers[is_of_tensor(check)][check->tile.mode][check->tile.rank - 1];
}

uint32_t map_reader_label(struct assembler *out, const struct access_check *check)
{
    struct map_reader *reader = reader_of(check);

    if (!reader->is_emitted)
        reader->label = new_label(out);
    return reader->label;
}

void emit_map_reader(struct assembler *out, const struct access_check *check)
{
    struct map_reader *reader = reader_of(check);
    struct map_listing listing;

    if (reader->is_emitted)
        return;
    reader->is_emitted = true;
    flow_list_map_reader(check->tile, is_of_tensor(check), check->window, &listing);
    emit_label(out, reader->label);
    for (size_t i = 0; i < listing.count; i++)
        emit(out, listing.ops[i]);
    emit_branch(out, SASS_PT, judge_label(out, check->judge));
}
