/* The update stream of the HPC Challenge's RandomAccess benchmark. */
#ifndef BENCH_UPDATES_H
#define BENCH_UPDATES_H

#include <stddef.h>
#include <stdint.h>

#define UPDATES_PER_BATCH 1000
#define UPDATES_PER_WORD 4 /* in a whole run */
#define BATCH_UNIT "ticks/1000"

struct table {
    uint64_t *words;
    size_t count; /* a power of two */
    uint64_t random;
    size_t batches;
};

/* Fill the memory, whose size is a power of two, with each word's index. */
struct table table_start(void *memory, size_t bytes);

/* Apply the stream's next batches: each update is an exclusive or on a random word. */
void table_update(struct table *table, size_t batches);

/* Check that the table has changed, and that the same updates again restore every word. */
void table_verify(struct table *table);

#endif
