/* The cross-core protocol at the level of messages: monitors, applications, and what must hold.
 *
 * A model that includes this first defines CAPS, PAGES, the set PINNED, and the set FROM_ROOTS of
 * what can be made from a root. Its init reads the settings, describes the capabilities, gives out
 * some of them and all pages, and calls start() and await_rest(). Applications then make OPERATIONS
 * calls in all, of any kind, on any core, at any time.
 *
 * Left out: several copies on one core, rights, mappings, merged directory entries, the size of
 * an answer, the limit on rounds, reclaims, a change to the map that is seen in part, and the time
 * for which a range stays at its new home.
 *
 * Safety is the assertions. Termination: every step is finite, the search finds no cycle
 * (-DNP, ./pan -l, and no progress label), and where nobody can move, init asserts rest. */
#ifndef CORES
#define CORES 2
#endif
#ifndef CREDITS
#define CREDITS 1
#endif
#define LAST (CORES - 1)

#include "settings.pml"
#include "driver.pml"
#include "messages.pml"
#include "home.pml"
#include "requester.pml"
#include "sharer.pml"

inline check_invariants() {
    for (each : 0 .. CORES - 1) {
        gather(each);
        assert(!(HELD(each) & with_ancestors[anywhere] & ~cpu[each].shared));
        assert(!(cpu[each].live & PINNED & ~cpu[each].foreign & ~alive));
        for (peer : 0 .. CORES - 1) {
            assert(peer == each || !(homed[peer] & homed[each]));
            assert(peer == each ||
                   !(pages_of[HELD(each)] & homed[peer] & ~homes[peer].pulled & ~homes[peer].listed[each]))
        }
    }
    gather(CORES);
    assert(!(pages_of[anywhere] & free_pages));
    for (item : 0 .. CAPS - 1) {
        if
        :: anywhere & BIT(item) ->
           assert(!(anywhere & OBSTACLES(BIT(item), BIT(item)) & ~with_descendants[BIT(item)]));
           assert(HAS_ONE_HOME(pages_of[BIT(item)]))
        :: else
        fi
    }
    skip
}

/* Monitors. */

#define MAY_READ(from, core) \
    (!BREAKS(ANSWER_NEEDS_CREDIT) || HAS_CREDIT(core) || from == core || \
     !FIFO(from, core)?[QUESTION, REVOKE, _, _, _, _, _])

inline receive(from, core) {
    d_step {
        len(FIFO(from, core)) > 0 && MAY_READ(from, core);
        marked = marked | homes[core].late_marks;
        homes[core].late_marks = 0;
        FIFO(from, core) ? got;
        if
        :: got.kind == REQUEST -> on_request(core)
        :: got.kind == ANSWER -> on_answer(from, core)
        :: got.kind == QUESTION -> on_question(from, core)
        :: got.kind == DELIVERY -> on_delivery(core)
        :: got.kind == REPLY -> on_reply(core)
        fi;
        advance(core);
        check_invariants()
    }
}

/* One process reads each link, so that spin compiles receive() once. */
proctype link(byte other_end, me) {
end:
    do :: receive(other_end, me) od
}

proctype housekeeper(byte me) {
end:
    do
    :: d_step { cpu[me].kills && MAY_TAKE(me); kill(me) }
    :: d_step { cpu[me].dropped && !cpu[me].tickets[SCAN_TICKET]; scan(me) }
    od
}

/* Applications. */

#define USABLE(core, cap) (cpu[core].live & ~cpu[core].locked & cap)
#define OWNS(core, cap) (cpu[core].live & ~cpu[core].foreign & cap)
#define IS_SHARED(core, cap) (cpu[core].shared & cap)

#define CALL(guard, action) \
    d_step { operations < most_operations && (guard); operations++; swept = 0; action; check_invariants() }
#define HOME_CALL(guard, action) CALL((guard) && CAN_CALL(me), action)

inline revoke_privately(core, cap) {
    doomed = with_descendants[cap] & ~cap;
    delete(core);
    gather(CORES);
    assert(!(anywhere & with_descendants[cap] & ~cap))
}

/* A give-away that is postponed keeps its slot. */
inline send(core, cap, receiver, gives_away) {
    slots = (gives_away && !(cap & PINNED) && !IS_SHARED(core, cap) &&
             (HELD(core) & with_descendants[cap]) == cap -> PRIVATELY : 0);
    share(core, with_ancestors[cap]);
    doomed = (gives_away -> cap : 0);
    ask_as_holder(core, SEND, cap, doomed, receiver | slots);
    doomed = (out.request == SEND -> doomed : 0);
    delete(core)
}

inline retype_root(core, result) {
    compose(REQUEST, ROOT_RETYPE, pages_of[result], result, core, FREE_TICKET(core), 0);
    ask_home(core, ROOT_RETYPE, 0)
}

#define NEXT(core) (((core) + 1) % CORES)
#define PREVIOUS(core) (((core) + CORES - 1) % CORES)

/* All that applications on one core can do with one capability. */
proctype application(byte me, it) {
end:
    do
    :: CALL(USABLE(me, it), doomed = it; delete(me))
    :: CALL(USABLE(me, it) && with_descendants[it] != it && !IS_SHARED(me, it), revoke_privately(me, it))
    :: CALL(USABLE(me, parent[it]) && !IS_SHARED(me, parent[it]) && !(HELD(me) & OBSTACLES(it, parent[it])),
            create(me, it, parent[it]))
    :: HOME_CALL(USABLE(me, it) && OWNS(me, it) && IS_SHARED(me, it), ask_as_holder(me, REVOKE, it, it, 0))
    :: HOME_CALL(USABLE(me, it), send(me, it, NEXT(me), false))
    :: HOME_CALL(USABLE(me, it), send(me, it, PREVIOUS(me), true))
    :: HOME_CALL(USABLE(me, parent[it]) && IS_SHARED(me, parent[it]),
                 ask_as_holder(me, RETYPE, it, parent[it], parent[it]))
    :: HOME_CALL(it & FROM_ROOTS && HAS_ONE_HOME(pages_of[it]), retype_root(me, it))
    od
}

/* The start and the end. */

inline give(core, set, pinned_elsewhere) {
    cpu[core].live = cpu[core].live | set | pinned_elsewhere;
    cpu[core].foreign = cpu[core].foreign | pinned_elsewhere
}

/* Derive flags, directories and the free bitmap from what the cores hold, and let everyone run. */
inline start() {
    d_step {
        for (each : 0 .. CORES - 1) {
            gather(each);
            alive = alive | OWNS(each, PINNED);
            share(each, with_ancestors[anywhere]);
            for (peer : 0 .. CORES - 1) {
                homes[peer].listed[each] = (peer == each -> 0 : pages_of[HELD(each)] & homed[peer])
            }
        }
        gather(CORES);
        free_pages = ALL_PAGES & ~pages_of[anywhere];
        check_invariants()
    }
    for (core : 0 .. CORES - 1) {
        run housekeeper(core);
        for (index : 0 .. CORES - 1) { run link(index, core) }
        for (index : 0 .. CAPS - 1) { run application(core, BIT(index)) }
    }
}

inline await_rest() {
    timeout;
    d_step {
        for (each : 0 .. CORES - 1) {
            assert(!cpu[each].tombstones && !cpu[each].locked && !(cpu[each].foreign & ~alive));
            assert(homes[each].length == 0);
            for (tick : 0 .. TICKETS - 1) { assert(!cpu[each].tickets[tick]) }
        }
        gather(CORES);
        assert(!marked && free_pages == (ALL_PAGES & ~pages_of[anywhere]))
    }
}
