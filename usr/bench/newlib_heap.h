/* newlib's own allocator, for comparison. Its source is compiled with this header in front. */
#ifndef BENCH_NEWLIB_HEAP_H
#define BENCH_NEWLIB_HEAP_H

#include <barrelfish/thread_sync.h>

void *newlib_malloc(size_t bytes);
void newlib_free(void *block);

/* What it needs of the system: a lock, and an sbrk() that commits and returns pages. */
extern struct thread_mutex newlib_heap_lock;
void *newlib_heap_extend(ptrdiff_t bytes);

#define MALLOC_LOCK thread_mutex_lock_nested(&newlib_heap_lock)
#define MALLOC_UNLOCK thread_mutex_unlock(&newlib_heap_lock)
#define MORECORE newlib_heap_extend

#endif
