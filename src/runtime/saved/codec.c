#include "runtime/saved/codec.h"

#include <string.h>
#include <xxhash.h>

static const char MAGIC[8] = "\x89tirc\r\n";
enum { FORMAT_VERSION = 1, MAX_CODEC_DEPTH = 2000 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the header and the lengths of records are copied as they are");

typedef struct {
    char magic[sizeof MAGIC];
    uint64_t version;
    XXH128_canonical_t checksum; /* of all that follows */
} Header;

static _Noreturn void refuse_damage(Ctx *cx, const char *cause)
{
    fail(cx, NO_LOC, "the saved module is damaged: %s", cause);
}

static _Noreturn void refuse_later_version(Ctx *cx)
{
    fail(cx, NO_LOC, "the saved module needs a later version of tirc");
}

void expect_in_range(const Codec *codec, bool condition, const char *what)
{
    if (!condition)
        fail(codec->cx, NO_LOC, "%s: `%s` is out of range",
             codec->is_reading ? "the saved module is damaged" : "the module cannot be saved", what);
}

static size_t bytes_left(const Codec *codec)
{
    return (size_t)(codec->end - codec->next);
}

static const uint8_t *take_bytes(Codec *codec, size_t size)
{
    if (size > bytes_left(codec))
        refuse_damage(codec->cx, "a record ends too soon");
    codec->next += size;
    return codec->next - size;
}

static void write_integer(Codec *codec, int64_t value)
{
    uint64_t rest = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    do {
        char byte = (char)((rest & 0x7f) | (rest > 0x7f ? 0x80 : 0));
        text_append(codec->cx, &codec->written, &byte, 1);
        rest >>= 7;
    } while (rest);
}

/* A field that an earlier version did not write is 0. */
static int64_t read_integer(Codec *codec)
{
    uint64_t bits = 0;
    uint8_t byte = bytes_left(codec) ? 0x80 : 0;
    for (int shift = 0; byte & 0x80; shift += 7) {
        expect_in_range(codec, shift < 64, "an integer");
        byte = *take_bytes(codec, 1);
        bits |= (uint64_t)(byte & 0x7f) << shift;
    }
    return (int64_t)(bits >> 1 ^ (0 - (bits & 1)));
}

int64_t transfer_integer(Codec *codec, int64_t value, int64_t least, int64_t most, const char *what)
{
    if (codec->is_reading)
        value = read_integer(codec);
    else
        write_integer(codec, value);
    expect_in_range(codec, value >= least && value <= most, what);
    return value;
}

void transfer_bytes(Codec *codec, Bytes *bytes)
{
    size_t size = (size_t)transfer_integer(codec, (int64_t)bytes->size, 0, INT_MAX, "a length");
    if (codec->is_reading) {
        const uint8_t *start = take_bytes(codec, size);
        *bytes = (Bytes){memcpy(ctx_alloc(codec->cx, size + 1, 1), start, size), size};
    } else {
        text_append(codec->cx, &codec->written, bytes->at, size);
    }
}

void transfer_text(Codec *codec, const char **text)
{
    Bytes bytes = *text ? (Bytes){*text, strlen(*text)} : (Bytes){"", 0};
    transfer_bytes(codec, &bytes);
    if (codec->is_reading) {
        expect_in_range(codec, strlen(bytes.at) == bytes.size, "a text");
        *text = bytes.at;
    }
}

void transfer_name(Codec *codec, void *name)
{
    transfer_text(codec, (const char **)name);
}

void transfer_type(Codec *codec, DType *type)
{
    TypeName written = type_name(*type);
    const char *name = written.text;
    transfer_text(codec, &name);
    if (codec->is_reading)
        expect_in_range(codec, parse_type(name, type) && element_bytes(*type) > 0, "a type");
}

void transfer_nested(Codec *codec, Transfer *transfer, void *item)
{
    expect_in_range(codec, ++codec->depth <= MAX_CODEC_DEPTH, "the depth of nesting");
    transfer(codec, item);
    codec->depth--;
}

static void write_record(Codec *codec, Transfer *transfer, void *item)
{
    uint32_t length = 0;
    text_append(codec->cx, &codec->written, (const char *)&length, sizeof length);
    int start = codec->written.count;
    transfer_nested(codec, transfer, item);
    length = (uint32_t)(codec->written.count - start);
    memcpy(codec->written.at + start - sizeof length, &length, sizeof length);
}

/* A field that a later version added is harmless while it is 0. */
static void read_record(Codec *codec, Transfer *transfer, void *item)
{
    uint32_t length = 0;
    memcpy(&length, take_bytes(codec, sizeof length), sizeof length);
    const uint8_t *outer_end = codec->end;
    codec->next = take_bytes(codec, length);
    codec->end = codec->next + length;
    transfer_nested(codec, transfer, item);
    while (bytes_left(codec))
        if (*take_bytes(codec, 1))
            refuse_later_version(codec->cx);
    codec->end = outer_end;
}

void transfer_record(Codec *codec, Transfer *transfer, void *item)
{
    (codec->is_reading ? read_record : write_record)(codec, transfer, item);
}

void skip_record(Codec *codec)
{
    codec->next = codec->end;
}

void transfer_list(Codec *codec, void *items, int *count, size_t size, Transfer *transfer)
{
    char **first = (char **)items;
    TRANSFER(codec, *count, 0, codec->is_reading ? (int64_t)(bytes_left(codec) / sizeof(uint32_t)) : INT_MAX);
    if (codec->is_reading)
        *first = ctx_alloc(codec->cx, (size_t)*count, size);
    for (int i = 0; i < *count; i++)
        transfer_record(codec, transfer, *first + (size_t)i * size);
}

static XXH128_canonical_t checksum_of(Bytes file)
{
    XXH128_canonical_t checksum;
    XXH128_canonicalFromHash(&checksum, XXH3_128bits(file.at + sizeof(Header), file.size - sizeof(Header)));
    return checksum;
}

Bytes encode_file(Ctx *cx, Transfer *transfer, const void *item)
{
    Codec codec = {.cx = cx};
    Header header = {.version = FORMAT_VERSION};
    text_append(cx, &codec.written, (const char *)&header, sizeof header);
    transfer_record(&codec, transfer, (void *)item);
    Bytes file = {codec.written.at, (size_t)codec.written.count};
    memcpy(header.magic, MAGIC, sizeof MAGIC);
    header.checksum = checksum_of(file);
    memcpy(codec.written.at, &header, sizeof header);
    return file;
}

void decode_file(Ctx *cx, Bytes file, Transfer *transfer, void *item)
{
    Header header;
    size_t name_bytes = strcspn(MAGIC, "\r");
    if (file.size < name_bytes || memcmp(file.at, MAGIC, name_bytes) != 0)
        fail(cx, NO_LOC, "this is not a saved module");
    if (file.size < sizeof header || file.size > INT_MAX)
        refuse_damage(cx, "its size is impossible");
    memcpy(&header, file.at, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0)
        refuse_damage(cx, "its line ends have changed, as if it had been copied as text");
    if (header.version != FORMAT_VERSION)
        refuse_later_version(cx);
    XXH128_canonical_t checksum = checksum_of(file);
    if (memcmp(&checksum, &header.checksum, sizeof checksum) != 0)
        refuse_damage(cx, "its checksum is wrong");
    const uint8_t *start = (const uint8_t *)file.at;
    Codec codec = {.cx = cx, .is_reading = true, .next = start + sizeof header, .end = start + file.size};
    transfer_record(&codec, transfer, item);
    if (bytes_left(&codec))
        refuse_damage(cx, "something follows its end");
}
