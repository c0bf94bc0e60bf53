/* A home orders the requests for its pages, forwards transfers, and makes a round for the rest.
 *
 * A holder's request is never checked against the map, and the assertions show that it need not be.
 * Any other is checked when it arrives, and refused if a move takes its pages while it waits. */
hidden byte blocked, held, outcome;

#include "queue.pml"
#include "move.pml"

inline forward(core) {
    assign(out, CURRENT.it);
    out.kind = DELIVERY;
    peer = out.detail & ~PRIVATELY;
    list(peer, out.pages);
    post(core, peer);
    CURRENT.it.pages = 0
}

inline begin_round(core) {
    if
    :: IS_MOVE(CURRENT.it) -> mark(core)
    :: else
    fi;
    assign(out, CURRENT.it);
    out.kind = QUESTION;
    for (peer : 0 .. CORES - 1) {
        if
        :: peer == core || LISTED(peer) & out.pages -> post(core, peer); CURRENT.unanswered++
        :: else
        fi
    }
}

/* Start every request that no earlier entry overlaps. */
inline advance(core) {
    blocked = 0;
    for (at : 0 .. homes[core].length - 1) {
        if
        :: CURRENT.it.pages && !(CURRENT.it.pages & blocked) && !CURRENT.unanswered &&
           CURRENT.it.request != PLACEHOLDER ->
           assert(!SLOT_OF(CURRENT.it) || IS_HOME(core, CURRENT.it.pages));
           if
           :: CURRENT.it.request == SEND -> forward(core)
           :: CURRENT.it.request == MOVE && BREAKS(NO_ROUND) -> hand_over(core)
           :: else -> begin_round(core)
           fi
        :: else
        fi;
        blocked = blocked | CURRENT.it.pages
    }
    compact(core)
}

#define GOES_UNCHECKED(it) \
    (SLOT_OF(it) || it.request == SCAN && BREAKS(STALE_SCAN) || \
     it.request == ROOT_RETYPE && BREAKS(STALE_RETYPE) || IS_MOVE(it) && BREAKS(STALE_MOVE))

inline on_request(core) {
    if
    :: IS_HOME(core, got.pages) || GOES_UNCHECKED(got) -> enqueue(core, got)
    :: else -> reply(core, got, RETRY)
    fi
}

#define IS_OWN_KILL (WAITING.it.request == KILL && WAITING.it.cap == CURRENT.it.cap && !BREAKS(FAIL_OWN_KILL))
#define WAS_SWEPT \
    (IS_SWEEP(CURRENT.it) && SLOT_OF(WAITING.it) & with_descendants[CURRENT.it.cap] && !IS_OWN_KILL)

/* Fail the requests whose slots the round has swept. Set `held` to what the cores and the other
 * requests hold. */
inline look_at_queue(core) {
    held = CURRENT.held;
    for (other : at + 1 .. homes[core].length - 1) {
        if
        :: WAITING.it.pages & CURRENT.it.pages ->
           if
           :: WAS_SWEPT && !BREAKS(RUN_SWEPT) -> finish(core, WAITING, FAILED)
           :: else -> held = held | COPY_IN(WAITING.it)
           fi
        :: else
        fi
    }
}

inline check_revoked(revoke) {
    assert(!(cpu[revoke.requester].overtaken & BIT(revoke.ticket)));
    gather(revoke.requester);
    assert(!(anywhere & with_descendants[revoke.cap]));
    assert((cpu[revoke.requester].live & with_descendants[revoke.cap]) ==
           cpu[revoke.requester].subject[revoke.ticket])
}

inline end_round(core) {
    look_at_queue(core);
    outcome = (IS_RETYPE(CURRENT.it) && held & OBSTACLES(CURRENT.it.cap, CURRENT.it.detail) -> FAILED : DONE);
    if
    :: IS_RETYPE(CURRENT.it) && outcome == DONE ->
       list(CURRENT.it.requester, CURRENT.it.pages);
       free_pages = free_pages & ~(SLOT_OF(CURRENT.it) -> 0 : CURRENT.it.pages)
    :: else -> free_pages = free_pages | CURRENT.it.pages & ~pages_of[held]
    fi;
    if
    :: IS_MOVE(CURRENT.it) -> end_move(core)
    :: CURRENT.it.request == REVOKE -> check_revoked(CURRENT.it); finish(core, CURRENT, outcome)
    :: else -> finish(core, CURRENT, outcome)
    fi
}

/* A retype that meets a tombstone is told to try again, so the home must learn of every kill that
 * is ahead: from the answer, or from its queue. */
inline check_kills_are_known(core) {
    slots = got.cap;
    for (other : 0 .. homes[core].length - 1) {
        slots = slots & ~(WAITING.it.request == KILL -> WAITING.it.cap : 0)
    }
    assert(!slots)
}

inline on_answer(sender, core) {
    check_kills_are_known(core);
    at = 0;
    do :: CURRENT.unanswered && CURRENT.it.pages == got.pages -> break :: else -> at++ od;
    LISTED(sender) = LISTED(sender) & ~(got.pages & ~pages_of[got.detail]);
    CURRENT.held = CURRENT.held | got.detail;
    CURRENT.unanswered--;
    if
    :: CURRENT.unanswered == 0 -> end_round(core)
    :: else
    fi
}
