#include "flow/origins/context.h"

#include "flow/budget.h"

enum {
    MAX_ARRAY_BYTES = 1 << 27,
};

bool origin_spend(struct origin_context *context, uint64_t steps)
{
    context->failed = context->failed || !flow_spend(context->program, steps, context->error);
    return !context->failed;
}

void *origin_array(struct origin_context *context, size_t count, size_t element_size)
{
    void *array = context->failed ? NULL : array_new(count, element_size, context->error);

    context->failed = !array;
    return array;
}

void *origin_grow(struct origin_context *context, void *array, size_t *count, size_t element_size)
{
    bool has_room = origin_spend(context, 1) &&
                    (*count * element_size < MAX_ARRAY_BYTES ||
                     error_set(context->error, REASON_LIMIT,
                               "following one function's pointers takes too much memory"));
    void *element = has_room ? array_grow(array, count, element_size, context->error) : NULL;

    context->failed = !element;
    return element;
}

void origin_add(struct origin_context *context, struct flow_list *list, uint32_t item)
{
    context->failed = context->failed || !flow_list_add(list, item, context->error);
}

bool origin_each_note(struct origin_context *context, enum nvinfo_attribute attribute,
                      void (*visit)(void *data, struct bytes note), void *data)
{
    const struct cubin_section *sections = context->program->cubin.sections;
    struct bytes records = sections[sections[context->unit->section].info_section].data;
    struct nvinfo_record record;
    struct bytes note;
    bool found = false;

    for (size_t cursor = 0; nvinfo_next(records, &cursor, &record) && origin_spend(context, 1);) {
        for (size_t at = 0; record.attribute == attribute && origin_spend(context, 1) &&
                            bytes_slice(record.payload, at, sizeof(uint64_t), &note);
             at += note.size) {
            visit(data, note);
            found = true;
        }
    }
    return found;
}
