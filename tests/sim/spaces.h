/* Random work on one core's address spaces, checked against the MMU of mmu.h. */
#ifndef TESTS_SIM_SPACES_H
#define TESTS_SIM_SPACES_H

#include <stdbool.h>
#include <stdint.h>

/* Run one seed after another, for at least that many operations. False after a violation. */
bool spaces_run(uint64_t first_seed, uint64_t operations, const char *program);

#endif
