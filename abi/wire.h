/* The values that a roster is made of: little-endian u32s and NUL-terminated strings. */
#ifndef WARPGUARD_ABI_WIRE_H
#define WARPGUARD_ABI_WIRE_H

#include <string.h>

#include "common/bytes.h"

/* In place of the index of the kernel whose name a function has. */
#define ROSTER_NO_KERNEL UINT32_MAX

static inline bool put_u32(struct buffer *out, uint32_t value, struct error *error)
{
    uint8_t bytes[4];

    store_u32(bytes, value);
    return buffer_append(out, bytes, sizeof(bytes), error);
}

static inline bool put_string(struct buffer *out, const char *text, struct error *error)
{
    return buffer_append(out, text, strlen(text) + 1, error);
}

/* Its size, and then the bytes. */
static inline bool put_bytes(struct buffer *out, struct bytes bytes, struct error *error)
{
    return put_u32(out, (uint32_t)bytes.size, error) &&
           buffer_append(out, bytes.data, bytes.size, error);
}

static inline bool take_u32(struct bytes *rest, uint32_t *value)
{
    if (rest->size < 4)
        return false;
    *value = load_u32(rest->data);
    return bytes_slice(*rest, 4, rest->size - 4, rest);
}

static inline bool take_string(struct bytes *rest, const char **text)
{
    *text = (const char *)rest->data;

    size_t size = rest->size ? strnlen(*text, rest->size) + 1 : 1;

    return size <= rest->size && bytes_slice(*rest, size, rest->size - size, rest);
}

static inline bool take_bytes(struct bytes *rest, struct bytes *bytes)
{
    uint32_t size;

    return take_u32(rest, &size) && bytes_slice(*rest, 0, size, bytes) &&
           bytes_slice(*rest, size, rest->size - size, rest);
}

static inline bool roster_malformed(struct error *error)
{
    return error_set(error, REASON_BAD_MANIFEST, "the roster is malformed");
}

#endif
