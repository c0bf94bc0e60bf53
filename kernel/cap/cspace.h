/* From a system call's slot address, which capref.h describes, to the slot. */
#ifndef KERNEL_CAP_CSPACE_H
#define KERNEL_CAP_CSPACE_H

#include "cap/dispatcher.h"
#include <barrelfish_kpi/capref.h>
#include <barrelfish_kpi/invocations.h>

/* Beside the INVOKE_OPTION_ bits: the slot may hold an object that is not zeroed yet. */
#define RESOLVE_UNFINISHED 0x100

/* A place in a CSpace. */
struct place {
    struct slot *slot; /* NULL if the index is past the CNode's end */
    uint64_t room;     /* slots from here to the CNode's end */
    bool in_root;      /* where only L2 CNodes may go */
};

/* Whether a slot holds a live, local CNode of this type, with the rights to look into it. */
ALWAYS_INLINE bool cspace_is_open(const struct slot *slot, enum objtype type)
{
    const uint32_t rights = CAPRIGHTS_READ_WRITE << 16;
    const uint32_t mask = 0xff | (SLOT_FOREIGN | SLOT_HIDDEN) << 8 | rights;
    return (slot->header & mask) == (type | rights);
}

/* The slot, if it is in an L2 CNode of the dispatcher's own root; else NULL. */
ALWAYS_INLINE struct slot *cspace_find_own(const struct dcb *dcb, uint64_t address)
{
    /* Any other root, and either flag, makes the index larger than any root CNode. */
    uint64_t index = (address ^ (uint64_t)CAPADDR_ROOT << 32) >> L2_CNODE_BITS;
    if (unlikely(index >= dcb->root_slots))
        return NULL;
    const struct slot *cnode = &dcb->root[index];
    if (unlikely(!cspace_is_open(cnode, ObjType_L2CNode)))
        return NULL;
    return (struct slot *)phys_to_virt(cnode->base) + (uint8_t)address;
}

/* Find any place. SYS_ERR_CNODE_NOT_FOUND, SYS_ERR_CAP_FOREIGN or SYS_ERR_CAP_RIGHTS if a CNode
 * on the way cannot be looked into. */
errval_t cspace_locate(struct dcb *dcb, uint64_t address, struct place *place);

/* The place for a new capability: a failure is under SYS_ERR_DEST_CNODE_LOOKUP. */
errval_t cspace_locate_dest(struct dcb *dcb, uint64_t address, struct place *place);

/* Whether `count` capabilities of a type fit at a place: SYS_ERR_DEST_TYPE_INVALID,
 * SYS_ERR_SLOTS_INVALID or SYS_ERR_SLOTS_IN_USE if not. */
errval_t cspace_check_room(const struct place *place, enum objtype type, uint64_t count);

/* The general cases of the two functions below. */
errval_t cspace_resolve_any(struct dcb *dcb, uint64_t address, uint64_t types, CapRights rights,
                            unsigned options, struct slot **slot);
errval_t cspace_find_empty_any(struct dcb *dcb, uint64_t address, enum objtype type,
                               struct slot **slot);

/* The states in which a slot cannot be used with these options. */
ALWAYS_INLINE unsigned cspace_refused_states(unsigned options)
{
    return (SLOT_HIDDEN & ~(options & RESOLVE_UNFINISHED ? SLOT_BUILDING : 0)) |
           (options & INVOKE_OPTION_FOREIGN ? 0 : SLOT_FOREIGN) |
           (options & INVOKE_OPTION_UNFENCED ? 0 : SLOT_LOCKED);
}

/* Find a capability of one of `types` that has `rights`. Beside the errors of cspace_locate():
 * SYS_ERR_CAP_NOT_FOUND, _ILLEGAL_INVOCATION, _CAP_FOREIGN, _CAP_RIGHTS, _CAP_LOCKED. */
ALWAYS_INLINE errval_t cspace_resolve(struct dcb *dcb, uint64_t address, uint64_t types,
                                      CapRights rights, unsigned options, struct slot **slot)
{
    struct slot *own = cspace_find_own(dcb, address);
    const uint32_t mask = cspace_refused_states(options) << 8 | (uint32_t)rights << 16;
    if (likely(own && slot_is_one_of(own, types) &&
               (own->header & mask) == (uint32_t)rights << 16)) {
        *slot = own;
        return SYS_ERR_OK;
    }
    struct slot *found = NULL;
    errval_t err = cspace_resolve_any(dcb, address, types, rights, options, &found);
    *slot = found;
    return err;
}

#define ANY_TYPE (~TYPE_BIT(ObjType_Null))

/* Find one empty slot for a capability of `type`: as cspace_locate_dest() and
 * cspace_check_room(), but an occupied slot gives SYS_ERR_SLOT_IN_USE. */
ALWAYS_INLINE errval_t cspace_find_empty(struct dcb *dcb, uint64_t address, enum objtype type,
                                         struct slot **slot)
{
    struct slot *own = cspace_find_own(dcb, address);
    if (likely(own && own->header == 0)) {
        *slot = own;
        return SYS_ERR_OK;
    }
    struct slot *found = NULL;
    errval_t err = cspace_find_empty_any(dcb, address, type, &found);
    *slot = found;
    return err;
}

#endif
