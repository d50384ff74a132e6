#include "api/tune/records.h"

#include "api/database.h"
#include "api/json.h"
#include "ir/script/script.h"

#include <stdlib.h>
#include <string.h>
#include <tirc/tirc.h>

enum {
    APPLICATION_ID = 0x74697263, /* "tirc" */
    FORMAT_VERSION = 1,
    READ_WAIT_MS = 2000,
    WRITE_WAIT_MS = 10000,
};

const char *records_path(Ctx *cx, const char *given)
{
    const char *path = given ? given : secure_getenv("TIRC_RECORDS");
    if (path && path[0])
        return strcmp(path, "off") == 0 ? NULL : format_text(cx, "%s", path);
    const char *folder = user_folder(cx, "XDG_DATA_HOME", ".local/share");
    return folder ? format_text(cx, "%s/tuning.sqlite", folder) : NULL;
}

/* It narrows the search to few rows. Its form is part of the format. */
static const char *signature_of(Ctx *cx, const Func *function)
{
    Text text = {0};
    text_printf(cx, &text, "%s", function->name);
    EACH (param, function->params) {
        text_printf(cx, &text, " %s", scalar_name((param->buffer ? param->buffer->type : param->var->type).scalar));
        for (int axis = 0; param->buffer && axis < param->buffer->shape.count; axis++) {
            Expr extent = param->buffer->shape.at[axis];
            text_printf(cx, &text, "[%s]", is_int(extent) ? format_text(cx, "%lld", (long long)extent->integer) : "");
        }
    }
    return text.at;
}

static sqlite3_stmt *prepare_with_texts(Database *database, const char *sql, const char *const *texts, int count)
{
    sqlite3_stmt *statement = prepare_sql(database, sql);
    for (int i = 0; i < count; i++)
        check_sqlite(database, sqlite3_bind_text(statement, i + 1, texts[i], -1, SQLITE_STATIC));
    return statement;
}

static const char *column_text(Ctx *cx, sqlite3_stmt *row, int column)
{
    Bytes bytes = column_bytes(row, column);
    return format_text(cx, "%.*s", (int)bytes.size, bytes.size ? bytes.at : "");
}

/* False if the database is empty. */
static bool has_records(Database *database)
{
    sqlite3_stmt *row =
        prepare_sql(database, "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                              " FROM pragma_application_id, pragma_user_version");
    next_row(database, row);
    int application = sqlite3_column_int(row, 0), version = sqlite3_column_int(row, 1);
    bool is_empty = !application && !version && !sqlite3_column_int(row, 2);
    sqlite3_reset(row);
    if (!is_empty && application != APPLICATION_ID)
        fail(database->cx, NO_LOC, "%s: this database does not hold tirc's records", database->path);
    if (version > FORMAT_VERSION)
        fail(database->cx, NO_LOC, "%s: its format is number %d, and tirc %s knows only those up to %d", database->path,
             version, tirc_version(), FORMAT_VERSION);
    return !is_empty;
}

/* Reading ---------------------------------------------------------------------------------------------------------- */

#define COLUMNS_READ "function, release, chip, constants, sizes, choices, trace"
enum { FUNCTION, RELEASE, CHIP, CONSTANTS, SIZES, CHOICES, TRACE };

static void print_anew(Ctx *cx, void *data)
{
    const char **text = (const char **)data;
    *text = print_func(cx, parse_script(cx, (Bytes){*text, strlen(*text)}, NULL));
}

/* Another release may have printed the same function otherwise. */
static bool is_row_of(Ctx *cx, sqlite3_stmt *row, const char *printed)
{
    const char *text = column_text(cx, row, FUNCTION);
    if (strcmp(text, printed) == 0 || strcmp(column_text(cx, row, RELEASE), tirc_version()) == 0)
        return strcmp(text, printed) == 0;
    Ctx scratch = {0};
    bool is_same = protect(&scratch, print_anew, (void *)&text) && strcmp(text, printed) == 0;
    ctx_release(&scratch);
    return is_same;
}

/* NULL unless it is an object whose values all have SQLite's `type`. Jansson's parser cannot be linked into a shared
 * library from Debian's archive, so SQLite's reads it. */
static json_t *column_object(Database *database, sqlite3_stmt *row, int column, int type)
{
    Ctx *cx = database->cx;
    const char *text = column_text(cx, row, column);
    sqlite3_stmt *member =
        prepare_with_texts(database, "SELECT key, atom FROM json_each(iif(json_valid(?1), ?1, 'null'))", &text, 1);
    json_t *object = keep_json(cx, json_object());
    while (next_row(database, member)) {
        if (sqlite3_column_type(member, 0) != SQLITE_TEXT || sqlite3_column_type(member, 1) != type)
            return NULL;
        json_t *value = type == SQLITE_INTEGER ? json_integer(sqlite3_column_int64(member, 1))
                                               : json_string((const char *)sqlite3_column_text(member, 1));
        if (json_object_set_new(object, (const char *)sqlite3_column_text(member, 0), value) != 0)
            return NULL;
    }
    return object;
}

typedef struct {
    const RecordKey *key;
    Records records;
} Reading;

static void read_rows(Database *database, void *data)
{
    Reading *reading = data;
    Ctx *cx = database->cx;
    const RecordKey *key = reading->key;
    if (!has_records(database))
        return;
    const char *texts[] = {signature_of(cx, key->function), key->target, key->given_trace};
    sqlite3_stmt *row = prepare_with_texts(database,
                                           "SELECT " COLUMNS_READ " FROM records"
                                           " WHERE signature = ? AND target = ? AND given_trace = ? ORDER BY id DESC",
                                           texts, COUNT_OF(texts));
    const char *printed = NULL, *chip = key->chip;
    while (next_row(database, row)) {
        printed = printed ? printed : print_func(cx, key->function);
        if ((chip && strcmp(column_text(cx, row, CHIP), chip) != 0) || !is_row_of(cx, row, printed))
            continue;
        chip = column_text(cx, row, CHIP);
        Record record = {.trace = column_text(cx, row, TRACE)};
        record.constants = column_object(database, row, CONSTANTS, SQLITE_INTEGER);
        record.sizes = column_object(database, row, SIZES, SQLITE_INTEGER);
        record.choices = column_object(database, row, CHOICES, SQLITE_TEXT);
        if (record.constants && record.sizes && record.choices)
            PUSH(cx, &reading->records, record);
    }
}

Records read_records(Ctx *cx, const RecordKey *key, const char **problem)
{
    Reading reading = {.key = key};
    if (with_database(&(Database){.cx = cx, .path = key->path, .wait_ms = READ_WAIT_MS}, read_rows, &reading))
        return reading.records;
    *problem = format_text(cx, "%s", cx->error);
    return (Records){0};
}

/* Writing ---------------------------------------------------------------------------------------------------------- */

/* Setting the version is a write, so a file or a folder that is read-only shows here. */
static void begin_writing(Database *database)
{
    run_sql(database, "BEGIN IMMEDIATE");
    if (!has_records(database))
        run_sql(database, "CREATE TABLE records (id INTEGER PRIMARY KEY, signature TEXT, target TEXT, chip TEXT,"
                          " function TEXT, given_trace TEXT, constants TEXT, sizes TEXT, choices TEXT, trace TEXT,"
                          " seconds REAL, untuned_seconds REAL, release TEXT, made TEXT);"
                          "CREATE INDEX by_signature ON records (signature, target)");
    run_sql(database, format_text(database->cx, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
                                  FORMAT_VERSION));
}

static void try_writing(Database *database, void *data)
{
    (void)data;
    begin_writing(database);
    sqlite3_stmt *check = prepare_sql(database, "PRAGMA quick_check(1)");
    if (next_row(database, check) && strcmp(column_text(database->cx, check, 0), "ok") != 0)
        fail(database->cx, NO_LOC, "%s: the file is damaged", database->path);
}

static void write_or_fail(Ctx *cx, const char *path, void (*work)(Database *database, void *data), void *data)
{
    if (!with_database(&(Database){.cx = cx, .path = path, .creates = true, .wait_ms = WRITE_WAIT_MS}, work, data))
        fail(cx, NO_LOC, "cannot store tuning records, and the file is left as it is: %s", cx->error);
}

void require_writable_records(Ctx *cx, const char *path)
{
    write_or_fail(cx, path, try_writing, NULL);
}

typedef struct {
    const RecordKey *key;
    const Record *record;
} Writing;

static void write_row(Database *database, void *data)
{
    enum { KEY_TEXTS = 7 };
    Ctx *cx = database->cx;
    const RecordKey *key = ((Writing *)data)->key;
    const Record *record = ((Writing *)data)->record;
    const char *texts[] = {signature_of(cx, key->function),
                           key->target,
                           key->chip,
                           print_func(cx, key->function),
                           key->given_trace,
                           json_text(cx, record->constants),
                           json_text(cx, record->sizes),
                           json_text(cx, record->choices),
                           record->trace ? record->trace : "",
                           tirc_version()};
    begin_writing(database);
    next_row(database, prepare_with_texts(database,
                                          "DELETE FROM records WHERE (signature, target, chip, function, given_trace,"
                                          " constants, sizes) = (?, ?, ?, ?, ?, ?, ?)",
                                          texts, KEY_TEXTS));
    sqlite3_stmt *insert = prepare_with_texts(
        database,
        "INSERT INTO records (signature, target, chip, function, given_trace, constants, sizes, choices, trace, "
        "release,"
        " seconds, untuned_seconds, made) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), datetime())",
        texts, COUNT_OF(texts));
    check_sqlite(database, sqlite3_bind_double(insert, COUNT_OF(texts) + 1, record->seconds));
    check_sqlite(database, sqlite3_bind_double(insert, COUNT_OF(texts) + 2, record->untuned_seconds));
    if (record->seconds > 0)
        next_row(database, insert);
    run_sql(database, "COMMIT");
}

void write_record(Ctx *cx, const RecordKey *key, const Record *record)
{
    write_or_fail(cx, key->path, write_row, &(Writing){key, record});
}
