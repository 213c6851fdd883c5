/* The part of common/log.h that needs no JSON library. */
#include "common/log.h"

/* These reorder the text around them, or start a line. */
static bool steers_layout(uint32_t point)
{
    return point == 0x61c || point == 0x200e || point == 0x200f ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

size_t log_printable_length(const char *character)
{
    static const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    const uint8_t *text = (const uint8_t *)character;

    if (text[0] < 0x80)
        return text[0] >= 0x20 && text[0] != 0x7f;

    size_t length = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));

    if (length < 2 || length > 4)
        return 0;

    uint32_t point = text[0] & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }

    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;

    return point >= lowest[length] && point <= 0x10ffff && !is_surrogate && !steers_layout(point)
               ? length
               : 0;
}

void log_make_printable(char *text)
{
    while (*text) {
        size_t length = log_printable_length(text);

        if (length == 0)
            *text = '?';
        text += length ? length : 1;
    }
}
