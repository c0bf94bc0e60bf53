/* Results for someone who reads them from a screen of 80 by 25 characters. */
#ifndef BENCH_SCREEN_H
#define BENCH_SCREEN_H

#include "log.h"

/* Every result, with a pause after each screenful unless `pause_seconds` is 0. */
void screen_show_all(const struct result *results, size_t count, unsigned pause_seconds);

/* The medians of the results that are named after their benchmark, on one screen. */
void screen_show_summary(const struct result *results, size_t count);

#endif
