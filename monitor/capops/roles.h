/* What the protocol's roles call in each other; capops.h describes the roles. An `_on_` function
 * handles one kind of message, and a `_pump` function starts whatever its role can start now. */
#ifndef MONITOR_CAPOPS_ROLES_H
#define MONITOR_CAPOPS_ROLES_H

#include "capops/capops.h"

/* Count and send a message. */
void capops_send(struct capops *capops, unsigned core, const struct message *message);

/* Reply to the requester of `about`. */
void capops_reply(struct capops *capops, const struct message *about, errval_t result);

/* Find the first stretch of some pages that has one home, cut them down to it and return the home's
 * core. False if none of them has a home. */
bool capops_find_home(const struct capops *capops, struct address_range *pages, unsigned *core);

/* The home map's entry for an address, if that has a home. */
bool capops_find_entry(const struct capops *capops, genpaddr_t address, unsigned *entry);

void requester_pump(struct capops *capops);
void requester_on_reply(struct capops *capops, const struct message *reply);

static inline bool requester_postpones_kill(const struct capops *capops)
{
    return (capops->requester.postponed & capops->requester.kill_tickets) != 0;
}

/* Return a request's credit, and end its ticket. */
void requester_settle(struct capops *capops, unsigned ticket, errval_t result, uint64_t value);

/* End a ticket in the CPU driver and free it. */
void requester_finish(struct capops *capops, unsigned ticket, errval_t result, uint64_t value);

void home_on_request(struct capops *capops, const struct message *request);
void home_on_answer(struct capops *capops, unsigned sender, const struct message *answer);

/* Append an entry that has its message, or remove one. The latter returns the entry that followed,
 * and leaves the removed one to its caller. */
void queue_link(struct home *home, struct queued *entry);
struct queued *queue_unlink(struct home *home, struct queued *entry);

/* The same, for a request, whose entry comes from the pool and returns there. */
struct queued *queue_add(struct home *home, const struct message *request);
struct queued *queue_remove(struct home *home, struct queued *entry);

/* Start every queued request that nothing holds back any more. */
void home_advance(struct capops *capops);

/* The new home's side: begin a REQUEST_MOVE, which has taken its credit, and go on with it. */
void mover_begin(struct capops *capops, const struct message *request);
void mover_on_reply(struct capops *capops, const struct message *reply);

/* Whether a move of these pages away from here must be refused for now. */
bool mover_keeps(struct capops *capops, struct address_range pages);

/* The old home's side: before a move's round asks anybody, and when all have answered. The latter
 * fills in a reply whose result is a refusal or, so far, SYS_ERR_OK; or it returns false, if the
 * move must wait for a further round. */
void mover_mark(struct capops *capops, struct address_range pages);
bool mover_hand_over(struct capops *capops, const struct round *round, struct message *reply);

void reclaimer_pump(struct capops *capops);
void reclaimer_on_scanned(struct capops *capops, const struct message *reply);
void reclaimer_on_flush(struct capops *capops, unsigned sender);
void reclaimer_on_flushed(struct capops *capops);

/* A kill has gone back to the CPU driver, to be taken again. */
void reclaimer_on_kill_returned(struct capops *capops);

/* Begin a REQUEST_RECLAIM. False if one is under way already. */
bool reclaimer_begin(struct capops *capops, unsigned ticket, bool is_local);

/* Keep only the gaps that an answer also has. */
void round_intersect(struct round *round, const struct round_answer *answer);

/* Take a run of pages out of the gaps. */
void round_exclude(struct round *round, struct page_run held);

#endif
