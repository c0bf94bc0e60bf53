/* A domain on several cores.
 *
 * The first core's root table is the domain's address space. Each further core, a member, gets a
 * sibling dispatcher that has joined that root, with a CSpace and per-core data of its own. So all
 * memory is visible everywhere, and a thread is only a record and a stack that any member can run.
 *
 *   join.c      adds members, and ends the domain with any of them
 *   travel.c    carries threads between members
 *   balance.c   decides where a thread that is ready should run
 *   transfer.c  carries capabilities between members' CSpaces
 *   elsewhere.c makes the invocations that name another member's slots
 *   waitsets.c  passes events on to another member's waitsets
 *   domain.c    the public calls
 *   serve.c     spreads a system server over its cores
 *
 * The layers below reach these through `driftfish_upward.span`, which is NULL until then. */
#ifndef LIBOS_SPAN_SPAN_H
#define LIBOS_SPAN_SPAN_H

#include "../thread/threads.h"
#include "../vm/regions.h"

#include <barrelfish/except.h>
#include <barrelfish/waitset.h>

/* What the other cores know of one. It is never freed. */
struct member {
    _Alignas(CACHE_LINE_SIZE) struct thread *arrivals; /* a stack */
    bool is_polling;                                   /* for those, so it need not be woken */

    _Alignas(CACHE_LINE_SIZE) unsigned seated; /* the living threads that belong there */
    struct thread_mutex inbox_lock;            /* held for the whole of a transfer */
    struct thread_mutex join_lock;
    iref_t inbox;
    bool is_started;
    struct domain_start start;
    struct zone zone;

    _Alignas(CACHE_LINE_SIZE) struct waitset default_waitset; /* unless it is the first core */
};

/* NULL for a core that the domain has never tried to join. Those in libos_domain.members work. */
extern struct member *libos_members[MAX_CPUS];

/* join.c: make a core a member, unless it is one. The errors of spawn_span(). */
errval_t libos_join(coreid_t core);

/* travel.c. All but the last two are called disabled. */

/* See struct span_calls. */
void libos_move(coreid_t core);

/* Have thread->core make a thread ready, which is on no stack or list here. */
void libos_post(struct thread *thread);

/* Make ready those that have been posted to this core. */
void libos_take_arrivals(void);

/* Whether the running thread is only the one that sees others off. */
bool libos_porter_runs(void);

/* Give the first core its porter. */
void libos_porter_prepare(void);

/* A sibling starts on this stack, and ends its start by becoming the porter. */
void *libos_porter_stack_top(void);
void libos_become_porter(void) __attribute__((noreturn));

/* balance.c. See struct span_calls for the first six. */
bool libos_admit(struct thread *thread);
void libos_attend(void);
void libos_set_idle(bool is_idle);
void libos_reseat(coreid_t core);
void libos_obey_cores(void);
void libos_exclude(bool excludes);

/* The core of a set on which the fewest threads are seated, among the members or among all. Of
 * equals it is `near`, or else the next after that. MAX_CPUS if there is none. */
unsigned libos_least_crowded(const struct core_set *cores, coreid_t near, bool only_members);

/* Called disabled on the thread's core: it has been given other cores, which include a member. */
void libos_enforce_cores(struct thread *thread);

/* transfer.c: give this core its inbox, unless it has one; and return that endpoint. */
errval_t libos_inbox_open(void);
struct capref libos_inbox(void);

/* See struct span_calls. */
errval_t libos_transfer(struct capref cap, coreid_t core, bool gives_away, struct capref *ret);
errval_t libos_move_into(struct capref slot, struct capref cap);

/* waitsets.c; likewise. */
struct waitset *libos_home_waitset(void);
errval_t libos_relay(struct waitset **ws);
errval_t libos_destroy_with_relays(struct waitset *ws);

/* elsewhere.c; likewise. */
errval_t libos_stand_in(struct capref cap, coreid_t core, struct capref *ret);
bool libos_drop_stand_ins(uint64_t address);
bool libos_find_result(struct capref *slot);
void libos_invoke_elsewhere(void *registers);

#endif
