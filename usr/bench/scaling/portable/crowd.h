/* Parallel efficiency: the time that one worker takes on the idle machine, over the time from the
 * start of a crowd of them until its last has finished.
 *
 * Every crowd is of fresh programs, so its pass over the load is cold. A warm pass can follow, to
 * tell the cost of a first use from lasting contention. A pass is compared with the same pass of
 * the lone worker, which runs on the first core. The crowds grow, so each has cores that meet the
 * load for the first time, as the lone worker's did. */
#ifndef BENCH_SCALING_CROWD_H
#define BENCH_SCALING_CROWD_H

#include "load.h"

#define WORKERS_MAX 256

/* Whether there is a load of this name. */
bool is_load(const char *name);

struct crowd_sizes {
    unsigned most;                   /* that the machine has cores for */
    bool is_wanted[WORKERS_MAX + 1]; /* by the number of workers */
};

/* 1, 2, 4 ... workers and one on every core, or only the last of those if `is_quick`. */
struct crowd_sizes usual_sizes(unsigned cores, bool is_quick);

/* Read a list such as "8,32". False if it is none, or has a crowd that the cores cannot hold. */
bool read_sizes(const char *list, unsigned cores, struct crowd_sizes *sizes);

/* Measure the load with the smallest crowd that can do it, and then with the larger ones of
 * `sizes`. Report scaling_NAME/PASS/WORKERS in ticks and in percent. False if a worker failed. */
bool measure_scaling(const char *name, const struct crowd_sizes *sizes, bool adds_warm_pass);

/* In a worker's main(). Returns its exit status. */
int be_worker(void *board, unsigned number);

/* Each system supplies these. */

/* Zeroed memory that the workers will share with their leader. It is made once. */
void *board_create(size_t bytes);

/* Start a program that calls be_worker() on the core with this number. False if that fails. */
bool worker_start(unsigned number);

/* Whether a worker has ended, without waiting for it. */
bool worker_has_ended(unsigned number);

/* Wait for a worker's end, or bring it about. True if it succeeded. */
bool worker_finish(unsigned number, bool kills);

/* The machine's free memory, and a folder whose files are in memory. */
size_t available_memory(void);
const char *scratch_folder(void);

#endif
