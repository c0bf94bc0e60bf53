/* VT-d's tables, through which devices reach memory.
 *
 * Their entries are recorded by Mapping capabilities like any others, so whatever deletes a Mapping
 * also takes it from the devices. The tables are pinned, and only core 0 attaches a root, so only
 * its CPU driver ever has an IOTLB to flush. */
#ifndef KERNEL_VM_IOMMU_H
#define KERNEL_VM_IOMMU_H

#include "vm/vm.h"

#define IOMMU_CORE 0

/* Install entries and fill the empty slot `mapping`. A failure changes nothing.
 *
 *   table     source              attr
 *   root      a context table     ignored
 *   context   a pml4 or a pdpt    the domain number, which tags what the IOMMU caches
 *   others    the next level      ignored
 *   ptable    memory              PTABLE_READ_WRITE if devices may also write */
errval_t iommu_map(struct core *core, struct slot *table, struct slot *source,
                   const struct map_arguments *arguments, struct slot *mapping);

/* Make the IOMMU whose registers lie at an address in `range` translate through `root`.
 * SYS_ERR_IOMMU_UNUSABLE */
errval_t iommu_attach(struct core *core, const struct slot *range, genpaddr_t registers,
                      const struct slot *root);

#endif
