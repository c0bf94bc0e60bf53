/* Endpoints, as raw channels and bindings share them. */
#ifndef CHAN_ENDPOINT_H
#define CHAN_ENDPOINT_H

#include "../event/event.h"

#include <barrelfish/lmp_endpoints.h>

/* Called disabled, with LMP_SIGNAL_ bits. */
typedef void endpoint_signal_fn(struct lmp_endpoint *endpoint, uint32_t signals);

struct lmp_endpoint {
    struct lmp_buffer *buffer;
    uint32_t cells, location;
    uint32_t expectation; /* for a send's control word: a message here needs no signal */
    struct capref cap;
    endpoint_signal_fn *on_signal;

    /* Only for raw channels. */
    struct waitset_chanstate receiver, signal_receiver;
    uint32_t untaken_signals;
};

/* The raw endpoint that was last registered, where a send's answer most likely arrives. */
extern struct lmp_endpoint *libos_last_receiver;

/* Its `expectation`, or 0 if there is none. */
extern uint64_t libos_last_expectation;

/* Make an endpoint whose buffer has `cells` cells, a power of two. */
errval_t libos_endpoint_open(struct lmp_endpoint *endpoint, uint32_t cells,
                             endpoint_signal_fn *on_signal);

/* The same room, but the CPU driver is given `shape` as the number of cells, and must fit it. */
errval_t libos_endpoint_open_as(struct lmp_endpoint *endpoint, uint32_t cells, uint64_t shape,
                                endpoint_signal_fn *on_signal);

/* End it everywhere, destroying the capabilities of unread messages. No signal follows. */
void libos_endpoint_close(struct lmp_endpoint *endpoint);

/* Make sure that there is a slot for the next capability. */
errval_t libos_endpoint_arm(struct lmp_endpoint *endpoint);

/* MONITOR_SEND to `target`, or to `iref` if that is NULL_CAP. */
errval_t libos_monitor_send(struct capref cap, struct capref target, iref_t iref, uint64_t flags,
                            uint64_t word);

/* A compare-and-swap that is atomic only on this core, and so costs no bus lock. */
static inline bool replace_if_equal(volatile uint32_t *word, uint32_t expected, uint32_t value)
{
    bool was_equal;
    __asm__ volatile("cmpxchgl %3, %1"
                     : "=@ccz"(was_equal), "+m"(*word), "+a"(expected)
                     : "r"(value)
                     : "memory");
    return was_equal;
}

/* Copy a few words. The volatile keeps the compiler from calling memcpy() for them. */
static inline void copy_words(volatile uint64_t *to, const uint64_t *from, size_t count)
{
    if (count == 0)
        return;
    to[0] = from[0];
    for (size_t i = 1; i < count; i++)
        to[i] = from[i];
}

/* As word_is_clear(). */
static inline bool word_differs(const volatile uint32_t *word, uint32_t value)
{
    bool differs;
    __asm__ volatile("cmpl %2, %1" : "=@ccnz"(differs) : "m"(*word), "r"(value));
    return differs;
}

static inline bool endpoint_has_message(const struct lmp_endpoint *endpoint)
{
    return word_differs(&endpoint->buffer->delivered, endpoint->buffer->consumed);
}

/* The oldest message, which must exist. */
static inline const struct lmp_cell *endpoint_peek(const struct lmp_endpoint *endpoint)
{
    compiler_barrier();
    return &endpoint->buffer->cells[endpoint->buffer->consumed & (endpoint->cells - 1)];
}

/* Drop the oldest message, and return whether a sender may have found the buffer full. */
static inline bool endpoint_consume(struct lmp_endpoint *endpoint)
{
    struct lmp_buffer *buffer = endpoint->buffer;
    uint32_t oldest = buffer->consumed;
    compiler_barrier();
    buffer->consumed = oldest + 1;
    return buffer->delivered - oldest >= endpoint->cells;
}

/* Called disabled, after a send that may have run the peer. If a message at this endpoint is all
 * that is pending, take its signal, which the caller then acts on. */
static inline bool endpoint_take_sole_signal(struct lmp_endpoint *endpoint)
{
    struct lmp_buffer *buffer = endpoint->buffer;
    if (libos_dispatcher.signalled != endpoint->location || buffer->next_signalled != 0)
        return false;

    /* The CPU driver can run between any two instructions, but no other processor writes these. */
    __asm__ volatile("andl %1, %0" : "+m"(libos_dispatcher.pending) : "i"(~PENDING_ENDPOINT));
    if (unlikely(!replace_if_equal(&libos_dispatcher.signalled, endpoint->location, 0))) {
        __asm__ volatile("orl %1, %0" : "+m"(libos_dispatcher.pending) : "i"(PENDING_ENDPOINT));
        return false;
    }
    if (likely(replace_if_equal(&buffer->signals, LMP_SIGNAL_MESSAGE, 0)))
        return true;
    endpoint->on_signal(endpoint, __atomic_exchange_n(&buffer->signals, 0, __ATOMIC_ACQUIRE));
    return false;
}

/* The slot with this capref_address(), or NULL_CAP for 0. */
static inline struct capref endpoint_slot(uint64_t address)
{
    if (likely(address == 0))
        return NULL_CAP;
    capaddr_t root = (address >> 32) & CAPREF_CROOT_MASK, low = (capaddr_t)address;
    if (unlikely(address & CAPREF_IN_ROOT))
        return (struct capref){{root, 0, CNODE_TYPE_ROOT}, low};
    cslot_t slot = low % L2_CNODE_SLOTS;
    return (struct capref){{root, low - slot, CNODE_TYPE_OTHER}, slot};
}

#endif
