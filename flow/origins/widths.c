#include "flow/origins/widths.h"

enum {
    WORD_BYTES = 4,
};

static int compare_offset(const void *offset, const void *pointer)
{
    return COMPARE(*(const uint32_t *)offset, ((const struct flow_pointer *)pointer)->offset);
}

/* The compiler loads a whole aligned vector for some of its bytes, and lists which. */
static void narrow_vector(void *data, struct bytes note)
{
    struct flow_origins *origins = data;
    uint32_t offset = load_u32(note.data);
    uint32_t used = load_u32(note.data + WORD_BYTES);
    struct flow_pointer *pointer = bsearch(&offset, origins->pointers, origins->pointer_count,
                                           sizeof(*pointer), compare_offset);
    uint32_t needed_bytes = used ? (uint32_t)(32 - __builtin_clz(used)) : UINT32_MAX;

    if (pointer && !pointer->stores && needed_bytes < pointer->needed_bytes)
        pointer->needed_bytes = needed_bytes;
}

static bool is_masked(struct nodes *nodes, uint32_t index, uint32_t mask, uint32_t ignored)
{
    struct node node = node_at(nodes, node_original(nodes, index, true));

    if (node.kind != NODE_LOGIC || node.value != LOGIC_A_AND_B)
        return false;

    struct node number =
        node_at(nodes, node_original(nodes, node_input(nodes, &node, 1).node, true));

    return number.kind == NODE_NUMBER && (number.value | ignored) == mask;
}

/* As p & ~3, or as p - (p & 3). */
static bool is_rounded_down(struct nodes *nodes, uint32_t index)
{
    struct node node = node_at(nodes, index);
    bool rounded = is_masked(nodes, index, ~UINT32_C(2), 1);

    for (uint32_t i = 0; node.kind == NODE_SUM && i < node.input_count; i++) {
        struct node_input input = node_input(nodes, &node, i);

        rounded |= input.factor == UINT32_MAX && is_masked(nodes, input.node, 3, 1);
    }
    return rounded;
}

static uint32_t low_word(struct nodes *nodes, const struct address *address)
{
    const struct sass_access *access = &address->access;
    uint32_t reg = access->base_words ? access->base : access->uniform_base;

    return address->time && access->size_bytes == WORD_BYTES && reg != SASS_NO_REGISTER
               ? node_original(nodes, node_operand(nodes, reg, address->time), true)
               : NODE_UNKNOWN;
}

/* An atomic on a byte or a half loads the word around it, and then compares and swaps that. */
static void narrow_words(struct nodes *nodes, const struct address *addresses, size_t count,
                         struct flow_origins *origins)
{
    struct flow_list swapped = {0};

    for (size_t i = 0; i < count; i++) {
        if (addresses[i].access.needed_bytes < addresses[i].access.size_bytes)
            origin_add(nodes->context, &swapped, low_word(nodes, &addresses[i]));
    }
    flow_list_normalize(&swapped);
    for (size_t i = 0; i < count; i++) {
        uint32_t low = addresses[i].access.stores ? NODE_UNKNOWN : low_word(nodes, &addresses[i]);

        if (low != NODE_UNKNOWN && (flow_list_has(&swapped, low) || is_rounded_down(nodes, low)))
            origins->pointers[addresses[i].pointer].needed_bytes = 1;
    }
    free(swapped.items);
}

void widths_narrow(struct nodes *nodes, const struct address *addresses, size_t count,
                   struct flow_origins *origins)
{
    origin_each_note(nodes->context, NVINFO_USED_LOAD_BYTES, narrow_vector, origins);
    narrow_words(nodes, addresses, count, origins);
}
