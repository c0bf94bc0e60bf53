/* Calls, replies and waits, as <barrelfish_kpi/ipc.h> describes them. The architecture's fast
 * paths are made of the inline parts, and leave every other case and every error to the rest. */
#ifndef KERNEL_IPC_CALL_H
#define KERNEL_IPC_CALL_H

#include "cap/cspace.h"
#include <barrelfish_kpi/ipc.h>

/* A dispatcher's `awaited` is a location, which is aligned, with these bits; or AWAIT_REPLY. Only a
 * dispatcher that has no caller awaits a bare location, so a call to it can be linked. */
enum {
    AWAIT_REPLY = 1,   /* through the link */
    AWAIT_NO_LINK = 2, /* at a port, but it has a caller already */
    AWAIT_CELL = 4,    /* in SYSCALL_IPC_SEND, asleep or ready; it may name no location */
};

/* What a message's target must be. Nothing writes to its slot. */
#define CALL_TARGET \
    TYPE_BIT(ObjType_EndPointLMP), CAPRIGHTS_WRITE, INVOKE_OPTION_UNFENCED | RESOLVE_READ_ONLY

/* The location in the low half of a control word. */
ALWAYS_INLINE uint32_t call_location(uint64_t control)
{
    return (uint32_t)control & ~(LMP_BUFFER_ALIGN - 1U);
}

/* Whether the control word of SYSCALL_IPC_SEND asks to sleep afterwards. */
ALWAYS_INLINE bool call_send_sleeps(uint64_t control)
{
    return call_location(control) != 0 && !(control & IPC_SEND_STAYS_READY);
}

/* Whether a call from `caller` to this endpoint is handed over at once, and linked. */
ALWAYS_INLINE bool call_can_link(const struct dcb *caller, const struct slot *endpoint)
{
    return endpoint->endpoint.is_port && caller->callee == NULL &&
           dcb_of(endpoint)->awaited == endpoint->endpoint.location;
}

ALWAYS_INLINE void call_link(struct dcb *caller, struct dcb *callee, capaddr_t reply_port)
{
    caller->callee = callee;
    caller->reply_port = reply_port;
    callee->caller = caller;
}

/* The callee has a caller, who is not gone. */
ALWAYS_INLINE void call_unlink(struct dcb *callee)
{
    callee->caller->callee = NULL;
    callee->caller = NULL;
}

/* One message of the running dispatcher. */
struct outbound {
    uint64_t words[IPC_WORDS];
    bool has_extras; /* then no work may be pending */
};

/* The send phases. A failure changes nothing, except that a reply to a caller who is gone
 * (SYS_ERR_LMP_NO_TARGET) ends the link. SYS_ERR_RESTART and SYS_ERR_CAP_LOCKED mean to wait.
 *
 * call_begin() stores what the caller is to await. call_reply() takes a reply capability, which
 * requires that no work is pending and may leave some; or NULL for the link. */
errval_t call_post(struct core *core, const struct slot *port, const struct outbound *message);
errval_t call_begin(struct core *core, const struct slot *port, const struct outbound *message,
                    capaddr_t reply_port, uint32_t *awaited);
errval_t call_reply(struct core *core, struct slot *reply, const struct outbound *message);

/* Block the running dispatcher, unless something is pending for it. */
void call_wait(struct core *core, uint32_t awaited);

/* Turn the running dispatcher's link to its caller into a reply capability in an empty slot. No
 * work may be pending. Errors as for call_reply(). */
errval_t call_save(struct core *core, struct slot *dest);

/* End a dispatcher's link to its caller, failing the call; or to its callee. It may have none. */
void call_drop(struct core *core, struct dcb *callee);
void call_cancel(struct dcb *caller);

#endif
