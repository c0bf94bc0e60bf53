/* Parallel efficiency: the time that one worker takes on the idle machine, over the time from the
 * start of a crowd of them until its last has finished.
 *
 * Every crowd is of fresh programs, which do their load twice: a cold pass and a warm one. A pass
 * is compared with the same pass of the lone worker, which runs on the first core. The crowds grow,
 * so each has cores that meet the load for the first time, as the lone worker's did. */
#ifndef BENCH_SCALING_CROWD_H
#define BENCH_SCALING_CROWD_H

#include "load.h"

#define WORKERS_MAX 256

/* Whether there is a load of this name. */
bool is_load(const char *name);

/* Measure the load with 1, 2, 4 ... `most` workers, or with only the first and last of those if
 * `is_quick`. Report scaling_NAME/PASS/WORKERS in ticks and in percent. False if a worker failed.
 */
bool measure_scaling(const char *name, unsigned most, bool is_quick);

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
