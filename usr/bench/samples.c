/* Collects a measurement's samples and prints its result line. */
#include "harness.h"

bool samples_add(struct samples *samples, uint64_t value)
{
    if (samples->seen++ >= WARM_UP_SAMPLES && samples->count < SAMPLES)
        samples->values[samples->count++] = value;
    return samples->count < SAMPLES;
}

static int compare_values(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void report(const char *name, struct samples *samples, const char *unit)
{
    assert(samples->count > 0);
    uint64_t *values = samples->values;
    qsort(values, samples->count, sizeof *values, compare_values);
    printf("result %s %lu %lu %lu %zu %s\n", name, values[samples->count / 2], values[0],
           values[samples->count - 1], samples->count, unit);
}
