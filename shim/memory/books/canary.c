#include "shim/memory/books/canary.h"

#include <string.h>

#include "common/crypto.h"

bool canary_derive(const uint8_t key[CANARY_KEY_BYTES], uint64_t start, uint32_t *canary,
                   struct error *error)
{
    uint8_t address[sizeof(start)];
    uint8_t tag[CRYPTO_HASH_BYTES];

    store_u64(address, start);
    if (!crypto_hmac((struct bytes){key, CANARY_KEY_BYTES},
                     &(struct bytes){address, sizeof(address)}, 1, tag, error))
        return false;
    *canary = 0;
    for (size_t i = 0; i < sizeof(*canary); i++)
        *canary = *canary << 8 | (1 + load_u32(tag + 4 * i) % 0xfe);
    return true;
}

void canary_ranges(const struct allocation *allocation, struct range pages,
                   struct range ranges[CANARY_RANGES])
{
    uint64_t low = allocation->span.low > pages.low ? allocation->span.low : pages.low;
    uint64_t high = allocation->span.high < pages.high ? allocation->span.high : pages.high;
    uint64_t end = allocation->start + (allocation->is_freed ? 0 : allocation->size);

    ranges[0] = (struct range){low, allocation->start};
    ranges[1] = (struct range){end, high};
}

struct range canary_damage(uint32_t canary, struct range range, const uint8_t *content)
{
    size_t size = range.high - range.low;
    size_t period = size < sizeof(canary) ? size : sizeof(canary);
    struct range damage = {0};
    size_t right = 0;

    while (right < period && content[right] == canary_byte(canary, range.low + right))
        right++;
    /* The usual case, at the speed of memcmp: the first word is right, and the rest repeats it. */
    if (right == period && memcmp(content, content + period, size - period) == 0)
        return damage;
    for (size_t i = 0; i < size; i++) {
        if (content[i] == canary_byte(canary, range.low + i))
            continue;
        if (!damage.high)
            damage.low = range.low + i;
        damage.high = range.low + i + 1;
    }
    return damage;
}
