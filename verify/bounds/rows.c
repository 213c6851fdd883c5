/* Indexes into a row of limits, of which a kernel that chooses its tensor map has one. */
#include "verify/bounds/rows.h"

#include "abi/tensor_map.h"

uint32_t count_places(const struct terms *terms, const struct knowledge *known, term index)
{
    struct term_node below;

    for (uint32_t i = 0; i < known->count; i++) {
        if (knowledge_has(terms, known, i, TERM_LESS, true, &below) && below.a == index &&
            term_node(terms, below.b).kind == TERM_CONSTANT)
            return term_node(terms, below.b).a;
    }
    return 0;
}

term word_index(struct terms *terms, term offset)
{
    term index = term_node(terms, offset).a;

    return term_node(terms, offset).kind == TERM_SHIFT_LEFT &&
                   offset == term_by(terms, TERM_SHIFT_LEFT, index, 2)
               ? index
               : NO_TERM;
}

bool stays_in_row(struct terms *terms, term offset)
{
    struct term_node select = term_node(terms, offset);
    struct knowledge known;

    if (select.kind != TERM_SELECT || term_node(terms, select.b).b != term_constant(terms, 0))
        return false;
    known.count = 0;
    knowledge_assume(terms, &known, select.a, true);

    uint32_t count = count_places(terms, &known, word_index(terms, term_node(terms, select.b).a));

    return count > 0 && count <= MAP_MOST_PLACES;
}
