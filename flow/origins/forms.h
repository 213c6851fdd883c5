/* The high word of an address, as a sum of the words in it that may be pointers. */
#ifndef WARPGUARD_FLOW_ORIGINS_FORMS_H
#define WARPGUARD_FLOW_ORIGINS_FORMS_H

#include "flow/origins/nodes.h"

enum term_kind {
    TERM_PARAMETER, /* its offset among the parameters */
    TERM_VARIABLE,  /* a symbol */
    TERM_BANK,      /* a bank << TERM_BANK_SHIFT, and the pair's offset in it */
    TERM_DRIVER,    /* the slot of bank 0 that has the high word */
    TERM_WINDOW,    /* of shared or local memory */
    /* The rest are nodes, and may differ each time that they are passed. */
    TERM_ROOT,  /* known only by its value */
    TERM_MERGE, /* of inputs that have different forms */
};

enum {
    TERM_KIND_SHIFT = 29,
    TERM_BANK_SHIFT = 20,
    FORM_MAX_TERMS = 8,
};

struct term {
    uint32_t key; /* its kind, and which one it is */
    int32_t factor;
};

struct form {
    bool is_null;   /* or undefined */
    bool is_lost;   /* it has terms that are not listed */
    bool is_opaque; /* it has a word that was not followed, which may be a pointer */
    uint8_t count;
    struct term terms[FORM_MAX_TERMS]; /* by key */
};

struct forms {
    struct nodes *nodes;
    struct form_record *records;
    size_t record_count;
    struct flow_list steps; /* the keys of terms that a loop adds on each turn, unrolled or not */
    struct flow_list path;  /* room to work in */
    struct flow_list open;
};

void forms_free(struct forms *forms);
struct form form_of(struct forms *forms, uint32_t node);

/* `factor` is 1 or -1. */
void form_add(struct form *form, const struct form *added, int32_t factor);
void form_add_term(struct form *form, struct term term);

static inline uint32_t term_key(enum term_kind kind, uint32_t which)
{
    return (uint32_t)kind << TERM_KIND_SHIFT | which;
}

static inline enum term_kind term_kind(uint32_t key)
{
    return key >> TERM_KIND_SHIFT;
}

static inline uint32_t term_which(uint32_t key)
{
    return key & ((UINT32_C(1) << TERM_KIND_SHIFT) - 1);
}

static inline bool form_varies(const struct form *form)
{
    return form->count && term_kind(form->terms[form->count - 1].key) >= TERM_ROOT;
}

#endif
