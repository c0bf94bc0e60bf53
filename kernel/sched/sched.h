/* Who runs: the monitor whenever it can, otherwise the ready dispatchers in turn.
 *
 * Time passes in rounds, and in each round a dispatcher has one turn of `turn_ticks`. It may take
 * that turn in pieces: what it has not spent when it blocks or is preempted, it keeps. A dispatcher
 * that is woken jumps the queue only while it has some of its turn left, and whoever it displaces
 * keeps its place. One that has none left waits at the back, and the next round begins when such a
 * dispatcher reaches the head. So a dispatcher that wakes often is served at once, yet gets no more
 * of the core than one that never sleeps.
 *
 * The system's servers work for clients on every core, who must not wait for a round of this core's
 * applications, however many those are. So whenever the applications together have spent one turn,
 * each server gets a new one, and goes first. To a server they are all one dispatcher.
 *
 * A message can hand the running turn to its receiver, who then spends the sender's time. The
 * monitor also runs on the turn that it interrupts.
 *
 * These functions only record; the switch happens on the way out of the CPU driver, through
 * sched_pick(), if `attention` is set. */
#ifndef KERNEL_SCHED_SCHED_H
#define KERNEL_SCHED_SCHED_H

#include "object/dispatcher.h"

/* Make a dispatcher runnable if it is blocked. */
ALWAYS_INLINE void sched_wake(struct core *core, struct dcb *dcb)
{
    struct sched *sched = &core->sched;
    if (dcb == sched->current || dcb == sched->monitor)
        sched->attention = true;
    else if (dcb->blocked)
        list_append(&sched->ready, &dcb->ready_link);
    dcb->blocked = false;
    dcb_stop_awaiting(dcb);
}

/* Set PENDING_ bits of a dispatcher that has its shared frame, and wake it. */
ALWAYS_INLINE void sched_raise(struct core *core, struct dcb *dcb, uint32_t events)
{
    dcb->shared->pending |= events;
    sched_wake(core, dcb);
}

/* Move a ready dispatcher to the head of the queue. */
ALWAYS_INLINE void sched_put_first(struct sched *sched, struct dcb *dcb)
{
    if (sched->ready.next != &dcb->ready_link) {
        list_remove(&dcb->ready_link);
        list_insert_after(&sched->ready, &dcb->ready_link);
    }
}

/* Send the running dispatcher to the back of the queue. */
ALWAYS_INLINE void sched_yield(struct core *core)
{
    core->sched.yields = core->sched.attention = true;
}

/* Do that and hand the rest of the turn to `dcb`, if that is ready. */
ALWAYS_INLINE void sched_switch_to(struct core *core, struct dcb *dcb)
{
    if (dcb->ready_link.next) {
        sched_put_first(&core->sched, dcb);
        core->sched.heir = dcb;
        sched_yield(core);
    }
}

/* Have a dispatcher run next, if it is ready and has some of its turn left. */
void sched_prefer(struct core *core, struct dcb *dcb);

/* Likewise, and before the running one goes on. For interrupts, after which that cannot block. */
void sched_preempt(struct core *core, struct dcb *dcb);

/* Move a ready dispatcher to the back of the queue. */
void sched_defer(struct core *core, struct dcb *dcb);

/* Block the running dispatcher, unless something is pending for it. */
ALWAYS_INLINE void sched_wait(struct core *core, uint32_t awaited)
{
    struct dcb *dcb = core->sched.current;
    if (dcb->shared->pending != 0)
        return;
    dcb->blocked = core->sched.attention = true;
    dcb->awaited = awaited;
}

/* Whether a dispatcher is blocked or ready: it has started, and is neither running nor stopped. */
ALWAYS_INLINE bool sched_is_waiting(const struct dcb *dcb)
{
    return dcb->blocked || dcb->ready_link.next;
}

/* All that sched_wait(), sched_wake(), sched_switch_to() and sched_pick() come to when a running
 * application hands its turn to a waiting one. It then sleeps, or goes to the back of the queue. */
ALWAYS_INLINE void sched_hand_over(struct core *core, struct dcb *from, struct dcb *to, bool sleeps,
                                   uint32_t awaited)
{
    list_remove(&to->ready_link);
    to->blocked = false;
    to->awaited = 0;
    from->blocked = sleeps;
    from->awaited = awaited;
    if (!sleeps)
        list_append(&core->sched.ready, &from->ready_link);
    core->sched.current = to;
}

/* Whether sched_pick() would find anybody. */
static inline bool sched_has_work(const struct core *core)
{
    return core->sched.attention || !list_is_empty(&core->sched.ready);
}

/* Raise PENDING_WAKEUP at `time`, or with 0 not at all. */
void sched_set_wakeup(struct core *core, struct dcb *dcb, uint64_t time);

/* Make a dispatcher one of the system's servers, until it stops. False if there are too many. */
bool sched_add_server(struct core *core, struct dcb *dcb);

/* Forget a dispatcher that has stopped. */
void sched_remove(struct core *core, struct dcb *dcb);

/* The monitor has calls, kills or messages to see to: raise PENDING_MONITOR for it. */
void sched_wake_monitor(struct core *core);

/* Raise PENDING_WAKEUP for the monitor soon, so that it scans what was dropped. One that is
 * yet to come is not put off. */
void sched_schedule_scan(struct core *core);

/* The platform's timer has fired. True if that has ended a turn. */
bool sched_timer(struct core *core);

/* Decide who runs now, and make it `current`. NULL if nobody can. */
struct dcb *sched_pick(struct core *core);

#endif
