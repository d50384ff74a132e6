/* Where a compilation is in the cache: its folder, and a hash of all that affects the code. */
#include "api/arguments.h"
#include "api/cache.h"
#include "api/database.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for the start of this library
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/* The linker's hash of the whole library, LLVM included. Development builds share a version number. */
static Bytes build_id(void)
{
    const char *base = __ehdr_start;
    const ElfW(Ehdr) *header = (const void *)base;
    const ElfW(Phdr) *segments = (const void *)(base + header->e_phoff);
    uintptr_t first_address = 0;
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_offset == 0)
            first_address = segment->p_vaddr;
        size_t padding = segment->p_align > 4 ? 7 : 3;
        for (size_t at = 0; segment->p_type == PT_NOTE && at < segment->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(base + (segment->p_vaddr - first_address) + at);
            size_t description = (sizeof *note + note->n_namesz + padding) & ~padding;
            if (note->n_type == NT_GNU_BUILD_ID && strcmp((const char *)(note + 1), ELF_NOTE_GNU) == 0)
                return (Bytes){(const char *)note + description, note->n_descsz};
            at += (description + note->n_descsz + padding) & ~padding;
        }
    }
    return (Bytes){0};
}

void add_to_key(CachePlace *place, const void *bytes, size_t size)
{
    XXH128_hash_t pair[2] = {XXH3_128bits(bytes, size)};
    memcpy(&pair[1], place->key, sizeof place->key);
    XXH128_hash_t key = XXH3_128bits(pair, sizeof pair);
    memcpy(place->key, &key, sizeof place->key);
}

static void add_text_to_key(CachePlace *place, const char *text)
{
    add_to_key(place, text, text ? strlen(text) + 1 : 0);
}

/* NULL if the cache is off. */
static const char *cache_folder(Ctx *cx, const tirc_compile_options *options)
{
    const char *setting = secure_getenv("TIRC_CACHE");
    bool is_default = !setting || !setting[0] || strcmp(setting, "on") == 0;
    if (options->no_cache || (!is_default && setting[0] != '/'))
        return NULL;
    if (options->cache_folder && options->cache_folder[0])
        return options->cache_folder;
    return is_default ? user_folder(cx, "XDG_CACHE_HOME", ".cache") : setting;
}

_Static_assert(sizeof(tirc_compile_options) == 14 * sizeof(void *),
               "a new option that affects the code goes into the key");

CachePlace find_cache_place(Ctx *cx, Bytes source, const tirc_compile_options *options, const Target *target)
{
    const char *folder = cache_folder(cx, options);
    Bytes build = build_id();
    if (!folder || !build.size)
        return (CachePlace){0};
    CachePlace place = {.path = format_text(cx, "%s/modules-1.sqlite", folder)};
    add_to_key(&place, build.at, build.size);
    add_to_key(&place, source.at, source.size);
    add_text_to_key(&place, options->function);
    add_text_to_key(&place, options->choices);
    add_text_to_key(&place, target->name);
    add_to_key(&place, &options->constant_count, sizeof options->constant_count);
    for (size_t i = 0; i < options->constant_count; i++) {
        Argument value = number_argument(options->constants[i].value);
        add_text_to_key(&place, options->constants[i].name);
        add_to_key(&place, (int64_t[]){value.kind, value.integer}, 2 * sizeof(int64_t));
    }
    for (size_t i = 0; i < options->constant_buffer_count; i++)
        add_text_to_key(&place, options->constant_buffers[i]);
    return place;
}
