/*
 * The encoded form is a sequence of little-endian u32 values and NUL-terminated strings:
 *
 *     version, gap_count, inexact_count, kernel_count, site_count
 *     each kernel: param_count, param_bytes, private_offset, added_stack_bytes, name,
 *                  and from version 2, identity
 *     each site:   id, site_class | SITE_ALWAYS_TRAPS if so, offset, function, source
 *     from version 3: first_site_number, export_count, and each export's tag
 *     from version 4: what roster_bounds.c describes
 *
 * A roster has the lowest version that can hold it, so that a manifest always gives the same bytes.
 */
#include "abi/roster.h"

#include <stdlib.h>

#include "abi/private_param.h"
#include "abi/roster_bounds.h"
#include "abi/wire.h"

enum {
    ROSTER_VERSION = 4,
    SMALLEST_ITEM_BYTES = 14,
    SITE_ALWAYS_TRAPS = 0x100,
};

static bool put_kernel(struct buffer *out, uint32_t version, const struct roster_kernel *kernel,
                       struct error *error)
{
    return put_u32(out, kernel->param_count, error) && put_u32(out, kernel->param_bytes, error) &&
           put_u32(out, kernel->private_offset, error) &&
           put_u32(out, kernel->added_stack_bytes, error) && put_string(out, kernel->name, error) &&
           (version < 2 || put_u32(out, kernel->identity, error));
}

static bool put_site(struct buffer *out, const struct roster_site *site, struct error *error)
{
    uint32_t kind = site->site_class | (site->always_traps ? SITE_ALWAYS_TRAPS : 0);

    return put_u32(out, site->id, error) && put_u32(out, kind, error) &&
           put_u32(out, site->offset, error) && put_string(out, site->function, error) &&
           put_string(out, site->source, error);
}

static bool put_exports(struct buffer *out, const struct roster *roster, struct error *error)
{
    bool ok = put_u32(out, roster->first_site_number, error) &&
              put_u32(out, (uint32_t)roster->export_count, error);

    for (size_t i = 0; ok && i < roster->export_count; i++)
        ok = put_u32(out, roster->export_tags[i], error);
    return ok;
}

static uint32_t lowest_version(const struct roster *roster)
{
    if (roster->bounds != BOUNDS_OFF)
        return 4;
    if (roster->export_count > 0)
        return 3;
    for (size_t i = 0; i < roster->kernel_count; i++) {
        if (roster->kernels[i].identity)
            return 2;
    }
    return 1;
}

bool roster_encode(const struct roster *roster, struct buffer *out, struct error *error)
{
    if (roster->kernel_count > UINT32_MAX || roster->site_count > UINT32_MAX)
        return error_set(error, REASON_LIMIT, "too many kernels or sites for a roster");

    uint32_t version = lowest_version(roster);
    bool ok = put_u32(out, version, error) && put_u32(out, roster->gap_count, error) &&
              put_u32(out, roster->inexact_count, error) &&
              put_u32(out, (uint32_t)roster->kernel_count, error) &&
              put_u32(out, (uint32_t)roster->site_count, error);

    for (size_t i = 0; ok && i < roster->kernel_count; i++)
        ok = put_kernel(out, version, &roster->kernels[i], error);
    for (size_t i = 0; ok && i < roster->site_count; i++)
        ok = put_site(out, &roster->sites[i], error);
    return ok && (version < 3 || put_exports(out, roster, error)) &&
           (version < 4 || roster_put_bounds(out, roster, error));
}

/* The shim sizes its launch buffers by these bounds. */
static bool layout_is_possible(const struct roster_kernel *kernel)
{
    return kernel->private_offset % PRIVATE_PARAM_ALIGNMENT == 0 &&
           kernel->private_offset <=
               ROSTER_MAX_PARAM_BYTES - private_param_bytes(kernel->identity) &&
           kernel->param_bytes <= kernel->private_offset &&
           kernel->param_count <= ROSTER_MAX_PARAM_COUNT;
}

static bool take_kernel(struct bytes *rest, uint32_t version, struct roster_kernel *kernel)
{
    return take_u32(rest, &kernel->param_count) && take_u32(rest, &kernel->param_bytes) &&
           take_u32(rest, &kernel->private_offset) && take_u32(rest, &kernel->added_stack_bytes) &&
           take_string(rest, &kernel->name) && (version < 2 || take_u32(rest, &kernel->identity)) &&
           layout_is_possible(kernel);
}

static bool take_site(struct bytes *rest, struct roster_site *site)
{
    uint32_t kind;

    if (!take_u32(rest, &site->id) || !take_u32(rest, &kind))
        return false;
    site->always_traps = kind & SITE_ALWAYS_TRAPS;
    kind &= ~(uint32_t)SITE_ALWAYS_TRAPS;
    if (kind >= SITE_CLASS_COUNT)
        return false;
    site->site_class = (enum site_class)kind;
    return take_u32(rest, &site->offset) && take_string(rest, &site->function) &&
           take_string(rest, &site->source);
}

static bool take_exports(struct bytes *rest, struct roster *roster, struct error *error)
{
    uint32_t count;

    if (!take_u32(rest, &roster->first_site_number) || !take_u32(rest, &count) ||
        count > rest->size / sizeof(uint32_t))
        return roster_malformed(error);
    roster->export_tags = array_new(count, sizeof(*roster->export_tags), error);
    while (roster->export_tags && roster->export_count < count)
        if (!take_u32(rest, &roster->export_tags[roster->export_count++]))
            return roster_malformed(error);
    return roster->export_tags != NULL;
}

static bool take_roster(struct bytes rest, struct roster *roster, struct error *error)
{
    uint32_t version;
    uint32_t kernel_count;
    uint32_t site_count;

    if (!take_u32(&rest, &version) || version == 0)
        return roster_malformed(error);
    if (version > ROSTER_VERSION)
        return error_set(error, REASON_NEWER_FORMAT,
                         "the roster has version %u, and this WarpGuard reads up to %d", version,
                         ROSTER_VERSION);
    if (!take_u32(&rest, &roster->gap_count) || !take_u32(&rest, &roster->inexact_count) ||
        !take_u32(&rest, &kernel_count) || !take_u32(&rest, &site_count) ||
        (uint64_t)kernel_count + site_count > rest.size / SMALLEST_ITEM_BYTES)
        return roster_malformed(error);

    roster->kernels = array_new(kernel_count, sizeof(*roster->kernels), error);
    roster->sites = array_new(site_count, sizeof(*roster->sites), error);
    if (!roster->kernels || !roster->sites)
        return false;
    while (roster->kernel_count < kernel_count)
        if (!take_kernel(&rest, version, &roster->kernels[roster->kernel_count++]))
            return roster_malformed(error);
    while (roster->site_count < site_count)
        if (!take_site(&rest, &roster->sites[roster->site_count++]))
            return roster_malformed(error);
    if ((version >= 3 && !take_exports(&rest, roster, error)) ||
        (version >= 4 && !roster_take_bounds(&rest, roster, error)))
        return false;
    return rest.size == 0 || roster_malformed(error);
}

bool roster_decode(struct bytes encoded, struct roster *roster, struct error *error)
{
    *roster = (struct roster){0};
    if (take_roster(encoded, roster, error))
        return true;
    roster_free(roster);
    return false;
}

void roster_free(struct roster *roster)
{
    free(roster->kernels);
    free(roster->sites);
    free(roster->export_tags);
    free(roster->variables);
    free(roster->origins);
    free(roster->limits);
    *roster = (struct roster){0};
}
