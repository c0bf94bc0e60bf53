/* Tables of results. */
#include <bench/bench.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bench_ctl_t *bench_ctl_init(enum bench_ctl_mode mode, size_t dimensions, size_t runs)
{
    size_t values;
    if (__builtin_mul_overflow(dimensions, runs, &values))
        return NULL;
    bench_ctl_t *ctl = malloc(sizeof *ctl);
    cycles_t *data = calloc(values, sizeof *data);
    if (!ctl || !data) {
        free(ctl);
        free(data);
        return NULL;
    }
    *ctl = (bench_ctl_t){
        .mode = mode, .result_dimensions = dimensions, .min_runs = runs, .data = data};
    return ctl;
}

void bench_ctl_destroy(bench_ctl_t *ctl)
{
    if (ctl)
        free(ctl->data);
    free(ctl);
}

void bench_ctl_dry_runs(bench_ctl_t *ctl, size_t runs)
{
    ctl->dry_runs = runs;
}

bool bench_ctl_add_run(bench_ctl_t *ctl, cycles_t *row)
{
    if (ctl->dry_runs > 0)
        ctl->dry_runs--;
    else if (ctl->result_count < ctl->min_runs)
        memcpy(&ctl->data[ctl->result_count++ * ctl->result_dimensions], row,
               ctl->result_dimensions * sizeof *row);
    return ctl->result_count == ctl->min_runs;
}

static double microseconds(cycles_t ticks, uint64_t tsc_per_us)
{
    return (double)ticks / (double)(tsc_per_us ? tsc_per_us : bench_tsc_per_us());
}

void bench_ctl_dump_csv(bench_ctl_t *ctl, const char *prefix, uint64_t tsc_per_us)
{
    const cycles_t *value = ctl->data;
    for (size_t row = 0; row < ctl->result_count; row++) {
        printf("%s", prefix);
        for (size_t column = 0; column < ctl->result_dimensions; column++, value++)
            printf("%s%" PRIuCYCLES ",%f", column ? "," : "", *value,
                   microseconds(*value, tsc_per_us));
        printf("\n");
    }
}

static int compare(const void *first, const void *second)
{
    cycles_t a = *(const cycles_t *)first;
    cycles_t b = *(const cycles_t *)second;
    return (a > b) - (a < b);
}

void bench_ctl_dump_analysis(bench_ctl_t *ctl, size_t dimension, const char *prefix,
                             cycles_t tsc_per_us)
{
    size_t count = dimension < ctl->result_dimensions ? ctl->result_count : 0;
    cycles_t *column = count ? calloc(count, sizeof *column) : NULL;
    if (!column) {
        printf("%s: %s\n", prefix, count ? "no memory for the analysis" : "no results");
        return;
    }
    for (size_t row = 0; row < count; row++)
        column[row] = ctl->data[row * ctl->result_dimensions + dimension];
    cycles_t mean = bench_avg(column, count);
    double deviation = sqrt((double)bench_variance(column, count));
    qsort(column, count, sizeof *column, compare);
    printf("%s: %zu runs, median %" PRIuCYCLES " ticks (%.3f us), mean %" PRIuCYCLES
           ", deviation %.0f, min %" PRIuCYCLES ", max %" PRIuCYCLES "\n",
           prefix, count, column[count / 2], microseconds(column[count / 2], tsc_per_us), mean,
           deviation, column[0], column[count - 1]);
    free(column);
}
