/* Reads kernels' parameters from the code that the driver is given. */
#include "stand_ins/machine.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_param(Signature *signature, int offset, int size)
{
    require(signature->count < MAX_PARAMS && size > 0 && (size <= 8 || size == TENSOR_MAP_BYTES),
            "a parameter that the stand-in cannot take");
    signature->offsets[signature->count] = offset;
    signature->sizes[signature->count++] = size;
}

bool find_ptx_kernel(const char *ptx, const char *name, Signature *signature)
{
    char heading[300];
    snprintf(heading, sizeof(heading), ".entry %s(", name);
    const char *at = strstr(ptx, heading);
    if (!at)
        return false;
    const char *end = strchr(at, ')');
    while ((at = strstr(at, ".param .")) && at < end) {
        /* Such as ".param .u64 .ptr .global .align 1 name," or ".param .align 2 .b8 name[2],". */
        at += strlen(".param ");
        if (strncmp(at, ".align", strlen(".align")) == 0)
            at = strchr(at + 1, '.');
        const char *stop = strpbrk(at, "[,)");
        long count = *stop == '[' ? strtol(stop + 1, NULL, 10) : 1;
        add_param(signature, 0, (int)(strtol(at + strlen(".u"), NULL, 10) / 8 * count));
    }
    return true;
}

/* AMD's metadata is MessagePack. For a map or an array, `number` counts the values that follow. */
typedef struct {
    uint64_t number;
    const char *text;
    bool is_container;
} Packed;

static uint64_t big_endian(const uint8_t **at, int size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | *(*at)++;
    return value;
}

static Packed unpack(const uint8_t **at)
{
    unsigned tag = *(*at)++;
    if (tag < 0x80 || tag == 0xc2 || tag == 0xc3)
        return (Packed){.number = tag < 0x80 ? tag : tag & 1};
    if (tag < 0xa0)
        return (Packed){.number = (uint64_t)(tag & 15) * (tag < 0x90 ? 2 : 1), .is_container = true};
    if (tag == 0xdc || tag == 0xde)
        return (Packed){.number = big_endian(at, 2) * (tag == 0xde ? 2 : 1), .is_container = true};
    if (tag >= 0xcc && tag <= 0xcf)
        return (Packed){.number = big_endian(at, 1 << (tag - 0xcc))};
    require(tag < 0xc0 || tag == 0xd9, "MessagePack tag %#x", tag);
    Packed string = {.number = tag == 0xd9 ? big_endian(at, 1) : tag & 31};
    string.text = (const char *)*at;
    *at += string.number;
    return string;
}

static const uint8_t *after(const uint8_t *at)
{
    for (uint64_t left = 1; left > 0; left--) {
        Packed value = unpack(&at);
        left += value.is_container ? value.number : 0;
    }
    return at;
}

static bool is_string(const uint8_t *at, const char *text)
{
    Packed value = unpack(&at);
    return value.text && value.number == strlen(text) && memcmp(value.text, text, value.number) == 0;
}

/* An absent member reads as 0, or as empty. */
static const uint8_t *member(const uint8_t *map, const char *key)
{
    static const uint8_t zero = 0;
    for (uint64_t left = unpack(&map).number; left > 0; left -= 2, map = after(after(map)))
        if (is_string(map, key))
            return after(map);
    return &zero;
}

static int number_member(const uint8_t *map, const char *key)
{
    const uint8_t *at = member(map, key);
    return (int)unpack(&at).number;
}

static const uint8_t *find_metadata(const char *image)
{
    enum { AMDGPU_METADATA = 32, PADDED_OWNER_BYTES = 8 };
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(image + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)(image + segments[i].p_offset);
        if (segments[i].p_type == PT_NOTE && note->n_type == AMDGPU_METADATA)
            return (const uint8_t *)(note + 1) + PADDED_OWNER_BYTES;
    }
    violation("the code object has no metadata");
}

bool find_amd_kernel(const char *code_object, const char *name, Signature *signature)
{
    const uint8_t *kernel = member(find_metadata(code_object), "amdhsa.kernels");
    for (uint64_t kernels = unpack(&kernel).number; kernels > 0; kernels--, kernel = after(kernel)) {
        if (!is_string(member(kernel, ".name"), name))
            continue;
        const uint8_t *arg = member(kernel, ".args");
        for (uint64_t args = unpack(&arg).number; args > 0; args--, arg = after(arg)) {
            const uint8_t *kind = member(arg, ".value_kind");
            if (is_string(kind, "by_value") || is_string(kind, "global_buffer"))
                add_param(signature, number_member(arg, ".offset"), number_member(arg, ".size"));
        }
        return true;
    }
    return false;
}
