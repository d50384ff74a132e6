#include "api/cache.h"

#include "api/arguments.h"
#include "api/database.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    MIB = 1 << 20,
    DEFAULT_CACHE_MIB = 256,
    LOCK_WAIT_MS = 250,
    /* A hit writes only if the module's last use is older than this, so that most take no write lock. */
    USE_RESOLUTION_SECONDS = 3600,
    BOOKKEEPING_BYTES = 32 * 1024,
};

/* Keys ------------------------------------------------------------------------------------------------------------- */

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

/* The database ----------------------------------------------------------------------------------------------------- */

/* A write beyond the process's limit on file sizes would raise a signal. */
static bool may_write(const char *path, size_t more_bytes)
{
    struct rlimit limit;
    struct stat file = {0};
    stat(path, &file);
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           limit.rlim_cur / 2 > (size_t)file.st_size + more_bytes + BOOKKEEPING_BYTES;
}

static sqlite3_stmt *prepare_for_key(Database *database, const char *sql, const CachePlace *place)
{
    sqlite3_stmt *statement = prepare_sql(database, sql);
    check_sqlite(database, sqlite3_bind_blob(statement, 1, place->key, sizeof place->key, SQLITE_STATIC));
    return statement;
}

typedef struct {
    const CachePlace *place;
    SavedModule *found;
    bool is_hit;
} Lookup;

/* The key is under the checksum too, so that a damaged index cannot give another module. */
static bool is_module_of(const SavedModule *saved, const CachePlace *place)
{
    return saved->key.size == sizeof place->key && memcmp(saved->key.at, place->key, sizeof place->key) == 0 &&
           saved->targets.count == 1 && saved->targets.at[0].plan;
}

static void read_module_row(Database *database, void *data)
{
    Lookup *lookup = data;
    sqlite3_stmt *row = prepare_for_key(database, "SELECT used, module FROM modules WHERE key = ?", lookup->place);
    if (!next_row(database, row))
        return;
    bool is_stale = sqlite3_column_int64(row, 0) < time(NULL) - USE_RESOLUTION_SECONDS;
    Bytes bytes = column_bytes(row, 1);
    *lookup->found = decode_module(database->cx, bytes);
    lookup->is_hit = is_module_of(lookup->found, lookup->place);
    sqlite3_reset(row);
    if (lookup->is_hit && is_stale && may_write(database->path, bytes.size)) {
        sqlite3_busy_timeout(database->connection, 0);
        run_sql(database, "PRAGMA synchronous = OFF");
        next_row(database,
                 prepare_for_key(database, "UPDATE modules SET used = unixepoch() WHERE key = ?", lookup->place));
    }
}

bool look_up_module(Ctx *cx, const CachePlace *place, SavedModule *found)
{
    Lookup lookup = {place, found, false};
    if (place->path)
        with_database(&(Database){.cx = cx, .path = place->path, .wait_ms = LOCK_WAIT_MS}, read_module_row, &lookup);
    return lookup.is_hit;
}

static int64_t cache_limit(void)
{
    const char *setting = secure_getenv("TIRC_CACHE_MIB");
    double mib = setting ? strtod(setting, NULL) : 0;
    return (int64_t)((mib > 0 && mib < INT32_MAX ? mib : DEFAULT_CACHE_MIB) * MIB);
}

static void evict_until(Database *database, int64_t most_bytes)
{
    sqlite3_stmt *size = prepare_sql(database, "SELECT (page_count - freelist_count) * page_size"
                                               " FROM pragma_page_count, pragma_freelist_count, pragma_page_size");
    sqlite3_stmt *evict = prepare_sql(
        database, "DELETE FROM modules WHERE rowid = (SELECT rowid FROM modules ORDER BY used, rowid LIMIT 1)");
    do {
        bool fits = !next_row(database, size) || sqlite3_column_int64(size, 0) <= most_bytes;
        sqlite3_reset(size);
        if (fits)
            return;
        next_row(database, evict);
    } while (sqlite3_changes(database->connection));
}

typedef struct {
    const CachePlace *place;
    SavedModule saved;
    Bytes bytes;
} Storing;

/* The journal undoes the work of a process that is killed. A power cut may damage the file, which is only a miss. */
static void write_module_row(Database *database, void *data)
{
    const Storing *job = data;
    run_sql(database,
            "PRAGMA synchronous = OFF; PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = OFF; BEGIN IMMEDIATE;"
            "CREATE TABLE IF NOT EXISTS modules (key BLOB PRIMARY KEY, used INTEGER, module BLOB);"
            "CREATE INDEX IF NOT EXISTS by_use ON modules (used)");
    sqlite3_stmt *insert =
        prepare_for_key(database, "INSERT OR REPLACE INTO modules VALUES (?, unixepoch(), ?)", job->place);
    check_sqlite(database, sqlite3_bind_blob64(insert, 2, job->bytes.at, job->bytes.size, SQLITE_STATIC));
    next_row(database, insert);
    evict_until(database, cache_limit());
    run_sql(database, "COMMIT");
}

static void store(Ctx *cx, void *data)
{
    Storing *job = data;
    const char *path = job->place->path;
    job->saved.key = (Bytes){(const char *)job->place->key, sizeof job->place->key};
    job->bytes = encode_module(cx, &job->saved);
    Database database = {.cx = cx, .path = path, .creates = true, .wait_ms = LOCK_WAIT_MS};
    if ((int64_t)job->bytes.size + BOOKKEEPING_BYTES > cache_limit() || !may_write(path, job->bytes.size) ||
        with_database(&database, write_module_row, job))
        return;
    /* SQLITE_ERROR is a table that is not ours. */
    bool is_damaged =
        database.status == SQLITE_CORRUPT || database.status == SQLITE_NOTADB || database.status == SQLITE_ERROR;
    if (is_damaged && unlink(path) == 0)
        with_database(&database, write_module_row, job);
}

void store_module(const CachePlace *place, SavedModule saved)
{
    Ctx scratch = {0};
    if (place->path)
        protect(&scratch, store, &(Storing){place, saved, {0}});
    ctx_release(&scratch);
}
