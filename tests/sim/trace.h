/* The record of a run, which outlives the process that fails or crashes in it. */
#ifndef TESTS_SIM_TRACE_H
#define TESTS_SIM_TRACE_H

#include "machine.h"

#define TRACE_EVENTS_MAX (1U << 23)

struct trace {
    char replay[128]; /* the arguments that repeat this run */
    struct machine_config config;
    size_t count;
    struct event events[TRACE_EVENTS_MAX];
};

extern struct trace *trace;

/* Start a machine and a new record. */
void trace_start(const struct machine_config *config);

/* Like machine_apply(), and record the event. */
bool trace_apply(const struct event *event);

/* Let all that can happen do so, in a fixed order; then check the machine at rest. */
void trace_settle(void);

/* How many events may pass after the last operation has begun. */
size_t trace_patience(void);

/* Run `job` in a process of its own and return whether it succeeded. If not, print how to repeat
 * the run that failed and, if `explains`, the shortest part of it found that still fails. */
bool trace_supervise(void (*job)(void), const char *program, bool explains);

#endif
