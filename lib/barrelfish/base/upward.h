/* The few calls from a layer of the library to one above it. Start-up provides the table; those to
 * the channel layer and the servers are in driftfish_services. */
#ifndef BASE_UPWARD_H
#define BASE_UPWARD_H

#include <barrelfish/types.h>
#include <barrelfish_kpi/monitor_call.h>

struct thread_sync_waiter;
struct page_change;

struct libos_upward {
    /* Try to resolve a page fault. NULL until the domain has memory that appears on demand. */
    bool (*page_fault)(lvaddr_t address, int access);

    /* Try to resolve one that a revoked extent of a file explains. NULL until a file is opened. */
    bool (*lost_page)(lvaddr_t address);

    /* Likewise for a network card's queue. NULL until one is opened. */
    bool (*lost_queue)(lvaddr_t address);

    /* Enable the dispatcher. */
    void (*enable)(void);

    /* This core's memory lock, which nests. It guards slots, RAM and page tables. Its holder never
     * waits for another core of the domain, so it must touch no memory that might be another's. */
    void (*lock_memory)(void);
    void (*unlock_memory)(void);

    errval_t (*monitor_call)(const struct monitor_call *call, uint64_t *value);

    /* Zeroed pages for this core alone, for ever. Called under the memory lock. */
    errval_t (*private_pages)(size_t bytes, void **ret);

    /* Give back memory that is only cached. */
    void (*trim)(void);

    /* Zeroed pages with a guard below them, or NULL; and their release. */
    void *(*stack_alloc)(size_t bytes);
    void (*stack_free)(void *base);

    errval_t (*sleep)(delayus_t delay);

    /* Called disabled after PENDING_WAKEUP. */
    void (*wakeup)(void);

    /* The rest is NULL until the domain spans cores. */

    /* Hand a waiter to its core. */
    void (*wake_remote)(struct thread_sync_waiter *waiter);

    /* Map here what one of a set of cores has mapped at the address. The empty set stands for the
     * core whose part of the address space that is. */
    bool (*fetch_page)(lvaddr_t address, uint64_t mappers);

    /* Repeat a change on the other cores that mapped or fetched pages in its range. */
    errval_t (*spread_change)(struct page_change *change, uint64_t mappers);
};

extern struct libos_upward libos_upward;

#endif
