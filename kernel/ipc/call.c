/* The general case of a message to a port, and the life of a call's reply right. */
#include "ipc/call.h"

#include "cap/work.h"
#include "ipc/lmp.h"
#include "ipc/parcel.h"

/* How a message goes to a port. */
struct route {
    const struct slot *port;
    uint32_t badge, receipt;
    bool is_awaited, takes_caps;
    struct slot *reply_to;      /* the port that a new reply capability is to lead to, or NULL */
    const struct slot *uses_up; /* a reply capability, or NULL */
};

static bool awaits(const struct slot *port)
{
    return (dcb_of(port)->awaited & ~AWAIT_NO_LINK) == port->endpoint.location;
}

/* Where a caller wants its reply. */
static errval_t find_reply_port(struct dcb *caller, capaddr_t address, unsigned options,
                                struct slot **port)
{
    errval_t err =
        cspace_resolve_any(caller, cspace_own_address(address), TYPE_BIT(ObjType_EndPointLMP),
                           CAPRIGHTS_WRITE, options, port);
    if (err == SYS_ERR_OK && (dcb_of(*port) != caller || !(*port)->endpoint.is_port))
        return SYS_ERR_IPC_NOT_PORT;
    return err;
}

/* Without rights it can be neither sent to nor revoked; and as a copy of the caller's port it dies
 * with that. */
static void make_reply(struct core *core, struct slot *dest, struct slot *port)
{
    cap_copy_into(core, dest, port, 0);
    dest->endpoint.is_reply = true;
    dest->endpoint.badge = 0;
}

/* Copy into the cells from `number` on, which are free. */
static bool copy_string(const struct slot *port, uint32_t number, uint64_t string, size_t bytes)
{
    struct lmp_cell *cells = buffer_of(port)->cells;
    uint32_t first = number & (buffer_cells(port) - 1);
    size_t before_wrap = (buffer_cells(port) - first) * sizeof *cells;
    if (bytes <= before_wrap)
        return platform_copy_in(&cells[first], string, bytes);
    return platform_copy_in(&cells[first], string, before_wrap) &&
           platform_copy_in(cells, string + before_wrap, bytes - before_wrap);
}

/* End a dispatcher's wait with a message. */
static void hand_over(struct core *core, struct dcb *receiver, const uint64_t *words,
                      uint64_t receipt)
{
    struct user_registers *registers = &receiver->registers;
    registers->rsi = words[0];
    registers->r10 = words[1];
    registers->r8 = words[2];
    registers->r9 = words[3];
    registers->rdx = receipt;
    /* The system call has lost these two, and with these values it can return by sysret. */
    registers->rcx = registers->rip;
    registers->r11 = registers->rflags;
    trace_dispatcher(core, TRACE_SYSTEM_LMP, receiver);
    sched_wake(core, receiver);
}

static errval_t deliver(struct core *core, const struct route *route,
                        const struct outbound *message)
{
    struct dcb *sender = core->sched.current;
    const struct slot *port = route->port;
    struct parcel parcel = {.cap_count = 0};
    uint32_t string_bytes = message->has_extras ? sender->shared->ipc_extras.string_bytes : 0;
    errval_t err =
        message->has_extras
            ? parcel_gather(&parcel, sender, sender->shared->ipc_extras.cap_count, route->uses_up)
            : SYS_ERR_OK;
    if (err != SYS_ERR_OK)
        return err;
    if (parcel.cap_count != 0 && !route->takes_caps)
        return SYS_ERR_CAP_RIGHTS;
    if (string_bytes > IPC_STRING_MAX || string_bytes > inbox_of(port)->string_limit)
        return SYS_ERR_IPC_STRING_TOO_LONG;

    struct lmp_buffer *buffer = buffer_of(port);
    uint32_t number = buffer->delivered;
    uint32_t needed = !route->is_awaited + ipc_string_cells(string_bytes);
    if ((uint64_t)(number - buffer->consumed) + needed > buffer_cells(port))
        return SYS_ERR_LMP_BUF_OVERFLOW;
    err = parcel_address(&parcel, port, route->reply_to != NULL);
    if (err != SYS_ERR_OK)
        return err;
    if (string_bytes != 0 && !copy_string(port, number + !route->is_awaited,
                                          sender->shared->ipc_extras.string, string_bytes))
        return SYS_ERR_INVALID_USER_BUFFER;

    parcel_deliver(core, &parcel);
    if (route->reply_to)
        make_reply(core, parcel.slots[parcel.cap_count], route->reply_to);
    uint32_t receipt = IPC_RECEIPT_MESSAGE | route->receipt |
                       parcel.cap_count << IPC_RECEIPT_CAPS_SHIFT | string_bytes;
    buffer->delivered = number + needed;
    if (route->is_awaited) {
        hand_over(core, dcb_of(port), message->words, (uint64_t)route->badge << 32 | receipt);
        return SYS_ERR_OK;
    }
    struct lmp_cell *cell = &buffer->cells[number & (buffer_cells(port) - 1)];
    cell->length = receipt;
    cell->badge = route->badge;
    cell->cap_slot = 0;
    for (unsigned i = 0; i < IPC_WORDS; i++)
        cell->words[i] = message->words[i];
    buffer_signal(core, port, buffer, LMP_SIGNAL_MESSAGE);
    return SYS_ERR_OK;
}

/* The receiver runs next, also if it has to make room first. */
static errval_t deliver_and_switch(struct core *core, const struct route *route,
                                   const struct outbound *message)
{
    struct dcb *receiver = dcb_of(route->port);
    if (!receiver->shared)
        return SYS_ERR_LMP_NO_TARGET;
    errval_t err = deliver(core, route, message);
    if (err == SYS_ERR_OK || err == SYS_ERR_LMP_BUF_OVERFLOW ||
        err == SYS_ERR_LMP_CAPTRANSFER_DST_SLOT)
        sched_switch_to(core, receiver);
    return err;
}

static struct route route_to(const struct slot *port)
{
    return (struct route){.port = port,
                          .badge = port->endpoint.badge,
                          .is_awaited = awaits(port),
                          .takes_caps = port->rights & CAPRIGHTS_GRANT};
}

errval_t call_post(struct core *core, const struct slot *port, const struct outbound *message)
{
    if (!port->endpoint.is_port)
        return SYS_ERR_IPC_NOT_PORT;
    const struct route route = route_to(port);
    return deliver_and_switch(core, &route, message);
}

errval_t call_begin(struct core *core, const struct slot *port, const struct outbound *message,
                    capaddr_t reply_port, uint32_t *awaited)
{
    struct dcb *caller = core->sched.current;
    if (!port->endpoint.is_port)
        return SYS_ERR_IPC_NOT_PORT;
    struct route route = route_to(port);
    errval_t err;
    if (call_can_link(caller, port)) {
        route.receipt = IPC_RECEIPT_LINKED;
        *awaited = AWAIT_REPLY;
        err = deliver_and_switch(core, &route, message);
        if (err == SYS_ERR_OK)
            call_link(caller, dcb_of(port), reply_port);
        return err;
    }

    if (core->work.pending)
        return SYS_ERR_RESTART;
    err = find_reply_port(caller, reply_port, INVOKE_OPTION_SOURCE, &route.reply_to);
    if (err != SYS_ERR_OK)
        return err;
    route.receipt = IPC_RECEIPT_REPLY_SLOT;
    *awaited = route.reply_to->endpoint.location | AWAIT_NO_LINK;
    return deliver_and_switch(core, &route, message);
}

/* A link does not hold its caller's port, which is looked up only when it is needed. A caller who
 * turns out to have none counts as gone. */
static errval_t follow_link(struct dcb *callee, unsigned options, struct slot **port)
{
    struct dcb *caller = callee->caller;
    if (caller == NULL)
        return SYS_ERR_IPC_NO_CALLER;
    errval_t err = caller == callee ? SYS_ERR_LMP_NO_TARGET
                                    : find_reply_port(caller, caller->reply_port, options, port);
    if (err == SYS_ERR_OK || err == SYS_ERR_CAP_LOCKED)
        return err;
    if (caller != callee)
        caller->callee = NULL;
    callee->caller = NULL;
    return SYS_ERR_LMP_NO_TARGET;
}

static errval_t reply_through_link(struct core *core, const struct outbound *message)
{
    struct dcb *callee = core->sched.current;
    struct dcb *caller = callee->caller;
    bool awaits_link = caller && caller->awaited == AWAIT_REPLY;
    if (awaits_link && !message->has_extras) {
        hand_over(core, caller, message->words, IPC_RECEIPT_MESSAGE);
        sched_switch_to(core, caller);
        call_unlink(callee);
        return SYS_ERR_OK;
    }

    struct slot *port;
    errval_t err = follow_link(callee, INVOKE_OPTION_UNFENCED, &port);
    if (err != SYS_ERR_OK)
        return err;
    const struct route route = {
        .port = port, .is_awaited = awaits_link || awaits(port), .takes_caps = true};
    err = deliver_and_switch(core, &route, message);
    if (err == SYS_ERR_OK)
        call_unlink(callee);
    return err;
}

errval_t call_reply(struct core *core, struct slot *reply, const struct outbound *message)
{
    if (reply == NULL)
        return reply_through_link(core, message);
    if (!slot_is_reply(reply))
        return SYS_ERR_IPC_NO_CALLER;
    const struct route route = {
        .port = reply, .is_awaited = awaits(reply), .takes_caps = true, .uses_up = reply};
    errval_t err = deliver_and_switch(core, &route, message);
    if (err != SYS_ERR_OK)
        return err;
    /* It has been answered, so its end must not fail the call. */
    reply->endpoint.is_reply = false;
    work_delete(core, reply);
    return SYS_ERR_OK;
}

void call_wait(struct core *core, uint32_t awaited)
{
    struct dcb *dcb = core->sched.current;
    if (dcb->shared->pending != 0)
        return;
    dcb->blocked = core->sched.attention = true;
    dcb->awaited = awaited;
}

errval_t call_save(struct core *core, struct slot *dest)
{
    struct slot *port;
    errval_t err = follow_link(core->sched.current, 0, &port);
    if (err != SYS_ERR_OK)
        return err;
    struct dcb *caller = dcb_of(port);
    make_reply(core, dest, port);
    if (caller->awaited == AWAIT_REPLY)
        caller->awaited = port->endpoint.location | AWAIT_NO_LINK;
    call_unlink(core->sched.current);
    return SYS_ERR_OK;
}

void call_drop(struct core *core, struct dcb *callee)
{
    struct slot *port;
    if (follow_link(callee, INVOKE_OPTION_UNFENCED, &port) != SYS_ERR_OK)
        return;
    call_unlink(callee);
    lmp_signal(core, port, LMP_SIGNAL_CLOSED);
}

void call_cancel(struct dcb *caller)
{
    /* Until the callee notices, it takes no other link that its reply could go to by mistake. */
    if (caller->callee)
        caller->callee->caller = caller->callee;
    caller->callee = NULL;
}
