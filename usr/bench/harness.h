/* How a benchmark is written. Each runs in a fresh domain on core 0, so it need not clean up. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <barrelfish/barrelfish.h>

#define SAMPLES 101
#define WARM_UP_SAMPLES 3

struct routine {
    const char *name;
    void (*run)(void);
    struct routine *next;
};

void harness_add_benchmark(struct routine *routine);
void harness_add_peer(struct routine *routine);

#define HARNESS_ROUTINE(kind, name)                                         \
    static void kind##_##name(void);                                        \
    __attribute__((constructor)) static void register_##kind##_##name(void) \
    {                                                                       \
        static struct routine routine = {#name, kind##_##name, NULL};       \
        harness_add_##kind(&routine);                                       \
    }                                                                       \
    static void kind##_##name(void)

/* BENCHMARK(name) { ... } defines one. It also needs a row in tools/driftfish/benchmarks.toml. */
#define BENCHMARK(name) HARNESS_ROUTINE(benchmark, name)

/* PEER(name) { ... } defines what a domain started by start_peer("name", core) does. */
#define PEER(name) HARNESS_ROUTINE(peer, name)

/* The peer is killed when the benchmark returns. */
void start_peer(const char *name, coreid_t core);

/* Whether the machine has this many cores; if not, says that the benchmark is left out. */
bool has_cores(unsigned cores);

struct samples {
    size_t seen, count;
    uint64_t values[SAMPLES];
};

/* Record a value, unless it is one of the first few. True while more are wanted. */
bool samples_add(struct samples *samples, uint64_t value);

/* Print a result line. The unit is "ticks" for time stamp counter ticks. */
void report(const char *name, struct samples *samples, const char *unit);

/* Stop the benchmark if a call fails: a result counts only if the work was done. */
#define MUST(call)                                 \
    do {                                           \
        errval_t must_err = (call);                \
        if (err_is_fail(must_err))                 \
            USER_PANIC_ERR(must_err, "%s", #call); \
    } while (0)

/* The ticks that a call takes, which must succeed. */
#define TICKS(call)                                   \
    ({                                                \
        uint64_t ticks_start = rdtsc();               \
        errval_t ticks_err = (call);                  \
        uint64_t ticks_taken = rdtsc() - ticks_start; \
        MUST(ticks_err);                              \
        ticks_taken;                                  \
    })

#endif
