/* Each kind of thing is made in great numbers, used, and destroyed, in phases. */
#ifndef BENCH_SCALE_H
#define BENCH_SCALE_H

#include "../harness.h"

/* Bracket a phase that does something `count` times. */
void phase_begin(void);
void phase_end(const char *name, size_t count);

/* Start this program in another role. */
struct capref start_role(coreid_t core, const char *role, const char *argument);

/* Each leaves nothing behind. */
void scale_capabilities(size_t count);
void scale_domains(size_t count);
void scale_threads(size_t count);
void scale_local_bindings(size_t count);
void scale_remote_bindings(size_t count);

/* The roles "sleep" and "serve". */
__attribute__((noreturn)) void sleep_as(const char *name);
__attribute__((noreturn)) void serve_crowd(void);

/* Visits each number below `count` once as `index` does, in a scattered order. */
static inline size_t scatter(size_t index, size_t count)
{
    const size_t prime_above_any_count = 15485863;
    return index * prime_above_any_count % count;
}

#endif
