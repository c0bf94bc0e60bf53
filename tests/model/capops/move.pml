/* Moving pages to another home. The new home asks, and the old one marks them and makes a round. */

hidden byte reach, has_followers;

/* The old home. */

/* Write the map, forget the pages, and tell the new home whom to list. */
inline hand_over(core) {
    homed[core] = homed[core] & ~CURRENT.it.pages;
    homed[CURRENT.it.requester] = homed[CURRENT.it.requester] | CURRENT.it.pages;
    marked = marked & ~CURRENT.it.pages;
    slots = (BREAKS(FORGET_OLD_HOME) -> 0 : BIT(core));
    for (peer : 0 .. CORES - 1) {
        slots = slots | (LISTED(peer) & CURRENT.it.pages && !BREAKS(FORGET_HOLDERS) -> BIT(peer) : 0);
        LISTED(peer) = LISTED(peer) & ~CURRENT.it.pages
    }
    CURRENT.it.cap = (CURRENT.it.request == ROOT_MOVE -> 0 : slots);
    finish(core, CURRENT, DONE)
}

/* The mark comes before the questions. So a holder's request either precedes its core's answer, or
 * is not sent. */
inline mark(core) {
    if
    :: BREAKS(LATE_MARK) -> homes[core].late_marks = CURRENT.it.pages
    :: else -> marked = marked | CURRENT.it.pages
    fi
}

/* Whether the move can succeed: a root's if nothing is held, any other if nothing straddles it. */
inline judge_move(core) {
    reach = CURRENT.it.pages | (BREAKS(MISS_STRADDLER) -> 0 : pages_of[CURRENT.held]);
    has_followers = false;
    for (other : at + 1 .. homes[core].length - 1) {
        if
        :: WAITING.it.pages & CURRENT.it.pages && SLOT_OF(WAITING.it) ->
           has_followers = true;
           reach = reach | (BREAKS(MISS_SENT_STRADDLER) -> 0 : WAITING.it.pages)
        :: else
        fi
    }
    outcome = (CURRENT.it.request == ROOT_MOVE -> (held -> FAILED : DONE) :
               (reach != CURRENT.it.pages -> STRADDLED : DONE))
}

/* Requests without a holder must not outstay their pages. If those stay, so do the requests: two
 * moves that fail could otherwise refuse each other's next attempt for ever. */
inline refuse_followers(core) {
    for (other : at + 1 .. homes[core].length - 1) {
        if
        :: WAITING.it.pages & CURRENT.it.pages && !SLOT_OF(WAITING.it) && !BREAKS(KEEP_WAITING) &&
           (outcome == DONE || BREAKS(ALWAYS_REFUSE)) -> finish(core, WAITING, RETRY)
        :: else
        fi
    }
}

/* Holders' requests that wait still run here. The mark stays, so a second round finds no more. */
inline end_move(core) {
    judge_move(core);
    refuse_followers(core);
    if
    :: outcome != DONE ->
       marked = marked & ~(BREAKS(KEEP_MARK) -> 0 : CURRENT.it.pages);
       CURRENT.it.cap = reach;
       finish(core, CURRENT, outcome)
    :: outcome == DONE && has_followers && !BREAKS(ONE_ROUND) ->
       assert(!CURRENT.is_second_round);
       TAIL.is_second_round = true;
       enqueue(core, CURRENT.it);
       CURRENT.it.pages = 0
    :: else -> hand_over(core)
    fi
}

/* The new home. */

#define CAN_PULL(core, pages) (!homes[core].pulled && HAS_ONE_HOME(pages) && !IS_HOME(core, pages))

/* The map names a new home before that has the holders. Its placeholder holds requests back in
 * between. */
inline begin_pull(core, its_pages) {
    homes[core].pulled = its_pages;
    compose(0, PLACEHOLDER, its_pages, 0, 0, 0, 0);
    if
    :: !BREAKS(NO_PLACEHOLDER) -> enqueue(core, out)
    :: else
    fi
}

inline end_pull(core) {
    for (peer : 0 .. CORES - 1) { list(peer, (got.detail == DONE && got.cap & BIT(peer) -> got.pages : 0)) }
    for (at : 0 .. homes[core].length - 1) {
        CURRENT.it.pages = (CURRENT.it.request == PLACEHOLDER -> 0 : CURRENT.it.pages)
    }
    homes[core].pulled = 0
}
