/* The capabilities of one message to a port: first all are checked, then all are delivered. */
#ifndef KERNEL_IPC_PARCEL_H
#define KERNEL_IPC_PARCEL_H

#include "cap/copy.h"
#include "cap/cspace.h"
#include "ipc/buffer.h"

struct parcel {
    unsigned cap_count, slot_count;
    CapRights rights_kept;
    uint32_t first_taken;
    struct ipc_inbox *inbox;
    struct slot *sources[IPC_CAPS];
    struct slot *slots[IPC_CAPS + 1]; /* the last is for a reply capability, if one is made */
};

/* A port's dispatcher has not stopped. */
ALWAYS_INLINE struct ipc_inbox *inbox_of(const struct slot *port)
{
    return (struct ipc_inbox *)&buffer_of(port)->cells[buffer_cells(port)];
}

ALWAYS_INLINE bool is_among(struct slot *const *slots, unsigned count, const struct slot *slot)
{
    for (unsigned i = 0; i < count; i++) {
        if (slots[i] == slot)
            return true;
    }
    return false;
}

ALWAYS_INLINE errval_t parcel_find_source(struct dcb *sender, uint64_t address,
                                          struct slot **source)
{
    errval_t err = cspace_resolve(sender, address, ANY_TYPE, 0, INVOKE_OPTION_FOREIGN, source);
    if (likely(err == SYS_ERR_OK) || err == SYS_ERR_CAP_LOCKED)
        return err;
    return err_push(err, SYS_ERR_LMP_CAPTRANSFER_SRC_LOOKUP);
}

/* Find `count` capabilities that a sender's `ipc_extras` name. `reply` is a reply capability that
 * the message uses up, or NULL. No work may be pending. Changes nothing. */
ALWAYS_INLINE errval_t parcel_gather(struct parcel *parcel, struct dcb *sender, unsigned count,
                                     const struct slot *reply)
{
    const volatile struct ipc_extras *extras = &sender->shared->ipc_extras;
    parcel->cap_count = count;
    parcel->rights_kept = extras->lends ? ~CAPRIGHTS_REVOKE : ~0;
    if (unlikely(count > IPC_CAPS))
        return SYS_ERR_INVALID_ARGUMENT;
    for (unsigned i = 0; i < count; i++) {
        struct slot *source;
        errval_t err = parcel_find_source(sender, extras->caps[i], &source);
        if (unlikely(err != SYS_ERR_OK))
            return err;
        /* A reply capability is moved, which can happen only once. */
        if (unlikely(!cap_is_sendable(source, false)) &&
            (!slot_is_reply(source) || source == reply || is_among(parcel->sources, i, source)))
            return SYS_ERR_CAP_NOT_COPYABLE;
        parcel->sources[i] = source;
    }
    return SYS_ERR_OK;
}

/* Find an empty slot at a port for each capability, and `more` others. Changes nothing. */
ALWAYS_INLINE errval_t parcel_address(struct parcel *parcel, const struct slot *port, unsigned more)
{
    struct ipc_inbox *inbox = parcel->inbox = inbox_of(port);
    unsigned count = parcel->slot_count = parcel->cap_count + more;
    uint32_t first = parcel->first_taken = inbox->taken;
    if (unlikely(inbox->provided - first < count))
        return SYS_ERR_LMP_CAPTRANSFER_DST_SLOT;
    for (unsigned i = 0; i < count; i++) {
        struct slot *slot = cspace_find_own(
            dcb_of(port), cspace_own_address(inbox->slots[(first + i) % IPC_INBOX_SLOTS]));
        if (unlikely(slot == NULL || slot->header != 0 || is_among(parcel->slots, i, slot)))
            return SYS_ERR_LMP_CAPTRANSFER_DST_SLOT;
        parcel->slots[i] = slot;
    }
    return SYS_ERR_OK;
}

/* Deliver the capabilities of an addressed parcel. */
ALWAYS_INLINE void parcel_deliver(struct core *core, const struct parcel *parcel)
{
    parcel->inbox->taken = parcel->first_taken + parcel->slot_count;
    for (unsigned i = 0; i < parcel->cap_count; i++) {
        struct slot *source = parcel->sources[i];
        cap_copy_into(core, parcel->slots[i], source,
                      cap_rights_to_pass(source, false) & parcel->rights_kept);
        if (unlikely(slot_is_reply(source)))
            mdb_remove_copy(&core->mdb, source);
    }
}

/* Add the first capability of the running dispatcher's `ipc_extras` to a plain message, which must
 * then be published. No work may be pending. A failure changes nothing. */
ALWAYS_INLINE errval_t parcel_attach_one(struct core *core, const struct slot *endpoint,
                                         const struct draft *draft)
{
    struct dcb *sender = core->sched.current;
    if (unlikely(!(endpoint->rights & CAPRIGHTS_GRANT)))
        return SYS_ERR_CAP_RIGHTS;
    struct slot *source;
    errval_t err = parcel_find_source(sender, sender->shared->ipc_extras.caps[0], &source);
    if (unlikely(err != SYS_ERR_OK))
        return err;
    if (unlikely(!cap_is_sendable(source, false)))
        return SYS_ERR_CAP_NOT_COPYABLE;
    struct slot *dest;
    err = draft_claim_slot(endpoint, draft, &dest);
    if (likely(err == SYS_ERR_OK))
        cap_copy_into(core, dest, source, cap_rights_to_pass(source, false));
    return err;
}

#endif
