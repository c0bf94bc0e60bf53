/* A measurement's samples, and their statistics. */
#ifndef BENCH_SAMPLES_H
#define BENCH_SAMPLES_H

#include "timer.h"

#include <stddef.h>

#define SAMPLES 101
#define WARM_UP_SAMPLES 3
#define RESULT_NAME_BYTES 64
#define RESULT_UNIT_BYTES 24

struct samples {
    size_t seen, count;
    uint64_t values[SAMPLES];
    struct event_counts events; /* the sum over all values, of the events that each of them had */
};

/* Record a value, unless it is one of the first few. True while more are wanted. */
bool samples_add(struct samples *samples, uint64_t value);

/* Hand in a result, and sort the samples. Neither text has spaces. The unit is "ticks" for time
 * stamp counter ticks. Each system defines this. */
void report(const char *name, struct samples *samples, const char *unit);

/* Say something that a reader of the results should know. Each system defines this too. */
__attribute__((format(printf, 1, 2))) void report_note(const char *format, ...);

/* Add `more` to a sum of `earlier` terms. Only events that every term has remain counted. */
void events_add(struct event_counts *sum, size_t earlier, const struct event_counts *more);

struct statistics {
    uint64_t median, mean, min, p99, max;
    size_t count;
    struct event_counts mean_events;
};

/* Sort and summarise at least one value. The percentiles are values, by nearest rank; of two
 * middle values the median is the greater. */
struct statistics summarise(uint64_t *values, size_t count, const struct event_counts *events);

#endif
