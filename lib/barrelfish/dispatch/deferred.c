/* Timers: deferred events in a tree by their due time, and one wake-up from the CPU driver. */
#include "event.h"
#include <driftfish/system/tree.h>

#include <barrelfish/deferred.h>
#include <barrelfish_kpi/syscall.h>

static PER_CORE tree_t timers, alarms;
static PER_CORE systime_t wakeup_time; /* what the CPU driver was told, or 0 */

static systime_t later_by(systime_t time, systime_t ticks)
{
    return ticks > UINT64_MAX - time ? UINT64_MAX : time + ticks;
}

static void wake_by(systime_t due)
{
    if (wakeup_time == 0 || due < wakeup_time) {
        wakeup_time = due;
        kpi_syscall1(SYSCALL_SET_WAKEUP, due);
    }
}

/* The extra tick makes up for the conversion's rounding. */
static systime_t due_after(delayus_t delay)
{
    return later_by(systime_now(), delay ? later_by(us_to_systime(delay), 1) : 0);
}

/* Take out a tree's first node if it is due, and otherwise ask to be woken for it. */
static tree_node_t *take_due(tree_t *tree, systime_t now)
{
    tree_node_t *first = libos_tree_ceiling(tree, 0);
    if (first && first->key > now) {
        wake_by(first->key);
        return NULL;
    }
    if (first)
        libos_tree_remove(tree, first);
    return first;
}

void libos_timers_expire(void)
{
    systime_t now = systime_now();
    wakeup_time = 0;
    for (tree_node_t *due; (due = take_due(&timers, now));)
        libos_chan_trigger(&CONTAINER_OF(due, struct deferred_event, node)->chan);
    for (tree_node_t *due; (due = take_due(&alarms, now));) {
        struct alarm *alarm = CONTAINER_OF(due, struct alarm, node);
        alarm->ring(alarm);
    }
}

void libos_alarm_set(struct alarm *alarm, delayus_t delay, void (*ring)(struct alarm *alarm))
{
    *alarm = (struct alarm){{.key = due_after(delay)}, ring};
    libos_tree_insert(&alarms, &alarm->node);
    wake_by(alarm->node.key);
}

void libos_alarm_clear(struct alarm *alarm)
{
    if (alarm->node.height != 0)
        libos_tree_remove(&alarms, &alarm->node);
}

static errval_t register_at(struct deferred_event *event, struct waitset *ws, systime_t due,
                            struct event_closure closure)
{
    libos_touch(event, sizeof *event);
    const unsigned from = libos_enter_to_register(ws, &event->chan);
    errval_t err = libos_chan_register(ws, &event->chan, closure);
    if (err_is_ok(err)) {
        event->node = (tree_node_t){.key = due};
        if (due <= systime_now()) {
            libos_chan_trigger(&event->chan);
        } else {
            libos_tree_insert(&timers, &event->node);
            wake_by(due);
        }
    }
    return libos_depart(from, err);
}

void deferred_event_init(struct deferred_event *event)
{
    *event = (struct deferred_event){0};
}

errval_t deferred_event_register(struct deferred_event *event, struct waitset *ws, delayus_t delay,
                                 struct event_closure closure)
{
    return register_at(event, ws, due_after(delay), closure);
}

errval_t deferred_event_cancel(struct deferred_event *event)
{
    unsigned from;
    if (!libos_enter_if_registered(&event->chan, &from))
        return LIB_ERR_CHAN_NOT_REGISTERED;
    if (event->node.height != 0)
        libos_tree_remove(&timers, &event->node);
    return libos_depart(from, libos_chan_deregister(&event->chan));
}

/* The next period is registered first, so that the handler may cancel or free the event. */
static void run_period(void *argument)
{
    struct periodic_event *event = argument;
    struct event_closure closure = event->closure;
    struct waitset *ws = event->waitset;
    if (!ws)
        return;
    libos_anchor_at(ws);
    systime_t now = systime_now();
    systime_t late = (now - event->next.node.key) % event->period;
    register_at(&event->next, ws, later_by(now - late, event->period),
                MKCLOSURE(run_period, event));
    if (!event->waitset) { /* another thread has cancelled it meanwhile */
        deferred_event_cancel(&event->next);
        return;
    }
    if (closure.handler)
        closure.handler(closure.arg);
}

errval_t periodic_event_create(struct periodic_event *event, struct waitset *ws, delayus_t period,
                               struct event_closure closure)
{
    *event = (struct periodic_event){
        .waitset = ws, .closure = closure, .period = later_by(us_to_systime(period), 1)};
    return register_at(&event->next, ws, later_by(systime_now(), event->period),
                       MKCLOSURE(run_period, event));
}

errval_t periodic_event_cancel(struct periodic_event *event)
{
    if (!event->waitset)
        return LIB_ERR_CHAN_NOT_REGISTERED;
    const unsigned from = libos_enter(event->next.chan.core);
    event->waitset = NULL;
    libos_depart(from, SYS_ERR_OK);
    deferred_event_cancel(&event->next);
    return SYS_ERR_OK;
}

errval_t barrelfish_usleep(delayus_t delay)
{
    struct waitset ws = {0};
    struct deferred_event event = {0};
    libos_stay();
    errval_t err = deferred_event_register(&event, &ws, delay, NOP_CLOSURE);
    if (err_is_ok(err))
        err = event_dispatch(&ws);
    libos_stay_no_longer();
    return err;
}
