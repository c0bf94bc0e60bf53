/* The timer, and statistics over samples. */
#include <bench/bench.h>

#include <barrelfish/sys_debug.h>
#include <barrelfish/systime.h>
#include <sys/param.h>

#define CALIBRATION_RUNS 100
#define WARM_UP_SHARE 8
#define US_PER_MS 1000

static cycles_t overhead = UINT64_MAX;

void bench_init(void)
{
    cycles_t least = UINT64_MAX;
    for (int run = 0; run < CALIBRATION_RUNS; run++) {
        cycles_t start = bench_tsc();
        cycles_t elapsed = bench_tsc() - start;
        least = MIN(least, elapsed);
    }
    overhead = least;
}

cycles_t bench_tscoverhead(void)
{
    if (overhead == UINT64_MAX)
        bench_init();
    return overhead;
}

cycles_t bench_time_diff(cycles_t start, cycles_t end)
{
    cycles_t elapsed = end - start;
    return elapsed - MIN(elapsed, bench_tscoverhead());
}

uint64_t bench_tsc_per_ms(void)
{
    cycles_t ticks;
    sys_debug_get_tsc_per_ms(&ticks);
    return ticks;
}

uint64_t bench_tsc_per_us(void)
{
    uint64_t ticks = bench_tsc_per_ms() / US_PER_MS;
    return MAX(ticks, 1);
}

uint64_t bench_tsc_to_ms(cycles_t ticks)
{
    return ticks / bench_tsc_per_ms();
}

uint64_t bench_tsc_to_us(cycles_t ticks)
{
    return systime_to_us(ticks);
}

/* The mean of the samples' distances from `centre`, or of their squares. */
static cycles_t mean_distance(const cycles_t *samples, size_t count, cycles_t centre, bool squared)
{
    unsigned __int128 sum = 0;
    size_t used = 0;
    for (size_t i = count / WARM_UP_SHARE; i < count; i++) {
        if (samples[i] == BENCH_IGNORE_WATERMARK)
            continue;
        unsigned __int128 distance = MAX(samples[i], centre) - MIN(samples[i], centre);
        sum += squared ? distance * distance : distance;
        used++;
    }
    return used ? (cycles_t)MIN(sum / used, UINT64_MAX) : 0;
}

cycles_t bench_avg(cycles_t *samples, size_t count)
{
    return mean_distance(samples, count, 0, false);
}

cycles_t bench_variance(cycles_t *samples, size_t count)
{
    return mean_distance(samples, count, bench_avg(samples, count), true);
}

static cycles_t extreme(const cycles_t *samples, size_t count, bool largest)
{
    const cycles_t *best = NULL;
    for (const cycles_t *sample = samples; sample < samples + count; sample++) {
        if (*sample != BENCH_IGNORE_WATERMARK && (!best || (*sample > *best) == largest))
            best = sample;
    }
    return best ? *best : 0;
}

cycles_t bench_min(cycles_t *samples, size_t count)
{
    return extreme(samples, count, false);
}

cycles_t bench_max(cycles_t *samples, size_t count)
{
    return extreme(samples, count, true);
}
