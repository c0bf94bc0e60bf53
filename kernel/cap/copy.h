/* Making capabilities without retyping: copies, and names that are not memory. */
#ifndef KERNEL_CAP_COPY_H
#define KERNEL_CAP_COPY_H

#include "core.h"

static inline bool cap_is_copyable(const struct slot *slot)
{
    return !slot_is_one_of(slot, OBJTYPES_MAPPING) && !(slot->state & SLOT_ROOT);
}

/* Copy a copyable slot into an empty one, which gets exactly `rights`. Constant time. */
ALWAYS_INLINE void cap_copy_into(struct core *core, struct slot *dest, struct slot *source,
                                 CapRights rights)
{
    slot_fill(dest, source->type, rights, source->base, source->end);
    dest->state = source->state & SLOT_FOREIGN;
    if (source->type == ObjType_EndPointLMP) {
        dest->endpoint = source->endpoint;
        dest->endpoint.partner = 0;
    }
    mdb_insert_copy(&core->mdb, source, dest);
}

/* Put a private capability that overlaps no other into an empty slot. */
void cap_create(struct core *core, struct slot *dest, enum objtype type, CapRights rights,
                genpaddr_t base, genpaddr_t end);

/* Likewise, with a fresh unit of this core's synthetic range; or SYS_ERR_OUT_OF_IDENTIFIERS. */
errval_t cap_create_unique(struct core *core, struct slot *dest, enum objtype type);

/* Put a root for a home's range into an empty slot. A root is always shared and holds no memory;
 * it can only be retyped, revoked and deleted. */
void cap_create_root(struct core *core, struct slot *dest, enum objtype type, genpaddr_t base,
                     genpaddr_t end);

#endif
