/* tar and untar of five files in 4 MiB, find among 80 entries, eight rows in SQLite, and a mail
 * server's churn in the manner of PostMark. */
#include "workloads.h"

#include <dirent.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMBERS 5
#define SMALLEST_MEMBER (128L * 1024)
#define FOLDERS 8
#define FILES_PER_FOLDER 9
#define ROWS 8
#define MAILBOXES 20
#define TRANSACTIONS 100

static char buffer[8192];

struct member_header {
    char name[504];
    long bytes;
};

static struct member_header member(int index)
{
    return (struct member_header){{(char)('a' + index)}, SMALLEST_MEMBER << index};
}

/* Without a source, from the buffer. */
static void copy(int to, int from, long bytes)
{
    for (long step; bytes > 0; bytes -= step) {
        step = MIN(bytes, (long)sizeof buffer);
        VERIFY((from < 0 || read(from, buffer, step) == step) && write(to, buffer, step) == step);
    }
}

static void create_file(const char *name, int from, long bytes)
{
    int file = creat(name, 0644);
    copy(file, from, bytes);
    VERIFY(close(file) == 0);
}

static void create_members(void)
{
    for (int i = 0; i < MEMBERS; i++) {
        struct member_header header = member(i);
        create_file(header.name, -1, header.bytes);
    }
}

static void tar(void)
{
    int archive = creat("archive", 0644);
    for (int i = 0; i < MEMBERS; i++) {
        struct member_header header = member(i);
        struct stat status;
        int file = open(header.name, O_RDONLY);
        VERIFY(fstat(file, &status) == 0 && status.st_size == header.bytes);
        VERIFY(write(archive, &header, sizeof header) == sizeof header);
        copy(archive, file, header.bytes);
        VERIFY(close(file) == 0);
    }
    VERIFY(close(archive) == 0);
}

static void create_archive(void)
{
    int archive = creat("archive", 0644);
    for (int i = 0; i < MEMBERS; i++) {
        struct member_header header = member(i);
        VERIFY(write(archive, &header, sizeof header) == sizeof header);
        copy(archive, -1, header.bytes);
    }
    VERIFY(close(archive) == 0);
}

static void untar(void)
{
    int archive = open("archive", O_RDONLY), count = 0;
    for (struct member_header header; read(archive, &header, sizeof header) > 0; count++)
        create_file(header.name, archive, header.bytes);
    VERIFY(count == MEMBERS && close(archive) == 0);
}

static void create_tree(void)
{
    for (int folder = 0; folder < FOLDERS; folder++) {
        char path[] = {(char)('a' + folder), '\0', '\0', '\0'};
        VERIFY(mkdir(path, 0755) == 0);
        path[1] = '/';
        for (path[2] = 'a'; path[2] < 'a' + FILES_PER_FOLDER; path[2]++)
            create_file(path, -1, 0);
    }
}

/* Returns the number of entries. */
static int search(const char *folder) // NOLINT(misc-no-recursion)
{
    int count = 0;
    DIR *stream = opendir(folder);
    VERIFY(stream);
    for (const struct dirent *entry; (entry = readdir(stream));) {
        char path[300];
        struct stat status;
        if (entry->d_name[0] == '.')
            continue;
        (void)snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        VERIFY(stat(path, &status) == 0 && strcmp(entry->d_name, "absent") != 0);
        count += 1 + (S_ISDIR(status.st_mode) ? search(path) : 0);
    }
    VERIFY(closedir(stream) == 0);
    return count;
}

static void find(void)
{
    VERIFY(search(".") == FOLDERS * (1 + FILES_PER_FOLDER));
}

static int count_row(void *count, int columns, char **values, char **names)
{
    (void)columns, (void)values, (void)names;
    ++*(int *)count;
    return 0;
}

static void database(void)
{
    sqlite3 *db;
    int rows = 0;
    VERIFY(sqlite3_open("test.db", &db) == SQLITE_OK);
    VERIFY(sqlite3_exec(db, "CREATE TABLE t(id INTEGER PRIMARY KEY, v)", NULL, NULL, NULL) == 0);
    for (int i = 0; i < ROWS; i++)
        VERIFY(sqlite3_exec(db, "INSERT INTO t(v) VALUES ('value')", NULL, NULL, NULL) == 0);
    VERIFY(sqlite3_exec(db, "SELECT * FROM t", count_row, &rows, NULL) == 0 && rows == ROWS);
    VERIFY(sqlite3_close(db) == SQLITE_OK);
}

/* A transaction reads or appends to one file, and then replaces another. */
static void postmark(void)
{
    unsigned seed = 1;
    long sizes[MAILBOXES];
    for (int step = 0; step < MAILBOXES + TRANSACTIONS; step++) {
        int used = rand_r(&seed) % MAILBOXES;
        int replaced = step < MAILBOXES ? step : rand_r(&seed) % MAILBOXES;
        char used_name[] = {(char)('a' + used), '\0'}, name[] = {(char)('a' + replaced), '\0'};
        if (step >= MAILBOXES) {
            bool appends = rand_r(&seed) % 2;
            int file = open(used_name, appends ? O_WRONLY | O_APPEND : O_RDONLY);
            long bytes = appends ? 1 + rand_r(&seed) % 1000 : MIN(sizes[used], (long)sizeof buffer);
            VERIFY((appends ? write(file, buffer, bytes) : read(file, buffer, bytes)) == bytes);
            sizes[used] += appends ? bytes : 0;
            VERIFY(close(file) == 0 && unlink(name) == 0);
        }
        sizes[replaced] = 500 + rand_r(&seed) % 9500;
        create_file(name, -1, sizes[replaced]);
    }
}

const struct workload workloads[WORKLOAD_COUNT] = {
    {"tar", create_members, tar}, {"untar", create_archive, untar}, {"find", create_tree, find},
    {"sqlite", NULL, database},   {"postmark", NULL, postmark},
};
