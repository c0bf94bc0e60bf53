/* Asks the processor, rather than the library, what is mapped at an address. */
#ifndef BENCH_PROBE_H
#define BENCH_PROBE_H

#include <barrelfish/barrelfish.h>

struct translation {
    genpaddr_t physical;
    size_t page_bytes;
};

/* Walk this core's page tables for a mapped address. */
struct translation translate(const void *address);

/* Whether an allocation has succeeded, and consists of pages of exactly this size. */
bool has_pages_of(const void *memory, size_t bytes, size_t page_bytes);

/* Install the exception handler that the next two need. */
void probes_start(void);

/* Whether reading a byte faults, or writing it with its own value. */
bool read_faults(const void *address);
bool write_faults(void *address);

#endif
