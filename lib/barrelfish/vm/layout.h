/* Where the library puts things in the address space.
 *
 * PML4 entries 0 to 15 are the program's. Then each core has a slice, so that an address tells
 * which core mapped it and what the heap keeps there. */
#ifndef VM_LAYOUT_H
#define VM_LAYOUT_H

#include "../base/core.h"

#include <barrelfish/types.h>

#define GIB (1UL << 30)
#define PML4_ENTRY_BYTES (512 * GIB)

#define SLICES_BASE (16 * PML4_ENTRY_BYTES)
#define COMMON_BASE (144 * PML4_ENTRY_BYTES) /* for what does not fit a slice */
#define RAW_BASE (208 * PML4_ENTRY_BYTES)    /* for determine_addr_raw() */
#define RAW_LIMIT (USER_ADDRESS_LIMIT - BASE_PAGE_SIZE)

/* Offsets in a slice. */
#define SLICE_SCRATCH_PAGE 0
#define SLICE_PRIVATE_METADATA BASE_PAGE_SIZE
#define SLICE_SHARED_METADATA (2 * GIB)
#define SLICE_GENERAL (4 * GIB)
#define SLICE_SMALL_SLABS (128 * GIB)
#define SLICE_MEDIUM_SLABS (192 * GIB)
#define SLICE_BYTES (256 * GIB)

_Static_assert(SLICES_BASE + MAX_CPUS * SLICE_BYTES <= COMMON_BASE, "every core needs a slice");

static inline lvaddr_t libos_own_slice(void)
{
    return SLICES_BASE + libos_start.core_id * SLICE_BYTES;
}

static inline bool libos_in_slices(lvaddr_t address)
{
    return address - SLICES_BASE < MAX_CPUS * SLICE_BYTES;
}

static inline coreid_t libos_slice_owner(lvaddr_t address)
{
    return (coreid_t)((address - SLICES_BASE) / SLICE_BYTES);
}

#define ALL_CORES UINT64_MAX

/* Sets of cores are folded into a word, so they may name more cores than were put in. */
static inline uint64_t libos_core_bit(coreid_t core)
{
    return BIT(core % 64);
}

#endif
