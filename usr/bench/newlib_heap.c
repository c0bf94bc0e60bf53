/* The memory behind newlib's allocator: one stretch of addresses that grows and shrinks. */
#include "newlib_heap.h"

#include <driftfish/vspace.h>

#define HEAP_START (8UL << 39)

/* Pages are committed in steps, so that it is not charged for a mapping in every call. */
#define STEP_BYTES (64UL * 1024)

struct thread_mutex newlib_heap_lock;

static errval_t grow(lvaddr_t address, size_t bytes)
{
    errval_t err = vspace_map_demand_zero_fixed(address, bytes, VREGION_FLAGS_READ_WRITE);
    if (err_is_fail(err))
        return err;
    err = vspace_commit((void *)address, bytes, NULL);
    if (err_is_fail(err))
        vspace_unmap((void *)address);
    return err;
}

void *newlib_heap_extend(ptrdiff_t bytes)
{
    static lvaddr_t end = HEAP_START;
    lvaddr_t mapped = ROUND_UP(end, STEP_BYTES);
    lvaddr_t needed = ROUND_UP(end + bytes, STEP_BYTES);
    errval_t err = SYS_ERR_OK;
    if (needed > mapped)
        err = grow(mapped, needed - mapped);
    else if (needed < mapped)
        err = vspace_unmap_range((void *)needed, mapped - needed);
    if (err_is_fail(err))
        return (void *)-1;
    end += bytes;
    return (void *)(end - bytes);
}
