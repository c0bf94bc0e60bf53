/* A program that never gives up its core. */
#ifndef PLACEMENT_COMPUTE_H
#define PLACEMENT_COMPUTE_H

/* The tests' model makes this instruction slow, so that guest time costs the host little. */
static inline __attribute__((noreturn)) void compute_for_ever(void)
{
    for (char line;;)
        __builtin_ia32_clflush(&line);
}

#endif
