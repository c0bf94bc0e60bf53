/* Files of each worker's own, and one file that all of them read. */
#include "load.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILES 100
#define PIECE_BYTES (16 * KIB)
#define SHARED_PATH "../shared"
/* More than a core's own caches hold, so that having written it is no advantage. */
#define SHARED_PIECES (4 * MIB / PIECE_BYTES)
#define SHARED_READINGS 2

static uint64_t piece[PIECE_BYTES / sizeof(uint64_t)];
static uint64_t *const last_word = &piece[sizeof piece / sizeof *piece - 1];
static char names[FILES][8];

static void write_piece(int file, uint64_t mark)
{
    piece[0] = *last_word = mark;
    VERIFY(write(file, piece, PIECE_BYTES) == PIECE_BYTES);
}

static void read_piece(int file, uint64_t mark)
{
    piece[0] = *last_word = ~mark;
    VERIFY(read(file, piece, PIECE_BYTES) == PIECE_BYTES);
    VERIFY(piece[0] == mark && *last_word == mark);
}

static void name_files(void)
{
    for (int i = 0; i < FILES; i++)
        snprintf(names[i], sizeof names[i], "f%d", i);
}

static void create_file(const char *name)
{
    int file = open(name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    write_piece(file, worker_number());
    VERIFY(close(file) == 0);
}

static void create_and_remove(void)
{
    for (int i = 0; i < FILES; i++) {
        create_file(names[i]);
        VERIFY(unlink(names[i]) == 0);
    }
}

/* All are gone, and one more that is made in the same way holds what was written. */
static void check_files(void)
{
    struct stat status;
    for (int i = 0; i < FILES; i++)
        VERIFY(stat(names[i], &status) < 0 && errno == ENOENT);
    create_file(names[0]);
    int file = open(names[0], O_RDONLY);
    read_piece(file, worker_number());
    VERIFY(close(file) == 0 && unlink(names[0]) == 0);
}

const struct load files_load = {
    .prepare = name_files, .run = create_and_remove, .check = check_files};

static void write_shared(void)
{
    if (worker_number() > 0)
        return;
    int file = creat(SHARED_PATH, 0600);
    for (uint64_t i = 0; i < SHARED_PIECES; i++)
        write_piece(file, i);
    VERIFY(close(file) == 0);
}

static void read_shared(void)
{
    for (int reading = 0; reading < SHARED_READINGS; reading++) {
        int file = open(SHARED_PATH, O_RDONLY);
        for (uint64_t i = 0; i < SHARED_PIECES; i++)
            read_piece(file, i);
        VERIFY(read(file, piece, 1) == 0 && close(file) == 0);
    }
}

const struct load shared_file_load = {.prepare = write_shared, .run = read_shared};
