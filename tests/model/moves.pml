/* The cross-core protocol (capops/system.pml) with homes that move.
 *
 * There are two pages. WIDE is RAM of both, so it straddles the edge of each. Below it, page p has
 * RAM(p) > OBJECT(p), which is pinned and so needs a kill. Either size of RAM can also be made from
 * a root.
 *
 * Besides their other calls, applications make MOVES moves, of either page or both, to any core.
 * They need no capability for that: the slot only shows the right to ask, and may be deleted next. */
#define CAPS 5
#define RAM(p) BIT(2 * p)
#define OBJECT(p) BIT(2 * p + 1)
#define WIDE BIT(4)
#define PINNED (OBJECT(0) | OBJECT(1))
#define FROM_ROOTS (RAM(0) | RAM(1) | WIDE)

#define PAGES 2

#include "capops/system.pml"

#define MOVE_CALL(what) \
    d_step { moves < most_moves && CAN_CALL(me) && CAN_PULL(me, these); moves++; pull(me, what, these, FREE_TICKET(me)) }

proctype mover(byte me, these) {
end:
    do
    :: MOVE_CALL(MOVE)
    :: MOVE_CALL(ROOT_MOVE)
    od
}

/* Whoever has destroyed an object can wait until no core has a copy. */
proctype deleter(byte me, it) {
end:
    do :: HOME_CALL(cpu[me].tombstones & it, await_kill(me, it)) od
}

/* For EARLY_GIVE_AWAY only. */
proctype hasty_giver(byte me, it) {
end:
    CALL(USABLE(me, it) && IS_MARKED(pages_of[it]), share(me, with_ancestors[it]); doomed = it; delete(me));
end_wait:
    d_step { CAN_CALL(me) && !IS_MARKED(pages_of[it]); ask_as_holder(me, SEND, it, 0, PREVIOUS(me)) }
}

init {
    byte core, index;
    atomic {
        read_settings();
        d_step {
            describe(WIDE, ALL_PAGES, 0);
            for (each : 0 .. 1) {
                describe(RAM(each), BIT(each), WIDE);
                describe(OBJECT(each), BIT(each), RAM(each))
            }
        }
        if
        :: first_state == 0 ->
           /* One home. A page has shared RAM and a shared object, and the other is free. */
           homed[0] = ALL_PAGES;
           give(0, RAM(0), OBJECT(0));
           give(LAST, RAM(0) | OBJECT(0), 0)
        :: first_state == 1 ->
           /* Two homes, each with private RAM of the other's page. */
           homed[0] = BIT(0);
           homed[LAST] = BIT(1);
           give(0, RAM(1), 0);
           give(LAST, RAM(0), 0)
        :: else ->
           /* One home, and an ancestor across both pages on another core than its child. */
           homed[0] = ALL_PAGES;
           give(0, RAM(0), 0);
           give(LAST, WIDE, 0)
        fi;
        start();
        for (core : 0 .. CORES - 1) {
            for (index : 1 .. ALL_PAGES) { run mover(core, index) }
            for (index : 0 .. 1) { run deleter(core, OBJECT(index)) }
            if
            :: BREAKS(EARLY_GIVE_AWAY) -> run hasty_giver(core, RAM(0))
            :: else
            fi
        }
    }
    await_rest()
}
