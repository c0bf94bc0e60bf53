/* The ready queue and the timer. An idle core takes no ticks. */
#include "sched/sched.h"

#include "sched/meter.h"
#include "sched/sleepers.h"

/* A timer that is set too early is left alone: it costs one needless interrupt at most. */
static void arm_timer(struct core *core)
{
    struct sched *sched = &core->sched;
    const struct dcb *sleeper = sched->sleepers;
    uint64_t time = sched->turn_end;
    if (sleeper && (time == 0 || sleeper->wakeup < time))
        time = sleeper->wakeup;
    if (time != 0 && (sched->timer == 0 || time < sched->timer)) {
        sched->timer = time;
        platform_set_timer(core, time);
    }
}

static bool has_turn_left(const struct core *core, const struct dcb *dcb)
{
    return dcb->round != core->sched.round || dcb->spent < core->config.turn_ticks;
}

void sched_prefer(struct core *core, struct dcb *dcb)
{
    if (dcb->ready_link.next && has_turn_left(core, dcb))
        sched_put_first(&core->sched, dcb);
}

void sched_preempt(struct core *core, struct dcb *dcb)
{
    struct sched *sched = &core->sched;
    struct dcb *running = sched->current;
    if (!dcb->ready_link.next || !has_turn_left(core, dcb))
        return;
    if (running && running != sched->monitor && !running->ready_link.next && !sched->yields)
        list_insert_after(&sched->ready, &running->ready_link);
    sched_put_first(sched, dcb);
    sched->attention = true;
}

void sched_defer(struct core *core, struct dcb *dcb)
{
    if (dcb->ready_link.next) {
        list_remove(&dcb->ready_link);
        list_append(&core->sched.ready, &dcb->ready_link);
    }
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

bool sched_add_server(struct core *core, struct dcb *dcb)
{
    struct sched *sched = &core->sched;
    if (!dcb->is_server && sched->server_count < SERVERS_MAX) {
        sched->servers[sched->server_count++] = dcb;
        dcb->is_server = true;
    }
    return dcb->is_server;
}

static void remove_server(struct sched *sched, struct dcb *dcb)
{
    unsigned index = 0;
    while (sched->servers[index] != dcb)
        index++;
    sched->servers[index] = sched->servers[--sched->server_count];
    dcb->is_server = false;
}

void sched_remove(struct core *core, struct dcb *dcb)
{
    if (dcb->is_server)
        remove_server(&core->sched, dcb);
    list_remove(&dcb->ready_link);
    sched_set_wakeup(core, dcb, 0);
    dcb->blocked = false;
    dcb->awaited = 0;
    meter_remove(core, dcb);
    if (dcb == core->sched.owner)
        core->sched.owner = NULL;
    if (dcb == core->sched.heir)
        core->sched.heir = NULL;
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
    struct dcb *monitor = core->sched.monitor;
    const uint64_t now = platform_now(core);
    if (monitor && monitor->wakeup <= now)
        sched_set_wakeup(core, monitor, now + core->config.scan_ticks);
}

/* A dispatcher's threads take turns on these. */
static void tick(struct dcb *dcb)
{
    if (dcb->shared->wants_ticks)
        dcb->shared->pending |= PENDING_TICK;
}

/* The owner keeps what is left. */
static void leave_turn(struct core *core, uint64_t now)
{
    struct sched *sched = &core->sched;
    if (sched->owner) {
        uint64_t left = now < sched->turn_end ? sched->turn_end - now : 0;
        uint32_t spent = (uint32_t)(core->config.turn_ticks - left);
        if (!sched->owner->is_server)
            sched->application_ticks += spent - sched->owner->spent;
        sched->owner->spent = spent;
    }
    sched->owner = sched->heir = NULL;
    sched->turn_end = 0;
}

static void enter_turn(struct core *core, struct dcb *dcb, uint64_t now)
{
    struct sched *sched = &core->sched;
    if (unlikely(!has_turn_left(core, dcb)))
        sched->round++;
    if (unlikely(dcb->round != sched->round)) {
        dcb->round = sched->round;
        dcb->spent = 0;
        tick(dcb); /* it may never spend a whole turn */
    }
    sched->owner = dcb;
    sched->turn_end = now + core->config.turn_ticks - dcb->spent;
    arm_timer(core);
}

static __attribute__((noinline)) void put_servers_first(struct core *core)
{
    struct sched *sched = &core->sched;
    sched->application_ticks -= (uint32_t)core->config.turn_ticks;
    for (unsigned index = 0; index < sched->server_count; index++) {
        struct dcb *server = sched->servers[index];
        server->spent = 0;
        if (server->ready_link.next)
            sched_put_first(sched, server);
    }
}

static void turn_has_run_out(struct core *core, uint64_t now)
{
    struct sched *sched = &core->sched;
    struct dcb *last = sched->current == sched->monitor ? sched->heir : sched->current;
    leave_turn(core, now);
    if (last) {
        sched_defer(core, last);
        tick(last);
    }
    sched_yield(core);
}

bool sched_timer(struct core *core)
{
    struct sched *sched = &core->sched;
    uint64_t now = platform_now(core);
    /* Scans can wait. Begun now, they would have the monitor help ahead of every application. */
    const struct dcb *monitor = sched->monitor;
    if (core->work.pending && monitor && monitor->wakeup != 0 && monitor->wakeup <= now)
        sched_schedule_scan(core);
    sched->timer = 0;
    bool ends_turn = sched->turn_end != 0 && sched->turn_end <= now;
    if (ends_turn)
        turn_has_run_out(core, now);
    for (struct dcb *sleeper; (sleeper = sched->sleepers) && sleeper->wakeup <= now;) {
        sleepers_remove(&sched->sleepers, sleeper);
        sched_raise(core, sleeper, PENDING_WAKEUP);
        sched_preempt(core, sleeper);
    }
    arm_timer(core);
    return ends_turn;
}

static void put_back(struct sched *sched, struct dcb *last)
{
    if (!sched->yields)
        sched->heir = last;
    if (!last->ready_link.next)
        list_insert_after(sched->yields ? sched->ready.prev : &sched->ready, &last->ready_link);
}

static struct dcb *take_next(struct sched *sched)
{
    if (sched->monitor && !sched->monitor->blocked)
        return sched->monitor;
    if (list_is_empty(&sched->ready))
        return NULL;
    struct dcb *next = CONTAINER_OF(sched->ready.next, struct dcb, ready_link);
    list_remove(&next->ready_link);
    dcb_stop_awaiting(next);
    return next;
}

struct dcb *sched_pick(struct core *core)
{
    struct sched *sched = &core->sched;
    struct dcb *last = sched->current;
    if (last && last != sched->monitor && !last->blocked)
        put_back(sched, last);
    sched->attention = sched->yields = false;
    if (unlikely(sched->application_ticks >= core->config.turn_ticks))
        put_servers_first(core);

    struct dcb *next = sched->current = take_next(sched);
    uint64_t now = platform_now(core);
    meter_move(&core->meter, next, now);
    if (next == NULL) {
        leave_turn(core, now);
    } else if (next != sched->monitor) {
        if (next != sched->heir || sched->turn_end == 0) {
            leave_turn(core, now);
            enter_turn(core, next, now);
        }
        sched->heir = NULL;
    }
    return next;
}
