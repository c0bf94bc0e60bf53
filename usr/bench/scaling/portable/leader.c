/* Starts the crowds, times their passes, and clears up after them. */
#include "board.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH_BYTES 512
#define WORKER_BYTES (2 * MIB) /* a program, and what servers keep for it */
#define RAGGED_START_PERCENT 2

/* In ticks from the first worker's beginning. */
struct timing {
    uint64_t whole; /* to the last one's end */
    uint64_t start; /* to the last one's beginning */
};

static const char *const pass_names[PASSES] = {"cold", "warm"};
static struct board *board;

/* The leader makes them, as a job's script would, so they owe nothing to their workers' cores. */
static void make_folders(void)
{
    snprintf(board->folder, FOLDER_BYTES, "%s/scaling.%ld", scratch_folder(), board->id);
    VERIFY(mkdir(board->folder, 0700) == 0);
    for (unsigned number = 0; number < board->workers; number++) {
        char path[PATH_BYTES];
        snprintf(path, sizeof path, "%s/%u", board->folder, number);
        VERIFY(mkdir(path, 0700) == 0);
    }
}

static void remove_tree(const char *folder) // NOLINT(misc-no-recursion)
{
    DIR *stream = opendir(folder);
    VERIFY(stream);
    for (const struct dirent *entry; (entry = readdir(stream));) {
        char path[PATH_BYTES];
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (entry->d_name[0] != '.' && unlink(path) != 0)
            remove_tree(path);
    }
    VERIFY(closedir(stream) == 0 && rmdir(folder) == 0);
}

static struct timing time_of_pass(void)
{
    uint64_t first = UINT64_MAX, latest = 0, end = 0;
    for (unsigned number = 0; number < board->workers; number++) {
        first = MIN(first, board->stretches[number].begin);
        latest = MAX(latest, board->stretches[number].begin);
        end = MAX(end, board->stretches[number].end);
    }
    return (struct timing){end - first, latest - first};
}

static bool lead_passes(unsigned passes, struct timing timings[PASSES])
{
    for (enum pass pass = COLD; pass < passes; pass++) {
        bool has_begun = board_hold_meeting(board);
        if (!has_begun || !board_hold_meeting(board))
            return false;
        timings[pass] = time_of_pass();
    }
    return board_hold_meeting(board);
}

static bool run_crowd(const char *name, unsigned workers, unsigned passes,
                      struct timing timings[PASSES])
{
    if (board == NULL)
        board = board_create(sizeof *board);
    memset(board, 0, sizeof *board);
    snprintf(board->load, sizeof board->load, "%s", name);
    board->workers = workers;
    board->passes = passes;
    board->id = getpid();
    make_folders();

    unsigned started = 0;
    while (started < workers && worker_start(started))
        started++;
    bool has_passed = started == workers && lead_passes(passes, timings);
    for (unsigned number = 0; number < started; number++)
        has_passed &= worker_finish(number, !has_passed);
    remove_tree(board->folder);
    if (!has_passed)
        fprintf(stderr, "scaling_%s: a worker failed in the crowd of %u\n", name, workers);
    return has_passed;
}

static void report_pass(enum pass pass, struct timing crowd, struct timing alone)
{
    char name[2 * RESULT_NAME_BYTES];
    snprintf(name, sizeof name, "scaling_%s/%s/%u", board->load, pass_names[pass], board->workers);
    report_value(crowd.whole, "ticks", "%s", name);
    report_value(100 * alone.whole / crowd.whole, "percent", "%s", name);
    if (100 * crowd.start > RAGGED_START_PERCENT * crowd.whole) {
        report_note("the last of %u workers began its %s pass %lu ticks late, of %lu in all",
                    board->workers, pass_names[pass], crowd.start, crowd.whole);
    }
}

bool measure_scaling(const char *name, const struct crowd_sizes *sizes, bool adds_warm_pass)
{
    const struct load *load = load_named(name);
    if (load == NULL) {
        report_note("it is left out: this program was built without its source");
        return true;
    }
    const unsigned least = MAX(load->least_workers, 1);
    if (sizes->most < least)
        report_note("it is left out: it needs %u cores", least);
    const unsigned passes = adds_warm_pass ? PASSES : 1;
    struct timing alone[PASSES], timings[PASSES];
    for (unsigned workers = least; workers <= sizes->most; workers++) {
        if (workers > least && !sizes->is_wanted[workers])
            continue;
        const size_t bytes = workers * (load->bytes + WORKER_BYTES);
        if (bytes > available_memory()) {
            report_note("crowds of %u or more are left out: they need %lu MiB free", workers,
                        bytes / MIB);
            break;
        }
        if (!run_crowd(name, workers, passes, timings))
            return false;
        if (workers == least)
            memcpy(alone, timings, sizeof alone);
        for (enum pass pass = COLD; pass < passes; pass++)
            report_pass(pass, timings[pass], alone[pass]);
    }
    return true;
}
