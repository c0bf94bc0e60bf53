/* Memory that appears when it is touched. */
#ifndef VM_DEMAND_H
#define VM_DEMAND_H

#include "memobj.h"

/* From now on the library sees page faults before the thread's handler does. */
void libos_resolve_page_faults(void);

/* The protect() of such objects. It first makes the pages appear, so that they keep the flags. */
errval_t libos_protect_on_demand(struct memobj *memobj, struct vregion *region, genvaddr_t offset,
                                 size_t size, vs_prot_flags_t flags);

/* Whether this core has no page at the address; whether it has one that a write would copy. */
bool libos_page_is_absent(lvaddr_t address);
bool libos_page_is_shared(lvaddr_t address);

#endif
