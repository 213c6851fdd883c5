#include "shim/module.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/crypto.h"
#include "shim/bounds/plan.h"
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

static bool derive_param(struct edition *edition, struct error *error)
{
    static const uint8_t purpose[] = "warpguard return token";
    const struct bytes parts[] = {{purpose, sizeof(purpose)},
                                  {edition->digest.bytes, DIGEST_BYTES}};
    uint8_t secret[CRYPTO_HASH_BYTES];
    uint8_t tag[CRYPTO_HASH_BYTES];
    bool ok = copy_secret(secret, error) && crypto_hmac((struct bytes){secret, sizeof(secret)},
                                                        parts, ARRAY_LENGTH(parts), tag, error);

    if (ok) {
        memcpy(edition->param.key, tag, sizeof(edition->param.key));
        double_key(edition->param.key, edition->param.subkey);
        edition->param.mode = process_enforces() ? PRIVATE_MODE_TRAP : PRIVATE_MODE_CONTINUE;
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

bool edition_take_roster(struct edition *edition, struct buffer *encoded, struct error *error)
{
    edition->roster_bytes = *encoded;
    *encoded = (struct buffer){0};
    if (!roster_decode(buffer_bytes(&edition->roster_bytes), &edition->roster, error))
        return false;

    size_t count = edition->roster.kernel_count;

    edition->kernels = array_new(count, sizeof(*edition->kernels), error);
    if (!edition->kernels)
        return false;
    for (size_t i = 0; i < count; i++) {
        edition->kernels[i].layout = &edition->roster.kernels[i];
        edition->kernels[i].edition = edition;
    }
    qsort(edition->kernels, count, sizeof(*edition->kernels), compare_kernels);
    return count == 0 || derive_param(edition, error);
}

struct kernel *edition_find_kernel(const struct edition *edition, const char *name)
{
    const struct roster_kernel layout = {.name = name};
    const struct kernel wanted = {.layout = &layout};

    if (!edition->kernels)
        return NULL;
    return bsearch(&wanted, edition->kernels, edition->roster.kernel_count, sizeof(wanted),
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
    for (; module->edition_count > 0; module->edition_count--) {
        struct edition *edition = &module->editions[module->edition_count - 1];

        for (size_t i = 0; edition->kernels && i < edition->roster.kernel_count; i++) {
            free_node_views(&edition->kernels[i]);
            plan_free(edition->kernels[i].plan);
        }
        free(edition->kernels);
        roster_free(&edition->roster);
        buffer_free(&edition->roster_bytes);
        crypto_wipe(edition, sizeof(*edition));
    }
}
