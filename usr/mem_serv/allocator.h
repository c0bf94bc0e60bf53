/* Finds free memory and takes it. The monitors publish a bitmap of the pages that no core holds.
 * This searches that map, nearest memory first, and retypes what it finds from the root of that
 * range.
 *
 * Every memory server has every root, and they never talk to each other. The map is only advice: if
 * two choose the same pages, the home grants one retype, and the other server searches on. */
#ifndef MEM_SERV_ALLOCATOR_H
#define MEM_SERV_ALLOCATOR_H

#include <driftfish/ram.h>

/* Call this first. */
void allocator_start(void);

/* Put private RAM into the empty slot. LIB_ERR_RAM_BAD_REQUEST, LIB_ERR_RAM_ALLOC */
errval_t allocator_take(struct capref dest, const struct ram_request *request);

/* The same, from the pages that the ledger of quotas covers. */
errval_t allocator_take_chargeable(struct capref dest, const struct ram_request *request);

typedef errval_t allocator(struct capref dest, const struct ram_request *request);

/* Return once all that has been dropped, on any core, is free again. */
errval_t allocator_reclaim(void);

/* The system's free bytes, without what has been dropped only lately. */
gensize_t allocator_free_bytes(void);

/* The same for one node, and its total. */
void allocator_count_node(nodeid_t node, uint64_t *free_bytes, uint64_t *total_bytes);

/* The system's free and total bytes, once all that has been dropped is free again. */
errval_t allocator_count(genpaddr_t *available, genpaddr_t *total);

#endif
