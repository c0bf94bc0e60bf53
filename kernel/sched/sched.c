/* The ready queue and the timer. An idle core takes no ticks. */
#include "sched/sched.h"

#include "cap/work.h"
#include "sched/sleepers.h"

/* A timer that is set too early is left alone: it costs one needless interrupt at most. */
static void arm_timer(struct core *core)
{
    struct sched *sched = &core->sched;
    const struct dcb *sleeper = sched->sleepers;
    uint64_t time = sched->slice_end;
    if (sleeper && (time == 0 || sleeper->wakeup < time))
        time = sleeper->wakeup;
    if (time != 0 && (sched->timer == 0 || time < sched->timer)) {
        sched->timer = time;
        platform_set_timer(core, time);
    }
}

void sched_defer(struct core *core, struct dcb *dcb)
{
    if (dcb->ready_link.next) {
        list_remove(&dcb->ready_link);
        list_append(&core->sched.ready, &dcb->ready_link);
    }
}

void sched_wait(struct core *core)
{
    struct dcb *dcb = core->sched.current;
    dcb->blocked = dcb->shared->pending == 0;
    core->sched.attention = dcb->blocked;
}

void sched_set_wakeup(struct core *core, struct dcb *dcb, uint64_t time)
{
    if (dcb->wakeup != 0)
        sleepers_remove(&core->sched.sleepers, dcb);
    if (time == 0)
        return;
    dcb->wakeup = time;
    sleepers_add(&core->sched.sleepers, dcb);
    arm_timer(core);
}

void sched_remove(struct core *core, struct dcb *dcb)
{
    list_remove(&dcb->ready_link);
    sched_set_wakeup(core, dcb, 0);
    dcb->blocked = false;
    dcb->awaited = 0;
    if (dcb == core->sched.interrupted)
        core->sched.interrupted = NULL;
    if (dcb == core->sched.current) {
        core->sched.current = NULL;
        core->sched.attention = true;
    }
}

void sched_wake_monitor(struct core *core)
{
    if (core->sched.monitor)
        sched_raise(core, core->sched.monitor, PENDING_MONITOR);
}

void sched_schedule_scan(struct core *core)
{
    if (core->sched.monitor)
        sched_set_wakeup(core, core->sched.monitor, platform_now(core) + core->config.scan_ticks);
}

static void end_slice(struct core *core)
{
    struct sched *sched = &core->sched;
    struct dcb *turn = sched->current;
    sched->slice_end = 0;
    sched->turns++;
    if (turn == sched->monitor) {
        turn = sched->interrupted;
        sched->interrupted = NULL;
        if (turn)
            sched_defer(core, turn);
    }
    if (turn && turn->shared->wants_ticks)
        turn->shared->pending |= PENDING_TICK;
    sched_yield(core);
    /* Work whose caller has died must end even if nobody else needs the database. */
    work_is_done(core);
}

void sched_timer(struct core *core)
{
    struct sched *sched = &core->sched;
    uint64_t now = platform_now(core);
    /* Scans can wait. Begun now, they would have the monitor help ahead of every application. */
    const struct dcb *monitor = sched->monitor;
    if (core->work.pending && monitor && monitor->wakeup != 0 && monitor->wakeup <= now)
        sched_schedule_scan(core);
    sched->timer = 0;
    if (sched->slice_end != 0 && sched->slice_end <= now) {
        end_slice(core);
    } else {
        /* A sleeper runs at once, except at a turn's end, which it must not take from another. */
        struct dcb *sleeper = sched->sleepers;
        if (sleeper && sleeper->wakeup <= now) {
            sched_wake(core, sleeper);
            sched_switch_to(core, sleeper);
        }
    }
    for (struct dcb *sleeper; (sleeper = sched->sleepers) && sleeper->wakeup <= now;) {
        sleepers_remove(&sched->sleepers, sleeper);
        sched_raise(core, sleeper, PENDING_WAKEUP);
    }
    arm_timer(core);
}

struct dcb *sched_pick(struct core *core)
{
    struct sched *sched = &core->sched;
    struct dcb *last = sched->current;
    if (last && last != sched->monitor && !last->blocked)
        list_insert_after(sched->turn_over ? sched->ready.prev : &sched->ready, &last->ready_link);
    sched->attention = sched->turn_over = false;

    struct dcb *next = sched->monitor;
    if (likely(next == NULL || next->blocked)) {
        if (list_is_empty(&sched->ready))
            return sched->current = NULL;
        next = CONTAINER_OF(sched->ready.next, struct dcb, ready_link);
        list_remove(&next->ready_link);
        next->awaited = 0;
    } else if (last != next) {
        sched->interrupted = last;
    }
    if (unlikely(sched->slice_end == 0)) {
        sched->slice_end = platform_now(core) + core->config.slice_ticks;
        arm_timer(core);
    }
    return sched->current = next;
}
