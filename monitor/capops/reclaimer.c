/* The reclaimer makes dropped memory free again. Deleting a capability tells no other core; the CPU
 * driver only notes the range. In a pass, the reclaimer takes each such range and asks its home for
 * a scan, one at a time. The home then marks what nobody holds as free.
 *
 * A memory server that finds no free memory asks for a reclaim. That sends a flush to every core,
 * and each answers after a pass that began later than the flush arrived. */
#include "capops/roles.h"

bool reclaimer_begin(struct capops *capops, unsigned ticket)
{
    struct reclaimer *reclaimer = &capops->reclaimer;
    if (reclaimer->ticket != NO_TICKET)
        return false;
    reclaimer->ticket = ticket;
    reclaimer->unflushed = capops->config.core_count;
    for (unsigned core = 0; core < capops->config.core_count; core++)
        capops_send(capops, core, &(struct message){.kind = MESSAGE_FLUSH});
    return true;
}

void reclaimer_on_flushed(struct capops *capops)
{
    struct reclaimer *reclaimer = &capops->reclaimer;
    if (--reclaimer->unflushed > 0)
        return;
    requester_finish(capops, reclaimer->ticket, SYS_ERR_OK, 0);
    reclaimer->ticket = NO_TICKET;
}

void reclaimer_on_flush(struct capops *capops, unsigned sender)
{
    /* The current pass may already have gone past a range that was dropped since, so only the next
     * one can answer. */
    coreset_add(&capops->reclaimer.waiting_next, sender);
    capops->reclaimer.pass_wanted = true;
}

void reclaimer_on_scanned(struct capops *capops, const struct message *reply)
{
    capops->reclaimer.scanning = false;
    if (reply->reply.result == SYS_ERR_OK)
        capops->reclaimer.rest.base = reply->reply.examined_end;
}

void reclaimer_on_kill_returned(struct capops *capops)
{
    capops->reclaimer.drained = false;
}

/* Ask the next home about the range in hand. False if none of it is left. */
static bool scan_rest(struct capops *capops)
{
    struct reclaimer *reclaimer = &capops->reclaimer;
    struct message message = {
        .kind = MESSAGE_REQUEST,
        .ticket = SCAN_TICKET,
        .requester = capops->config.core,
        .request = {.kind = REQUEST_SCAN, .range = reclaimer->rest},
    };
    unsigned home;
    if (reclaimer->rest.base >= reclaimer->rest.end ||
        !capops_find_home(capops, &message.request.range, &home))
        return false;
    reclaimer->scanning = true;
    capops_send(capops, home, &message);
    return true;
}

/* True once the pass has ended. */
static bool continue_pass(struct capops *capops)
{
    struct reclaimer *reclaimer = &capops->reclaimer;
    while (!reclaimer->drained) {
        if (reclaimer->scanning || scan_rest(capops))
            return false;
        errval_t err = env_take_dropped(capops, &reclaimer->rest);
        if (err == SYS_ERR_RETRY)
            return false;
        reclaimer->drained = err != SYS_ERR_OK;
        reclaimer->kills_before = capops->requester.kill_tickets;
    }
    reclaimer->kills_before &= capops->requester.kill_tickets;
    return reclaimer->kills_before == 0;
}

void reclaimer_pump(struct capops *capops)
{
    struct reclaimer *reclaimer = &capops->reclaimer;
    while (reclaimer->in_pass || reclaimer->pass_wanted) {
        if (!reclaimer->in_pass) {
            reclaimer->in_pass = true;
            reclaimer->pass_wanted = reclaimer->drained = false;
            reclaimer->waiting = reclaimer->waiting_next;
            reclaimer->waiting_next = (struct coreset){{0}};
        }
        if (!continue_pass(capops))
            return;
        reclaimer->in_pass = false;
        for (unsigned core; coreset_pop(&reclaimer->waiting, &core);)
            capops_send(capops, core, &(struct message){.kind = MESSAGE_FLUSHED});
    }
}
