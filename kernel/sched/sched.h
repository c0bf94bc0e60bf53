/* Who runs: the monitor whenever it can, otherwise the ready dispatchers in turn.
 *
 * A turn belongs to the core, not to a dispatcher: a direct switch hands over what is left of it,
 * and its end always goes to the head of the queue. These functions only record; the switch
 * happens on the way out of the CPU driver, through sched_pick(), if `attention` is set. */
#ifndef KERNEL_SCHED_SCHED_H
#define KERNEL_SCHED_SCHED_H

#include "cap/dispatcher.h"

/* Make a dispatcher runnable if it is blocked. */
ALWAYS_INLINE void sched_wake(struct core *core, struct dcb *dcb)
{
    struct sched *sched = &core->sched;
    if (dcb == sched->current || dcb == sched->monitor)
        sched->attention = true;
    else if (dcb->blocked)
        list_append(&sched->ready, &dcb->ready_link);
    dcb->blocked = false;
    dcb->awaited = 0;
}

/* Set PENDING_ bits of a dispatcher that has its shared frame, and wake it. */
ALWAYS_INLINE void sched_raise(struct core *core, struct dcb *dcb, uint32_t events)
{
    dcb->shared->pending |= events;
    sched_wake(core, dcb);
}

/* Move a ready dispatcher to the head of the queue. */
ALWAYS_INLINE void sched_prefer(struct core *core, struct dcb *dcb)
{
    if (dcb->ready_link.next && core->sched.ready.next != &dcb->ready_link) {
        list_remove(&dcb->ready_link);
        list_insert_after(&core->sched.ready, &dcb->ready_link);
    }
}

/* End the running dispatcher's turn. */
ALWAYS_INLINE void sched_yield(struct core *core)
{
    core->sched.turn_over = core->sched.attention = true;
}

/* End it in favour of `dcb`, if that is ready. */
ALWAYS_INLINE void sched_switch_to(struct core *core, struct dcb *dcb)
{
    if (dcb->ready_link.next) {
        sched_prefer(core, dcb);
        sched_yield(core);
    }
}

/* Move a ready dispatcher to the back of the queue. */
void sched_defer(struct core *core, struct dcb *dcb);

/* Block the running dispatcher, unless something is pending for it. */
void sched_wait(struct core *core);

/* Raise PENDING_WAKEUP at `time`, or with 0 not at all. */
void sched_set_wakeup(struct core *core, struct dcb *dcb, uint64_t time);

/* Forget a dispatcher that has stopped. */
void sched_remove(struct core *core, struct dcb *dcb);

/* The monitor has calls, kills or messages to see to: raise PENDING_MONITOR for it. */
void sched_wake_monitor(struct core *core);

/* Raise PENDING_WAKEUP for the monitor soon, so that it scans what was dropped. */
void sched_schedule_scan(struct core *core);

/* The platform's timer has fired. */
void sched_timer(struct core *core);

/* Decide who runs now, and make it `current`. NULL if nobody can. */
struct dcb *sched_pick(struct core *core);

#endif
