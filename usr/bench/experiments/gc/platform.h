/* Runs the Boehm collector incrementally on Driftfish. */
#ifndef GC_PLATFORM_H
#define GC_PLATFORM_H

#include <stddef.h>

/* How the collector learns which pages the program has written. */
enum write_barrier {
    BARRIER_FAULTS,     /* it write-protects the heap, and catches the faults */
    BARRIER_DIRTY_BITS, /* it reads the dirty bits in the page tables */
};

/* Start the collector, once. It scans the calling thread's stack below `stack_bottom`. */
void collector_start(enum write_barrier barrier, void *stack_bottom);

/* The write faults taken, or the dirty pages found, so far. */
size_t collector_writes_seen(void);

#endif
