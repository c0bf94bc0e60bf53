/* Applications of SemperOS's evaluation: tar and untar of five files in 4 MiB, find among 80
 * entries, and a mail server's churn in the manner of PostMark. Each works in the current
 * directory. */
#include "../scaling/portable/load.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMBERS 5
#define SMALLEST_MEMBER (128L * 1024)
#define FOLDERS 8
#define FILES_PER_FOLDER 9
#define MAILBOXES 20
#define TRANSACTIONS 100
/* The members and the archive, in a file system that may have half of the memory. */
#define ARCHIVER_BYTES (16 * MIB)

static long buffer[8192 / sizeof(long)];
static long mailbox_bytes[MAILBOXES];

struct member_header {
    char name[504];
    long bytes;
};

static struct member_header member(int index)
{
    return (struct member_header){{(char)('a' + index)}, SMALLEST_MEMBER << index};
}

/* Without a source, each piece begins with the number of bytes that are left. */
static void copy(int to, int from, long bytes)
{
    for (long step; bytes > 0; bytes -= step) {
        step = MIN(bytes, (long)sizeof buffer);
        buffer[0] = bytes;
        VERIFY((from < 0 || read(from, buffer, step) == step) && write(to, buffer, step) == step);
    }
}

static void check_contents(int file, long bytes)
{
    for (long step; bytes > 0; bytes -= step) {
        step = MIN(bytes, (long)sizeof buffer);
        VERIFY(read(file, buffer, step) == step && buffer[0] == bytes);
    }
}

static void check_end_and_remove(int file, const char *name)
{
    VERIFY(read(file, buffer, 1) == 0 && close(file) == 0 && unlink(name) == 0);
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

static void check_archive(void)
{
    int archive = open("archive", O_RDONLY);
    for (int i = 0; i < MEMBERS; i++) {
        struct member_header header, expected = member(i);
        VERIFY(read(archive, &header, sizeof header) == sizeof header);
        VERIFY(memcmp(&header, &expected, sizeof header) == 0);
        check_contents(archive, header.bytes);
    }
    check_end_and_remove(archive, "archive");
}

const struct load tar_load = {create_members, tar, check_archive, .bytes = ARCHIVER_BYTES};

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

static void check_members(void)
{
    for (int i = 0; i < MEMBERS; i++) {
        struct member_header header = member(i);
        int file = open(header.name, O_RDONLY);
        check_contents(file, header.bytes);
        check_end_and_remove(file, header.name);
    }
}

const struct load untar_load = {create_archive, untar, check_members, .bytes = ARCHIVER_BYTES};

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

const struct load find_load = {.prepare = create_tree, .run = find};

/* A transaction reads or appends to one file, and then replaces another. */
static void postmark(void)
{
    unsigned seed = 1;
    long *const sizes = mailbox_bytes;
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

static void check_mailboxes(void)
{
    for (int i = 0; i < MAILBOXES; i++) {
        const char name[] = {(char)('a' + i), '\0'};
        struct stat status;
        VERIFY(stat(name, &status) == 0 && status.st_size == mailbox_bytes[i]);
        VERIFY(unlink(name) == 0);
    }
}

const struct load postmark_load = {.run = postmark, .check = check_mailboxes};
