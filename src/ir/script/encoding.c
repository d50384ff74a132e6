#include "ir/script/encoding.h"

#include <string.h>

enum { MAX_SOURCE_BYTES = 8 << 20 };

void check_is_text(Ctx *cx, Bytes file, const char *what)
{
    if (file.size > MAX_SOURCE_BYTES)
        fail(cx, NO_LOC, "the %s is larger than %d MiB", what, MAX_SOURCE_BYTES >> 20);
    if (file.size < 2)
        return;
    if (memcmp(file.at, "\xFF\xFE", 2) == 0 || memcmp(file.at, "\xFE\xFF", 2) == 0 || !file.at[0] != !file.at[1])
        fail(cx, (Loc){1, 1}, "the %s is UTF-16 or UTF-32 text; save it as UTF-8", what);
    if (memchr(file.at, '\0', file.size))
        fail(cx, (Loc){1, 1}, "the %s holds NUL bytes, so it is not UTF-8 text", what);
}

/* 0 if no character starts here. The C library's decoders follow the host's locale. */
static int character_length(const unsigned char *at)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*at < 0xC0 || *at >= 0xF8)
        return *at < 0x80;
    int length = 2 + (*at >= 0xE0) + (*at >= 0xF0);
    uint32_t code = *at & 0x7FU >> length;
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xC0U) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3FU);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

void check_is_utf8(Ctx *cx, const char *text, Loc loc)
{
    while (*text) {
        int length = character_length((const unsigned char *)text);
        if (!length)
            fail(cx, loc, "this is not UTF-8 text; save the file as UTF-8");
        text += length;
    }
}
