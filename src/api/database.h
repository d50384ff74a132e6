/* SQLite files that several processes share. A connection lasts for one piece of work, so nothing is held in between.
 */
#pragma once

#include "base/containers.h"

#include <sqlite3.h>

/* tirc's folder under the one that an XDG variable names, or else under `in_home`. NULL if there is no home. */
const char *user_folder(Ctx *cx, const char *variable, const char *in_home);

typedef struct {
    Ctx *cx;
    const char *path;
    bool creates; /* the file and its folders, for the user alone, if they are missing */
    int wait_ms;  /* for another connection's lock */
    sqlite3 *connection;
    int status; /* SQLite's, of the call that failed */
} Database;

/* Opens the database, calls `work`, and closes it, which rolls back an open transaction. False, with the error in the
 * context, if anything failed. */
bool with_database(Database *database, void (*work)(Database *database, void *data), void *data);

/* These fail in the database's context. */
void check_sqlite(Database *database, int status);
void run_sql(Database *database, const char *sql);
/* It lives until the database is closed. */
sqlite3_stmt *prepare_sql(Database *database, const char *sql);
/* Runs the statement up to its next row. False, with the statement reset, if there is none. */
bool next_row(Database *database, sqlite3_stmt *statement);
/* Valid until the statement moves on. */
Bytes column_bytes(sqlite3_stmt *statement, int column);
