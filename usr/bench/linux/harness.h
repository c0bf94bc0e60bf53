/* How a benchmark for Linux is written. Each round runs in a child process that is pinned to one
 * processor, so it need not clean up. A benchmark has the name of Driftfish's that it matches. */
#ifndef BENCH_LINUX_HARNESS_H
#define BENCH_LINUX_HARNESS_H

#define _GNU_SOURCE /* so this header comes first */

#include "../portable/suite.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE_BYTES 4096UL

/* Stop the benchmark unless this holds: a result counts only if the work was done. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
_Noreturn void check_failed(const char *file, int line, const char *condition);

/* The ticks that it takes to evaluate a condition, which must hold. */
#define TICKS(condition)                                  \
    ({                                                    \
        uint64_t ticks_start = timer_start();             \
        bool ticks_holds = (condition);                   \
        uint64_t ticks_taken = timer_stop(ticks_start);   \
        if (!ticks_holds)                                 \
            check_failed(__FILE__, __LINE__, #condition); \
        ticks_taken;                                      \
    })

/* End without a result, because the machine lacks something. */
_Noreturn void leave_out_benchmark(const char *reason);

/* Whether the machine is an emulated one that exists only for this run. */
bool is_init_of_guest(void);

/* Whether the run is to be short, usual or large. */
enum size run_size(void);
struct crowd_options run_crowds(void);

/* The other processor of a CROSS_CORE benchmark. */
int partner_core(void);

/* Keep the calling thread on one processor. */
void pin_to(int core);

/* Let it, and the threads that it starts, use all processors. Returns their number. */
unsigned unpin(void);

/* The processor with this place among those that the program may use. */
int nth_core(unsigned place);

/* The path of Driftfish's `true`, built for Linux; the benchmark is left out if it is missing. */
char *path_of_true(void);

/* Start that program and wait for it. True if it succeeded. */
bool spawn_and_wait(char *path);

/* With this option, the program is a worker of ../scaling. */
#define WORKER_OPTION "--worker"
int worker_main(void);

/* Choose the processor that measures, before anything else. */
void machine_start(void);

/* As the guest's init: mount the usual file systems and load the modules. Return the command line
 * that the host has left. */
char **guest_start(int *argc);
_Noreturn void guest_stop(void);

#endif
