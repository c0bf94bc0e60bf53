/* Random updates from a shift register, which are their own inverse. */
#include "updates.h"

#include "experiment.h"

#define POLYNOMIAL 7 /* x^64 + x^2 + x + 1, as in the HPC Challenge */
#define SEED 0x9e3779b97f4a7c15

struct table table_start(void *memory, size_t bytes)
{
    struct table table = {memory, bytes / sizeof(uint64_t), SEED, 0};
    for (size_t i = 0; i < table.count; i++)
        table.words[i] = i;
    return table;
}

void table_update(struct table *table, size_t batches)
{
    uint64_t *words = table->words;
    uint64_t mask = table->count - 1;
    uint64_t random = table->random;
    for (size_t i = 0; i < batches * UPDATES_PER_BATCH; i++) {
        random = random << 1 ^ ((int64_t)random < 0 ? POLYNOMIAL : 0);
        words[random & mask] ^= random;
    }
    table->random = random;
    table->batches += batches;
}

static size_t changed_words(const struct table *table)
{
    size_t changed = 0;
    for (size_t i = 0; i < table->count; i++)
        changed += table->words[i] != i;
    return changed;
}

void table_verify(struct table *table)
{
    VERIFY(changed_words(table) > MIN(table->count, table->batches * UPDATES_PER_BATCH) / 4);
    table->random = SEED;
    table_update(table, table->batches);
    VERIFY(changed_words(table) == 0);
}
