/* Calls and replies on one core, with the payload in registers.
 *
 * These system calls take (target, word 0, control, word 1, word 2, word 3). Each has a send phase
 * and then, unless that fails, perhaps a wait: the dispatcher sleeps as in SYSCALL_WAIT, but a
 * message for the endpoint that it named ends the wait too. That message's words come back in the
 * same four registers, with a receipt as the value. A receipt of 0 means that nothing came that
 * way: messages for a dispatcher that does not wait for them are queued in cells, with a signal.
 *
 * A call that finds its receiver waiting links the two dispatchers, and the link is the right to
 * reply. A dispatcher has one link as caller and one as callee. Any other call makes a reply
 * capability: a copy of the caller's port that can only be answered once, deleted, or moved in one
 * of these messages. If either kind goes unanswered, the caller's port gets LMP_SIGNAL_CLOSED. */
#ifndef BARRELFISH_KPI_IPC_H
#define BARRELFISH_KPI_IPC_H

/* The control word is an own port's capaddr_t. Short for SYSCALL_IPC with IPC_OP_CALL, IPC_WAIT. */
#define SYSCALL_IPC_CALL 0x100
/* The control word is a port's location. Short for IPC_OP_REPLY through the link, and IPC_WAIT. */
#define SYSCALL_IPC_REPLY 0x101
/* invoke_endpoint_send() of up to four words with LMP_FLAG_SYNC and LMP_FLAG_YIELD. All four
 * reach the receiver; the control word is their number << 32. With the location of an own, empty
 * endpoint in its low half the sender then waits, and a message sent there in this way may end the
 * wait in place of raising a signal. */
#define SYSCALL_IPC_SEND 0x102
/* Beside that location: do not sleep, but while awaiting the next turn take such a message, with
 * the receipt IPC_RECEIPT_CELL in place of a signal. The endpoint need not be empty. */
#define IPC_SEND_STAYS_READY 1
#define IPC_RECEIPT_CELL 0x10000000
/* SYSCALL_IPC_CALL with IPC_EXTRAS. */
#define SYSCALL_IPC_CALL_EXTRAS 0x103
/* SYSCALL_IPC_SEND with a copy of the first capability in the shared frame's `ipc_extras`. */
#define SYSCALL_IPC_SEND_CAP 0x104
/* The control word is an IPC_OP_, flags, and a port in the low half. */
#define SYSCALL_IPC 0x105

#ifndef __ASSEMBLER__

#include <barrelfish_kpi/lmp.h>
#include <barrelfish_kpi/syscall.h>

#define IPC_WORDS 4
#define IPC_CAPS 4
#define IPC_STRING_MAX 16384

#define IPC_OP_CALL (0UL << 32)    /* the port is an own one's capaddr_t, where the reply goes */
#define IPC_OP_POST (1UL << 32)    /* no reply; here and below, the port is a location to wait at */
#define IPC_OP_REPLY (2UL << 32)   /* the target is a reply capability, or CAPREF_NULL: the link */
#define IPC_OP_RECEIVE (3UL << 32) /* send nothing */
#define IPC_OP_SAVE (4UL << 32)    /* turn the link to a caller into a capability at the target */
#define IPC_OP_DROP (5UL << 32)    /* end that link, failing the call */
#define IPC_OP_CANCEL (6UL << 32)  /* end the link to a callee, if that capaddr_t's call has it */
#define IPC_OP_MASK (7UL << 32)

#define IPC_WAIT (1UL << 35)
#define IPC_EXTRAS (1UL << 36) /* the message includes the shared frame's `ipc_extras` */

/* In the `cells` of invoke_dispatcher_create_endpoint(): make a port, which takes these messages
 * as well as plain ones. A struct ipc_inbox follows its cells. */
#define IPC_PORT (1UL << 32)

#define IPC_INBOX_SLOTS 32

/* A message's capabilities, and then its reply capability, go into the next of these slots. */
struct ipc_inbox {
    volatile uint32_t provided; /* counted by the receiver */
    volatile uint32_t taken;    /* counted by the CPU driver */
    volatile uint32_t string_limit;
    volatile capaddr_t slots[IPC_INBOX_SLOTS];
};

/* A receipt is a badge << 32, these bits, and the length of the string. A queued message has the
 * low half as its cell's length. A string fills further cells, also if the words skip theirs. */
#define IPC_RECEIPT_MESSAGE (1U << 31)
#define IPC_RECEIPT_LINKED (1U << 30)
#define IPC_RECEIPT_REPLY_SLOT (1U << 29)
#define IPC_RECEIPT_CAPS_SHIFT 16
#define IPC_RECEIPT_CAPS_MASK (7U << IPC_RECEIPT_CAPS_SHIFT)
#define IPC_RECEIPT_STRING_MASK 0xffffU

/* The cells that a string fills. */
static inline uint32_t ipc_string_cells(size_t bytes)
{
    return (uint32_t)((bytes + sizeof(struct lmp_cell) - 1) / sizeof(struct lmp_cell));
}

#ifndef DRIFTFISH_KERNEL

/* Make one of these system calls, which replaces the words if the receipt is not 0. */
static inline struct sysret kpi_ipc(uint64_t number, uint64_t target, uint64_t control,
                                    uint64_t words[IPC_WORDS])
{
    uint64_t rsi = words[0];
    register uint64_t r10 __asm__("r10") = words[1];
    register uint64_t r8 __asm__("r8") = words[2];
    register uint64_t r9 __asm__("r9") = words[3];
    __asm__ volatile("syscall"
                     : "+a"(number), "+D"(target), "+S"(rsi), "+d"(control), "+r"(r10), "+r"(r8),
                       "+r"(r9)
                     :
                     : "rcx", "r11", "memory", "cc");
    words[0] = rsi;
    words[1] = r10;
    words[2] = r8;
    words[3] = r9;
    return (struct sysret){number, control};
}

#endif
#endif
#endif
