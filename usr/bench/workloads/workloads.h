/* The applications of SemperOS's evaluation. Each works in the current directory. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "../harness.h"

#define VERIFY(condition)                               \
    do {                                                \
        if (!(condition))                               \
            USER_PANIC("wrong result: %s", #condition); \
    } while (0)

struct workload {
    const char *name;
    void (*prepare)(void); /* not measured; may be NULL */
    void (*run)(void);
};

#define WORKLOAD_COUNT 5
extern const struct workload workloads[WORKLOAD_COUNT];

#endif
