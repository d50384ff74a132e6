#include "api/cache.h"

#include "api/database.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    DEFAULT_CACHE_MIB = 256,
    LOCK_WAIT_MS = 250,
    /* A hit writes only if the module's last use is older than this, so that most take no write lock. */
    USE_RESOLUTION_SECONDS = 3600,
    BOOKKEEPING_BYTES = 32 * 1024,
};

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
