/* How a benchmark is written. Each runs in a fresh domain, so it need not clean up. That is on
 * core 0, unless it has the trait ANY_CORE.
 * portable/suite.h has BENCHMARK(), portable/timer.h the timer, and portable/samples.h report(). */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "portable/suite.h"
#include <barrelfish/barrelfish.h>

/* For any program that links the library "measure". */

/* End without a result, because the machine lacks something. */
_Noreturn void leave_out_benchmark(const char *reason);

/* Stop the benchmark if a call fails: a result counts only if the work was done. */
#define MUST(call)                                 \
    do {                                           \
        errval_t must_err = (call);                \
        if (err_is_fail(must_err))                 \
            USER_PANIC_ERR(must_err, "%s", #call); \
    } while (0)

/* The ticks that a call takes, which must succeed. */
#define TICKS(call)                                     \
    ({                                                  \
        uint64_t ticks_start = timer_start();           \
        errval_t ticks_err = (call);                    \
        uint64_t ticks_taken = timer_stop(ticks_start); \
        MUST(ticks_err);                                \
        ticks_taken;                                    \
    })

/* For the program "bench" alone. */

struct peer {
    const char *name;
    void (*run)(void);
    struct peer *next;
};

void harness_add_peer(struct peer *peer);

/* PEER(name) { ... } defines what a domain started by start_peer("name", core) does. */
#define PEER(name)                                                      \
    static void peer_##name(void);                                      \
    __attribute__((constructor)) static void register_peer_##name(void) \
    {                                                                   \
        static struct peer peer = {#name, peer_##name, NULL};           \
        harness_add_peer(&peer);                                        \
    }                                                                   \
    static void peer_##name(void)

/* The peer is killed when the benchmark returns. */
void start_peer(const char *name, coreid_t core);

/* The other core of a CROSS_CORE benchmark, and otherwise core 1. */
coreid_t partner_core(void);

/* Whether the run is to be short, at the price of the largest sizes. */
bool is_quick(void);

/* The system's free memory, after this core has given back what it keeps only for reuse. */
genpaddr_t free_memory(void);

/* Whether the machine has this many cores; if not, notes that something is left out. */
bool has_cores(unsigned cores);

#endif
