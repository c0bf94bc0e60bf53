/* The fast paths of <barrelfish_kpi/ipc.h>: from one dispatcher straight into another, past the
 * scheduler, with the payload left in its registers.
 *
 * entry.S has saved rip, rflags, rsp and the registers that C functions keep. Each path decides
 * with the general path's own predicates, and changes nothing before it knows that it can finish.
 */
#include "arch/x86_64/switch.h"
#include "ipc/call.h"
#include "ipc/parcel.h"

/* In the order of the system call's arguments. */
#define PARAMETERS                                                                     \
    uint64_t target, uint64_t word0, uint64_t control, uint64_t word1, uint64_t word2, \
        uint64_t word3
#define ARGUMENTS target, word0, control, word1, word2, word3

#define SAVED(name) [name] "i"(offsetof(struct dcb, registers.name))

_Static_assert(offsetof(struct user_registers, rip) == REGISTERS_RIP &&
                   SYSCALL_COUNT <= SYSCALL_IPC_CALL && SYSCALL_IPC_REPLY == SYSCALL_IPC_CALL + 1 &&
                   SYSCALL_IPC_SEND == SYSCALL_IPC_CALL + 2,
               "entry.S relies on these");

_Noreturn void fast_call(PARAMETERS), fast_call_extras(PARAMETERS), fast_reply(PARAMETERS),
    send_by_general_path(PARAMETERS), fast_send_cap(PARAMETERS);

static _Noreturn __attribute__((noinline, cold)) void take_general_path(PARAMETERS, uint64_t number)
{
    const struct user_registers *saved = cpu_registers();
    struct syscall_frame frame = {{{ARGUMENTS}, number}, saved->rip, saved->rflags, saved->rsp};
    struct sysret result = syscall_run(&this_core, &frame.call);
    syscall_leave(&frame, result.error, result.value);
}

/* Otherwise sysret would fault in ring 0. */
ALWAYS_INLINE bool has_canonical_rip(const struct dcb *dcb)
{
    uint32_t upper_half;
    __builtin_memcpy(&upper_half, (const char *)&dcb->registers.rip + 4, sizeof upper_half);
    return upper_half < USER_ADDRESS_LIMIT >> 32;
}

/* Whether the sender may sleep, and the receiver run in its place. */
ALWAYS_INLINE bool can_switch(const struct dcb *from, const struct dcb *to)
{
    return from->shared->pending == 0 && has_canonical_rip(to);
}

/* These are its results if anything but a message ends the wait. */
ALWAYS_INLINE void put_to_sleep(struct dcb *dcb, uint32_t awaited)
{
    dcb->registers.rax = SYS_ERR_OK;
    dcb->registers.rdx = 0;
    dcb->blocked = true;
    dcb->awaited = awaited;
}

/* The receiver takes over what is left of the turn. */
ALWAYS_INLINE void switch_directly(struct dcb *from, struct dcb *to)
{
    to->blocked = false;
    to->awaited = 0;
    this_core.sched.current = to;
    if (unlikely(!switch_between(from, to)))
        cpu_refuse_switch(to);
    switch_root(to);
}

/* End a dispatcher's wait. Every register is payload, a result, zero, or its own. */
ALWAYS_INLINE _Noreturn void enter_with_message(const struct dcb *dcb, uint64_t receipt,
                                                uint64_t word0, uint64_t word1, uint64_t word2,
                                                uint64_t word3)
{
    register uint64_t r10 __asm__("r10") = word1;
    register uint64_t r8 __asm__("r8") = word2;
    register uint64_t r9 __asm__("r9") = word3;
    __asm__ volatile("mov %c[rbx](%%rdi), %%rbx; mov %c[rbp](%%rdi), %%rbp;"
                     "mov %c[r12](%%rdi), %%r12; mov %c[r13](%%rdi), %%r13;"
                     "mov %c[r14](%%rdi), %%r14; mov %c[r15](%%rdi), %%r15;"
                     "mov %c[rip](%%rdi), %%rcx; mov %c[rflags](%%rdi), %%r11;"
                     "mov %c[rsp](%%rdi), %%rsp; xor %%edi, %%edi; xor %%eax, %%eax; sysretq"
                     :
                     : "D"(dcb), "d"(receipt), "S"(word0), "r"(r10), "r"(r8), "r"(r9), SAVED(rbx),
                       SAVED(rbp), SAVED(r12), SAVED(r13), SAVED(r14), SAVED(r15), SAVED(rip),
                       SAVED(rflags), SAVED(rsp)
                     : "memory");
    __builtin_unreachable();
}

/* The port of a call that can go straight into its receiver, or NULL. */
ALWAYS_INLINE const struct slot *find_waiting_port(struct dcb *caller, uint64_t target)
{
    const struct slot *port = cspace_resolve_own(caller, target, CALL_TARGET);
    return likely(port && call_can_link(caller, port) && can_switch(caller, dcb_of(port))) ? port
                                                                                           : NULL;
}

/* Returns the receipt. */
ALWAYS_INLINE uint64_t switch_to_callee(struct dcb *caller, const struct slot *port,
                                        struct dcb *callee, capaddr_t reply_port)
{
    /* Read first: in a lookup window, the slot's address is the caller's own. */
    uint64_t badge = port->endpoint.badge;
    call_link(caller, callee, reply_port);
    put_to_sleep(caller, AWAIT_REPLY);
    switch_directly(caller, callee);
    return badge << 32 | IPC_RECEIPT_MESSAGE | IPC_RECEIPT_LINKED;
}

USED_BY_ASSEMBLY void fast_call(PARAMETERS)
{
    struct dcb *caller = this_core.sched.current;
    const struct slot *port = find_waiting_port(caller, target);
    if (unlikely(port == NULL))
        take_general_path(ARGUMENTS, SYSCALL_IPC_CALL);
    struct dcb *callee = dcb_of(port);
    uint64_t receipt = switch_to_callee(caller, port, callee, (capaddr_t)control);
    enter_with_message(callee, receipt, word0, word1, word2, word3);
}

/* The sender's `count` capabilities, all or none. */
ALWAYS_INLINE bool pass_caps(struct dcb *caller, const struct slot *port, unsigned count)
{
    struct parcel parcel;
    if (unlikely(parcel_gather(&parcel, caller, count, NULL) != SYS_ERR_OK ||
                 parcel_address(&parcel, port, 0) != SYS_ERR_OK))
        return false;
    parcel_deliver(&this_core, &parcel);
    return true;
}

static __attribute__((noinline)) bool pass_several(struct dcb *caller, const struct slot *port,
                                                   unsigned count)
{
    return pass_caps(caller, port, count);
}

USED_BY_ASSEMBLY void fast_call_extras(PARAMETERS)
{
    struct dcb *caller = this_core.sched.current;
    const struct slot *port = find_waiting_port(caller, target);
    unsigned count = caller->shared->ipc_extras.cap_count;
    if (unlikely(
            port == NULL || !(port->rights & CAPRIGHTS_GRANT) || this_core.work.pending ||
            caller->shared->ipc_extras.string_bytes != 0 ||
            !(likely(count == 1) ? pass_caps(caller, port, 1) : pass_several(caller, port, count))))
        take_general_path(ARGUMENTS, SYSCALL_IPC_CALL_EXTRAS);
    struct dcb *callee = dcb_of(port);
    uint64_t receipt = switch_to_callee(caller, port, callee, (capaddr_t)control) |
                       count << IPC_RECEIPT_CAPS_SHIFT;
    enter_with_message(callee, receipt, word0, word1, word2, word3);
}

USED_BY_ASSEMBLY void fast_reply(PARAMETERS)
{
    struct dcb *callee = this_core.sched.current;
    struct dcb *caller = callee->caller;
    target = CAPREF_NULL;
    if (unlikely(caller == NULL || caller->awaited != AWAIT_REPLY || !can_switch(callee, caller)))
        take_general_path(ARGUMENTS, SYSCALL_IPC_REPLY);
    call_unlink(callee);
    put_to_sleep(callee, call_location(control));
    switch_directly(callee, caller);
    enter_with_message(caller, IPC_RECEIPT_MESSAGE, word0, word1, word2, word3);
}

/* A plain message needs no upcall if its receiver is disabled, as one is in a send of its own. */
ALWAYS_INLINE bool can_enter_as_it_is(const struct dcb *dcb)
{
    return (likely(dcb->awaited & AWAIT_CELL) || dcb->blocked || dcb->ready_link.next) &&
           dcb->shared->disabled && has_canonical_rip(dcb);
}

/* send.S does the same without a capability: change both. */
USED_BY_ASSEMBLY void fast_send_cap(PARAMETERS)
{
    struct dcb *sender = this_core.sched.current;
    const struct slot *endpoint = cspace_resolve_own(sender, target, CALL_TARGET);
    struct draft draft;
    if (unlikely(endpoint == NULL || control >> 32 > IPC_WORDS ||
                 sender == this_core.sched.monitor))
        take_general_path(ARGUMENTS, SYSCALL_IPC_SEND_CAP);
    struct dcb *receiver = dcb_of(endpoint);
    if (unlikely(draft_begin(endpoint, &draft) != SYS_ERR_OK || !can_enter_as_it_is(receiver) ||
                 this_core.work.pending ||
                 parcel_attach_one(&this_core, endpoint, &draft) != SYS_ERR_OK))
        take_general_path(ARGUMENTS, SYSCALL_IPC_SEND_CAP);

    draft.cell->words[0] = word0;
    draft.cell->words[1] = word1;
    draft.cell->words[2] = word2;
    draft.cell->words[3] = word3;
    draft_commit(&draft, endpoint->endpoint.badge, control >> 32);
    uint32_t location = endpoint->endpoint.location;
    uint32_t awaited = receiver->awaited;
    bool is_expected = awaited == (location | AWAIT_CELL);
    if (!is_expected) {
        buffer_mark(receiver->shared, draft.buffer, location, LMP_SIGNAL_MESSAGE);
        receiver->shared->pending |= PENDING_ENDPOINT;
    }
    uint64_t receipt = is_expected && !receiver->blocked ? IPC_RECEIPT_CELL : 0;
    list_remove(&receiver->ready_link);

    if (call_send_sleeps(control) && likely(sender->shared->pending == 0)) {
        put_to_sleep(sender, call_location(control) | AWAIT_CELL);
    } else {
        sender->registers.rax = SYS_ERR_OK;
        sender->registers.rdx = 0;
        sender->awaited =
            (control & IPC_SEND_STAYS_READY ? call_location(control) : 0) | AWAIT_CELL;
        list_append(&this_core.sched.ready, &sender->ready_link);
    }
    switch_directly(sender, receiver);
    if (likely(awaited & AWAIT_CELL))
        enter_with_message(receiver, receipt, 0, 0, 0, 0);
    resume_user(&receiver->registers);
}

USED_BY_ASSEMBLY void send_by_general_path(PARAMETERS)
{
    take_general_path(ARGUMENTS, SYSCALL_IPC_SEND);
}
