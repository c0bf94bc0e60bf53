/* A load: what each worker of a crowd does. A worker is a program of its own, on a core of its own,
 * whose working directory is its own folder.
 *
 * To add one, define `NAME_load`, name it in SCALING_LOADS, and give `scaling_NAME` a line in
 * tools/driftfish/benchmarks.toml. One that is particular to a system is defined once for each. */
#ifndef BENCH_SCALING_LOAD_H
#define BENCH_SCALING_LOAD_H

#include "../../experiments/portable/experiment.h"

/* Only `run` is timed, and only it is required. A wrong result ends the worker, by VERIFY(). */
struct load {
    void (*prepare)(void);  /* once, before any worker runs */
    void (*run)(void);      /* once in each pass */
    void (*check)(void);    /* after each pass of all workers; it also undoes the pass */
    size_t bytes;           /* the memory that a worker needs, if that is more than a little */
    unsigned least_workers; /* if one alone cannot do it */
};

#define SCALING_LOADS(X) \
    X(memory)            \
    X(files)             \
    X(names)             \
    X(spawn)             \
    X(large_memory)      \
    X(revoke)            \
    X(shared_file)       \
    X(tar)               \
    X(untar)             \
    X(find)              \
    X(sqlite)            \
    X(postmark)

/* A load's address is NULL in a program that was built without its third-party source. */
#define DECLARE_LOAD(name) extern const struct load name##_load __attribute__((weak));
SCALING_LOADS(DECLARE_LOAD)

/* The sizes of the loads that each system defines for itself. */
#define BLOCKS 200
#define BLOCK_BYTES (256 * KIB)
#define BLOCK_ROUNDS 3
#define LARGE_BLOCKS 12
#define LARGE_BLOCK_BYTES (4 * MIB)
#define LOOKUPS 2000
#define SPAWNS 60
#define LOANS 100
#define LOAN_BYTES (16 * KIB)
#define BORROWERS 2
#define LENDERS_MIN 4 /* the smallest crowd in which each has two others */

/* In a worker: its place in the crowd, which is also its core's among those of the machine. */
unsigned worker_number(void);

/* The worker that comes `distance` places after this one, in a ring of them all. */
unsigned worker_after(unsigned distance);

/* A number that no other crowd on the machine has. */
long crowd_id(void);

/* Check that each page of fresh memory is zero where its last user wrote, and write there. */
void touch_fresh_pages(char *memory, size_t bytes);

#endif
