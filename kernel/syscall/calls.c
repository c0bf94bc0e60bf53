/* The system calls of <barrelfish_kpi/ipc.h>, in every case that they can meet. */
#include "ipc/call.h"
#include "ipc/parcel.h"
#include "syscall/handlers.h"

enum { ARGUMENT_TARGET, ARGUMENT_CONTROL = 2 };

static struct outbound outbound_of(const struct syscall *call, uint64_t control)
{
    const uint64_t *arguments = call->arguments;
    return (struct outbound){{arguments[1], arguments[3], arguments[4], arguments[5]},
                             control & IPC_EXTRAS};
}

static errval_t reply(struct core *core, uint64_t target, const struct outbound *message)
{
    struct slot *slot = NULL;
    if (target != CAPREF_NULL) {
        if (core->work.pending)
            return SYS_ERR_RESTART;
        errval_t err =
            cspace_resolve(core->sched.current, target, TYPE_BIT(ObjType_EndPointLMP), 0, 0, &slot);
        if (err != SYS_ERR_OK)
            return err;
    }
    return call_reply(core, slot, message);
}

static errval_t save(struct core *core, uint64_t target)
{
    if (core->work.pending)
        return SYS_ERR_RESTART;
    struct slot *dest;
    errval_t err = cspace_find_empty(core->sched.current, target, ObjType_EndPointLMP, &dest);
    return err != SYS_ERR_OK ? err : call_save(core, dest);
}

static errval_t send_phase(struct core *core, const struct syscall *call, uint64_t control,
                           uint32_t *awaited)
{
    struct dcb *sender = core->sched.current;
    uint64_t target = call->arguments[ARGUMENT_TARGET];
    const struct outbound message = outbound_of(call, control);
    if (message.has_extras && core->work.pending)
        return SYS_ERR_RESTART;

    switch (control & IPC_OP_MASK) {
    case IPC_OP_CALL:
    case IPC_OP_POST: {
        struct slot *port;
        errval_t err = cspace_resolve(sender, target, CALL_TARGET, &port);
        if (err != SYS_ERR_OK)
            return err;
        return (control & IPC_OP_MASK) == IPC_OP_POST
                   ? call_post(core, port, &message)
                   : call_begin(core, port, &message, (capaddr_t)control, awaited);
    }
    case IPC_OP_REPLY:
        return reply(core, target, &message);
    case IPC_OP_RECEIVE:
        return SYS_ERR_OK;
    case IPC_OP_SAVE:
        return save(core, target);
    case IPC_OP_DROP:
        call_drop(core, sender);
        return SYS_ERR_OK;
    case IPC_OP_CANCEL:
        if (sender->reply_port == (capaddr_t)control)
            call_cancel(sender);
        return SYS_ERR_OK;
    default:
        return SYS_ERR_INVALID_ARGUMENT;
    }
}

static struct sysret exchange(struct core *core, struct syscall *call, uint64_t control)
{
    uint32_t awaited = 0;
    errval_t err = send_phase(core, call, control, &awaited);
    if (err == SYS_ERR_RESTART)
        work_step(core);
    if (err != SYS_ERR_OK)
        return refuse(core, err);
    /* A wait may always end early, and must while this call's own work is unfinished. */
    if ((control & IPC_OP_MASK) == IPC_OP_REPLY &&
        call->arguments[ARGUMENT_TARGET] != CAPREF_NULL && core->work.pending)
        return after_work(core, call, SYS_ERR_OK, 0);

    if (awaited == 0)
        awaited = call_location(control) | (core->sched.current->caller ? AWAIT_NO_LINK : 0);
    if (control & IPC_WAIT)
        call_wait(core, awaited);
    return RESULT(SYS_ERR_OK);
}

static errval_t send_words(struct core *core, const struct syscall *call)
{
    uint64_t control = call->arguments[ARGUMENT_CONTROL];
    bool has_cap = call->number == SYSCALL_IPC_SEND_CAP;
    if (has_cap && !pass_fence(core))
        return SYS_ERR_RESTART;
    struct slot *endpoint;
    errval_t err = cspace_resolve(core->sched.current, call->arguments[ARGUMENT_TARGET],
                                  CALL_TARGET, &endpoint);
    if (err != SYS_ERR_OK)
        return err;
    if (control >> 32 > IPC_WORDS)
        return SYS_ERR_INVALID_ARGUMENT;

    struct draft draft;
    err = draft_begin(endpoint, &draft);
    if (err == SYS_ERR_OK && has_cap)
        err = parcel_attach_one(core, endpoint, &draft);
    if (err == SYS_ERR_OK) {
        const struct outbound message = outbound_of(call, 0);
        for (unsigned i = 0; i < IPC_WORDS; i++)
            draft.cell->words[i] = message.words[i];
        draft_publish(core, endpoint, &draft, endpoint->endpoint.badge, control >> 32);
        if (call_send_sleeps(control))
            call_wait(core, call_location(control) | AWAIT_CELL);
    }
    sched_switch_to(core, dcb_of(endpoint));
    return err;
}

struct sysret plain_beyond_table(struct core *core, struct syscall *call)
{
    uint64_t control = call->arguments[ARGUMENT_CONTROL];
    switch (call->number) {
    case SYSCALL_IPC_CALL:
        return exchange(core, call, IPC_OP_CALL | IPC_WAIT | (uint32_t)control);
    case SYSCALL_IPC_CALL_EXTRAS:
        return exchange(core, call, IPC_OP_CALL | IPC_WAIT | IPC_EXTRAS | (uint32_t)control);
    case SYSCALL_IPC_REPLY:
        call->arguments[ARGUMENT_TARGET] = CAPREF_NULL;
        return exchange(core, call, IPC_OP_REPLY | IPC_WAIT | (uint32_t)control);
    case SYSCALL_IPC_SEND:
    case SYSCALL_IPC_SEND_CAP:
        return refuse(core, send_words(core, call));
    case SYSCALL_IPC:
        return exchange(core, call, control);
    default:
        return RESULT(SYS_ERR_ILLEGAL_SYSCALL);
    }
}
