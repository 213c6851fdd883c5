/* Bounded views of untrusted bytes, and growable buffers and arrays. */
#ifndef WARPGUARD_COMMON_BYTES_H
#define WARPGUARD_COMMON_BYTES_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"

/* Borrowed bytes. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Owned bytes. A zeroed buffer is empty. */
struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Little-endian access at any alignment. The caller has checked the bounds. */
static inline uint16_t load_u16(const uint8_t *at)
{
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t load_u32(const uint8_t *at)
{
    return load_u16(at) | (uint32_t)load_u16(at + 2) << 16;
}

static inline uint64_t load_u64(const uint8_t *at)
{
    return load_u32(at) | (uint64_t)load_u32(at + 4) << 32;
}

static inline void store_u16(uint8_t *at, uint16_t value)
{
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
}

static inline void store_u32(uint8_t *at, uint32_t value)
{
    store_u16(at, (uint16_t)value);
    store_u16(at + 2, (uint16_t)(value >> 16));
}

static inline void store_u64(uint8_t *at, uint64_t value)
{
    store_u32(at, (uint32_t)value);
    store_u32(at + 4, (uint32_t)(value >> 32));
}

/* `alignment` is not zero. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

/* False if the range does not lie wholly inside `whole`. */
MUST_CHECK bool bytes_slice(struct bytes whole, uint64_t offset, uint64_t size, struct bytes *part);
bool bytes_equal(struct bytes left, struct bytes right);

/* `text` has room for 2 * size + 1 characters. */
void bytes_to_hex(const uint8_t *data, size_t size, char *text);
/* False unless `text` is exactly 2 * size hex digits, of either case. */
MUST_CHECK bool bytes_from_hex(const char *text, uint8_t *data, size_t size);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

MUST_CHECK bool buffer_reserve(struct buffer *buffer, size_t capacity, struct error *error);
/* Appends zeros if `data` is NULL. */
MUST_CHECK bool buffer_append(struct buffer *buffer, const void *data, size_t size,
                              struct error *error);
void buffer_free(struct buffer *buffer);

/*
 * Adds one zeroed element to a heap array and returns it, or NULL with `error` set. `array` is the
 * address of the array's pointer. The capacity follows from the count, so the array must start
 * empty and grow only through this call.
 */
MUST_CHECK void *array_grow(void *array, size_t *count, size_t element_size, struct error *error);
#define ARRAY_PUSH(array, count, error) array_grow(&(array), &(count), sizeof(*(array)), error)

/* qsort must not be given the NULL of an empty array. */
#define ARRAY_SORT(array, count, compare)                                                          \
    ((count) ? qsort(array, count, sizeof(*(array)), compare) : (void)0)
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

/* calloc that sets `error`, and gives a valid pointer for zero elements too. */
MUST_CHECK void *array_new(size_t count, size_t element_size, struct error *error);

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#endif
