/* A worker's life, and the table of loads. */
#include "board.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE (4 * KIB)

#define LOAD_ENTRY(name) {#name, &name##_load},

static const struct entry {
    const char *name;
    const struct load *load;
} entries[] = {SCALING_LOADS(LOAD_ENTRY)};

static struct board *board;
static unsigned own_number;

static const struct entry *find_entry(const char *name)
{
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        if (strcmp(entries[i].name, name) == 0)
            return &entries[i];
    }
    return NULL;
}

bool is_load(const char *name)
{
    return find_entry(name) != NULL;
}

const struct load *load_named(const char *name)
{
    return is_load(name) ? find_entry(name)->load : NULL;
}

unsigned worker_number(void)
{
    return own_number;
}

unsigned worker_after(unsigned distance)
{
    return (own_number + distance) % board->workers;
}

long crowd_id(void)
{
    return board->id;
}

void touch_fresh_pages(char *memory, size_t bytes)
{
    for (volatile char *page = memory; page < memory + bytes; page += PAGE)
        VERIFY((*page)++ == 0);
}

int be_worker(void *shared, unsigned number)
{
    board = shared;
    own_number = number;
    const struct load *load = load_named(board->load);
    char folder[2 * FOLDER_BYTES];
    snprintf(folder, sizeof folder, "%s/%u", board->folder, number);
    VERIFY(load && number < board->workers && chdir(folder) == 0);
    if (load->prepare)
        load->prepare();
    for (enum pass pass = COLD; pass < board->passes; pass++) {
        board_meet(board);
        const uint64_t begin = tsc_before();
        load->run();
        const uint64_t end = tsc_after();
        board->stretches[number] = (struct stretch){begin, end};
        board_meet(board);
        if (load->check)
            load->check();
    }
    board_meet(board); /* a check may need the other workers */
    return EXIT_SUCCESS;
}
