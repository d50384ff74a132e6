#include "api/database.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The XDG specification has a relative path ignored. */
static const char *absolute_variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

const char *user_folder(Ctx *cx, const char *variable, const char *in_home)
{
    const char *base = absolute_variable(variable), *home = absolute_variable("HOME");
    if (base)
        return format_text(cx, "%s/tirc", base);
    return home ? format_text(cx, "%s/%s/tirc", home, in_home) : NULL;
}

/* One that cannot be made shows when the file is opened. */
static void make_folders_of(Ctx *cx, const char *path)
{
    char *prefix = ctx_copy(cx, path, strlen(path) + 1, 1);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, S_IRWXU);
        *slash = '/';
    }
}

void check_sqlite(Database *database, int status)
{
    if (status == SQLITE_OK)
        return;
    database->status = status;
    fail(database->cx, NO_LOC, "%s: %s", database->path, sqlite3_errmsg(database->connection));
}

typedef struct {
    Database *database;
    void (*work)(Database *database, void *data);
    void *data;
} Connecting;

static void connect_and_work(Ctx *cx, void *data)
{
    const Connecting *job = data;
    Database *database = job->database;
    if (database->creates)
        make_folders_of(cx, database->path);
    /* Otherwise a path that starts with "file:" would be read as a URI. */
    const char *path = database->path[0] == '/' ? database->path : format_text(cx, "./%s", database->path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (database->creates ? SQLITE_OPEN_CREATE : 0);
    check_sqlite(database, sqlite3_open_v2(path, &database->connection, flags, NULL));
    sqlite3_busy_timeout(database->connection, database->wait_ms);
    job->work(database, job->data);
}

bool with_database(Database *database, void (*work)(Database *database, void *data), void *data)
{
    database->status = SQLITE_OK;
    database->connection = NULL;
    bool succeeded = protect(database->cx, connect_and_work, &(Connecting){database, work, data});
    for (sqlite3_stmt *left; database->connection && (left = sqlite3_next_stmt(database->connection, NULL));)
        sqlite3_finalize(left);
    sqlite3_close(database->connection);
    database->connection = NULL;
    return succeeded;
}

void run_sql(Database *database, const char *sql)
{
    check_sqlite(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

sqlite3_stmt *prepare_sql(Database *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    check_sqlite(database, sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL));
    return statement;
}

bool next_row(Database *database, sqlite3_stmt *statement)
{
    if (sqlite3_step(statement) == SQLITE_ROW)
        return true;
    check_sqlite(database, sqlite3_reset(statement));
    return false;
}

Bytes column_bytes(sqlite3_stmt *statement, int column)
{
    const char *bytes = sqlite3_column_blob(statement, column);
    return (Bytes){bytes, bytes ? (size_t)sqlite3_column_bytes(statement, column) : 0};
}
