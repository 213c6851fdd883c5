#include "flow/digest.h"

static bool add_pair(struct buffer *words, uint32_t first, uint32_t second, struct error *error)
{
    uint8_t pair[8];

    store_u32(pair, first);
    store_u32(pair + 4, second);
    return buffer_append(words, pair, sizeof(pair), error);
}

static bool add_site(const struct flow_program *program, const struct flow_site *site,
                     struct buffer *words, struct error *error)
{
    uint32_t count = (uint32_t)flow_target_count(program, site);
    bool added = add_pair(words, site->site_class, flow_unit_of(program, site)->section, error) &&
                 add_pair(words, site->offset, count, error);

    for (size_t i = 0; added && i < count; i++) {
        struct flow_place target = flow_target(program, site, i);

        added = add_pair(words, target.section, target.offset, error);
    }
    return added;
}

bool flow_policy_digest(const struct flow_program *program, enum profile profile,
                        struct digest *digest, struct error *error)
{
    struct buffer words = {0};
    bool computed = buffer_append(&words, NULL, sizeof(uint32_t), error);

    if (computed)
        store_u32(words.data, profile);
    for (size_t i = 0; computed && i < program->site_count; i++) {
        if (program->sites[i].site_class != SITE_DIRECT_CALL)
            computed = add_site(program, &program->sites[i], &words, error);
    }
    computed = computed && digest_compute(buffer_bytes(&words), digest, error);
    buffer_free(&words);
    return computed;
}
