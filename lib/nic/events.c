/* Waiting for the card. Its interrupts are off except while a closure is registered. */
#include "queue.h"

#include <barrelfish/waitset_chan.h>
#include <driftfish/endpoint.h>

static bool is_ready(struct ring *ring)
{
    struct nic_queue *queue = ring->queue;
    if (queue->is_lost)
        return true;
    if (ring->number == RING_RECEIVE) {
        if (ring->idle_count > 0)
            libnic_tidy(queue);
        return ring->shared->used.index != ring->next_used || queue->is_lost;
    }
    libnic_tidy(queue);
    return (ring->idle_count > 0 && queue->free_count > 0) || queue->is_lost;
}

static void run_closure(void *arg)
{
    struct ring *ring = arg;
    ring->shared->available.flags = AVAILABLE_NO_INTERRUPT;
    ring->waitset = NULL;
    if (ring->closure.handler)
        ring->closure.handler(ring->closure.arg);
}

/* An interrupt may be left over from packets that have been taken since. */
static void take_interrupt(void *arg)
{
    struct ring *ring = arg;
    if (lmp_endpoint_take_signals(ring->endpoint) & LMP_SIGNAL_CLOSED)
        ring->queue->is_lost = true;
    if (is_ready(ring))
        run_closure(ring);
    else
        lmp_endpoint_register_signal(ring->endpoint, ring->waitset,
                                     MKCLOSURE(take_interrupt, ring));
}

static errval_t register_closure(struct ring *ring, struct waitset *ws,
                                 struct event_closure closure)
{
    if (ring->waitset)
        return LIB_ERR_CHAN_ALREADY_REGISTERED;
    ring->waitset = ws;
    ring->closure = closure;
    /* The card moves its index and then reads the flag; we do the reverse. */
    __atomic_store_n(&ring->shared->available.flags, 0, __ATOMIC_SEQ_CST);
    if (!is_ready(ring))
        return lmp_endpoint_register_signal(ring->endpoint, ws, MKCLOSURE(take_interrupt, ring));
    ring->shared->available.flags = AVAILABLE_NO_INTERRUPT;
    return waitset_chan_trigger_closure(ws, &ring->already_ready, MKCLOSURE(run_closure, ring));
}

errval_t nic_register_receive(struct nic_queue *queue, struct waitset *ws,
                              struct event_closure closure)
{
    return register_closure(&queue->rings[RING_RECEIVE], ws, closure);
}

errval_t nic_register_send(struct nic_queue *queue, struct waitset *ws,
                           struct event_closure closure)
{
    return register_closure(&queue->rings[RING_SEND], ws, closure);
}
