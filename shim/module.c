#include "shim/module.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/crypto.h"
#include "shim/process.h"

/* The process's entropy. A forked child draws its own. */
static bool copy_secret(uint8_t copy[CRYPTO_HASH_BYTES], struct error *error)
{
    static uint8_t secret[CRYPTO_HASH_BYTES];
    static pid_t owner;

    process_lock();

    bool ok = owner == getpid() || crypto_random(secret, sizeof(secret), error);

    if (ok) {
        owner = getpid();
        memcpy(copy, secret, sizeof(secret));
    }
    process_unlock();
    return ok;
}

/* Multiplies by x modulo x^128 + x^7 + x^2 + x + 1. */
static void double_key(const uint32_t key[4], uint32_t doubled[4])
{
    doubled[0] = key[0] << 1 ^ (key[3] >> 31) * 0x87;
    for (size_t i = 1; i < 4; i++)
        doubled[i] = key[i] << 1 | key[i - 1] >> 31;
}

static bool derive_param(struct unit *unit, struct error *error)
{
    static const uint8_t purpose[] = "warpguard return token";
    const struct bytes parts[] = {{purpose, sizeof(purpose)}, {unit->digest.bytes, DIGEST_BYTES}};
    uint8_t secret[CRYPTO_HASH_BYTES];
    uint8_t tag[CRYPTO_HASH_BYTES];
    bool ok = copy_secret(secret, error) && crypto_hmac((struct bytes){secret, sizeof(secret)},
                                                        parts, ARRAY_LENGTH(parts), tag, error);

    if (ok) {
        memcpy(unit->param.key, tag, sizeof(unit->param.key));
        double_key(unit->param.key, unit->param.subkey);
        unit->param.mode = process_enforces() ? PRIVATE_MODE_TRAP : PRIVATE_MODE_CONTINUE;
    }
    crypto_wipe(secret, sizeof(secret));
    crypto_wipe(tag, sizeof(tag));
    return ok;
}

static int compare_kernels(const void *left, const void *right)
{
    return strcmp(((const struct kernel *)left)->layout->name,
                  ((const struct kernel *)right)->layout->name);
}

bool unit_take_roster(struct unit *unit, struct buffer *encoded, struct error *error)
{
    unit->roster_bytes = *encoded;
    *encoded = (struct buffer){0};
    if (!roster_decode(buffer_bytes(&unit->roster_bytes), &unit->roster, error))
        return false;

    size_t count = unit->roster.kernel_count;

    unit->kernels = array_new(count, sizeof(*unit->kernels), error);
    if (!unit->kernels)
        return false;
    for (size_t i = 0; i < count; i++) {
        unit->kernels[i].layout = &unit->roster.kernels[i];
        unit->kernels[i].unit = unit;
    }
    qsort(unit->kernels, count, sizeof(*unit->kernels), compare_kernels);
    return count == 0 || derive_param(unit, error);
}

struct kernel *unit_find_kernel(const struct unit *unit, const char *name)
{
    const struct roster_kernel layout = {.name = name};
    const struct kernel wanted = {.layout = &layout};

    if (!unit->kernels)
        return NULL;
    return bsearch(&wanted, unit->kernels, unit->roster.kernel_count, sizeof(wanted),
                   compare_kernels);
}

static void free_node_views(struct kernel *kernel)
{
    while (kernel->node_views) {
        struct node_view *view = kernel->node_views;

        kernel->node_views = view->next;
        free(view);
    }
}

void module_clear(struct module *module)
{
    for (; module->unit_count > 0; module->unit_count--) {
        struct unit *unit = &module->units[module->unit_count - 1];

        for (size_t i = 0; unit->kernels && i < unit->roster.kernel_count; i++)
            free_node_views(&unit->kernels[i]);
        free(unit->kernels);
        roster_free(&unit->roster);
        buffer_free(&unit->roster_bytes);
        crypto_wipe(unit, sizeof(*unit));
    }
}
