/* SemperOS's SQLite workload: a table, eight rows with a transaction each, and a query. */
#include "../scaling/portable/load.h"

#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#define PATH "test.db"
#define ROWS 8

static int count_row(void *count, int columns, char **values, char **names)
{
    (void)names;
    *(int *)count += columns == 2 && strcmp(values[1], "value") == 0;
    return 0;
}

static void query_and_close(sqlite3 *db)
{
    int rows = 0;
    VERIFY(sqlite3_exec(db, "SELECT * FROM t", count_row, &rows, NULL) == 0 && rows == ROWS);
    VERIFY(sqlite3_close(db) == SQLITE_OK);
}

static void fill_table(void)
{
    sqlite3 *db;
    VERIFY(sqlite3_open(PATH, &db) == SQLITE_OK);
    VERIFY(sqlite3_exec(db, "CREATE TABLE t(id INTEGER PRIMARY KEY, v)", NULL, NULL, NULL) == 0);
    for (int i = 0; i < ROWS; i++)
        VERIFY(sqlite3_exec(db, "INSERT INTO t(v) VALUES ('value')", NULL, NULL, NULL) == 0);
    query_and_close(db);
}

/* A new connection has only the file to go by. */
static void check_table(void)
{
    sqlite3 *db;
    VERIFY(sqlite3_open(PATH, &db) == SQLITE_OK);
    query_and_close(db);
    VERIFY(unlink(PATH) == 0);
}

const struct load sqlite_load = {.run = fill_table, .check = check_table};
