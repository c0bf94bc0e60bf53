/* Where results go. Nothing is printed while a benchmark runs, so the console disturbs none. */
#ifndef BENCH_COLLECTOR_H
#define BENCH_COLLECTOR_H

/* The environment variable with the collector's iref. A program without it prints its results. */
#define COLLECTOR_VARIABLE "BENCH_COLLECTOR"

/* Pass what the domains spawned from now on report to suite_take_samples() and suite_take_note(),
 * on a thread of its own. */
void collector_start(void);

/* Have timer_start() and timer_stop() read the performance counters, if there are any. */
void counters_start(void);

#endif
