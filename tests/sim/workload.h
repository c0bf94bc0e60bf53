/* Random runs. A seed fixes the machine, the mix of operations and the schedule. */
#ifndef TESTS_SIM_WORKLOAD_H
#define TESTS_SIM_WORKLOAD_H

#include <stdint.h>

/* Run one seed to rest, on that many cores; with 0 the seed chooses. */
void workload_run(uint64_t seed, unsigned cores);

#endif
