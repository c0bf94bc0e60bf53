/* The benchmarks' statistics, and the way from made-up performance counters into the log. */
#include "portable/log.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static void percentiles_are_by_nearest_rank(void **state)
{
    (void)state;
    static const struct {
        size_t count;
        uint64_t median, p99;
    } cases[] = {{1, 1, 1}, {2, 2, 2}, {100, 51, 99}, {101, 51, 100}, {1000, 501, 990}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t values[1000];
        for (size_t place = 0; place < cases[i].count; place++)
            values[place] = cases[i].count - place;
        struct statistics s = summarise(values, cases[i].count, &(struct event_counts){0});
        assert_int_equal(s.median, cases[i].median);
        assert_int_equal(s.p99, cases[i].p99);
        assert_int_equal(s.min, 1);
        assert_int_equal(s.max, cases[i].count);
    }
}

static void the_mean_shows_a_batch_and_does_not_overflow(void **state)
{
    (void)state;
    uint64_t batched[] = {10, 10, 10, 10, 1013}, huge[] = {UINT64_MAX, UINT64_MAX};
    struct statistics s = summarise(batched, 5, &(struct event_counts){0});
    assert_int_equal(s.median, 10);
    assert_int_equal(s.mean, 211);
    assert_int_equal(summarise(huge, 2, &(struct event_counts){0}).mean, UINT64_MAX);
}

static uint64_t cycles;

static void start_counting(void)
{
    cycles = 0;
}

static void stop_counting(struct event_counts *counts)
{
    *counts = (struct event_counts){1 << EVENT_CYCLES | 1 << EVENT_LLC_MISSES,
                                    {[EVENT_CYCLES] = 100 * cycles, [EVENT_LLC_MISSES] = 100}};
}

static const struct event_source made_up = {start_counting, stop_counting};

/* Batches of 20 operations, which take far longer while they warm up. */
static struct samples measure_batches(void)
{
    struct samples samples = {0};
    event_source = &made_up;
    for (bool more = true; more;) {
        uint64_t start = timer_start();
        cycles += samples.seen < WARM_UP_SAMPLES ? 1000000 : 250;
        more = samples_add(&samples, per_operation(timer_stop(start), 20));
    }
    event_source = NULL;
    return samples;
}

static const char *logged(struct samples *samples, const char *unit)
{
    static char line[1024];
    struct result result = {.benchmark = "b", .name = "n"};
    snprintf(result.unit, sizeof result.unit, "%s", unit);
    result.statistics = summarise(samples->values, samples->count, &samples->events);
    int ends[2], console = dup(STDOUT_FILENO);
    assert_int_equal(pipe(ends), 0);
    fflush(stdout);
    dup2(ends[1], STDOUT_FILENO);
    log_result(&result);
    dup2(console, STDOUT_FILENO);
    memset(line, 0, sizeof line);
    assert_true(read(ends[0], line, sizeof line - 1) > 0);
    close(ends[0]), close(ends[1]), close(console);
    return line;
}

static void events_are_logged_per_operation(void **state)
{
    (void)state;
    struct samples samples = measure_batches();
    assert_int_equal(samples.count, SAMPLES);
    assert_non_null(strstr(logged(&samples, "ticks"), " cycles=12.50 llc_misses=0.05 #"));
    assert_null(strstr(logged(&samples, "ticks"), "branch_misses"));
    assert_null(strstr(logged(&samples, "messages"), "cycles"));
}

static void a_sample_without_events_leaves_none(void **state)
{
    (void)state;
    struct samples samples = measure_batches();
    samples.count--;
    samples_add(&samples, 7);
    assert_null(strstr(logged(&samples, "ticks"), "cycles"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_by_nearest_rank),
        cmocka_unit_test(the_mean_shows_a_batch_and_does_not_overflow),
        cmocka_unit_test(events_are_logged_per_operation),
        cmocka_unit_test(a_sample_without_events_leaves_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
