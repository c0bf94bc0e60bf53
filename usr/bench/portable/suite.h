/* Runs benchmarks and pools their samples, the same on Driftfish and on Linux.
 *
 * A cost can depend on the shape of a tree, which follows from where memory happens to lie. So a
 * benchmark runs several rounds, each in a fresh process with another layout, and a result
 * summarises the samples of all of them. */
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include "log.h"

enum trait {
    ONE_ROUND = 1,  /* it takes long, and varies the layout itself */
    CROSS_CORE = 2, /* it runs once for each placement of partner_core() that the machine has */
    ANY_CORE = 4,   /* it stays on its own core, so --away runs it on a second one as well */
    HAS_CROWDS = 8  /* its program also takes the list of --workers, and --warm */
};

enum size { SIZE_USUAL, SIZE_QUICK, SIZE_LARGE, SIZES };

struct benchmark {
    const char *name;
    unsigned traits;
    void (*run)(void);
    const char *program;          /* instead of `run` */
    const char *subject;          /* the program's first argument, or NULL */
    const char *arguments[SIZES]; /* one more, or NULL */
    struct benchmark *next;
};

void suite_add(struct benchmark *benchmark);
const struct benchmark *suite_find(const char *name);

#define SUITE_ENTRY(name, ...)                                               \
    __attribute__((constructor)) static void register_##name(void)           \
    {                                                                        \
        static struct benchmark benchmark = {#name, __VA_ARGS__, .next = 0}; \
        suite_add(&benchmark);                                               \
    }

/* BENCHMARK(name) { ... } defines one. It also needs a row in tools/driftfish/benchmarks.toml. */
#define BENCHMARK_WITH(name, its_traits)                               \
    static void benchmark_##name(void);                                \
    SUITE_ENTRY(name, .traits = (its_traits), .run = benchmark_##name) \
    static void benchmark_##name(void)
#define BENCHMARK(name) BENCHMARK_WITH(name, 0)

/* Carry out a command line, and return the exit status. */
int suite_main(int argc, char *argv[]);

struct crowd_options {
    const char *workers; /* the list of --workers, or NULL */
    bool adds_warm_pass;
};

struct round {
    const struct benchmark *benchmark;
    unsigned number; /* from 0 */
    int core, partner;
    enum size size;
    struct crowd_options crowds;
};

/* During a round: take in what it has measured, sorted, or what it has to say. */
void suite_take_samples(const char *name, const struct samples *samples, const char *unit);
void suite_take_note(const char *text);

/* Each system supplies these three. */

/* Log the facts that only it knows: system, commit, topology and any others. */
void system_describe(void);

/* A core with this placement, or -1. */
int system_partner(enum placement placement);

/* Run a round in a fresh process. False if it failed. */
bool system_run(const struct round *round);

#endif
