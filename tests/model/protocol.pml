/* The cross-core protocol (capops/system.pml) with two fixed homes, CNodes and cascades.
 *
 * The capabilities are fixed; which cores hold them is not. Home h, on core h, has two pages:
 *
 *     RAM(h) > CNODE(h), pinned; or RAM(h) > FRAME(h) in the same memory. The two conflict.
 *     TABLE(h), pinned and made from the root.
 *
 * Destroying a CNode empties the slots inside, which may destroy the other CNode or a table of the
 * other home. */
#define CAPS 8
#define RAM(h) BIT(4 * h)
#define CNODE(h) BIT(4 * h + 1)
#define FRAME(h) BIT(4 * h + 2)
#define TABLE(h) BIT(4 * h + 3)
#define PINNED (CNODE(0) | CNODE(1) | TABLE(0) | TABLE(1))
#define FROM_ROOTS (RAM(0) | RAM(1) | TABLE(0) | TABLE(1))

#define PAGES 4
#define RAM_PAGE(h) BIT(2 * h)
#define TABLE_PAGE(h) BIT(2 * h + 1)

#include "capops/system.pml"

/* Applications can also store a capability in one of their core's CNodes. */
proctype storer(byte me, it) {
end:
    do
    :: CALL(USABLE(me, it) && OWNS(me, CNODE(0)), take_out(me, it); INSIDE(me, CNODE(0)) = INSIDE(me, CNODE(0)) | it)
    :: CALL(USABLE(me, it) && OWNS(me, CNODE(1)), take_out(me, it); INSIDE(me, CNODE(1)) = INSIDE(me, CNODE(1)) | it)
    od
}

init {
    byte core, index;
    atomic {
        read_settings();
        d_step {
            for (each : 0 .. 1) {
                describe(RAM(each), RAM_PAGE(each), 0);
                describe(CNODE(each), RAM_PAGE(each), RAM(each));
                describe(FRAME(each), RAM_PAGE(each), RAM(each));
                describe(TABLE(each), TABLE_PAGE(each), 0);
                homed[each] = RAM_PAGE(each) | TABLE_PAGE(each)
            }
        }
        if
        :: first_state == 0 ->
           /* Crossed cascades: each core's CNode contains itself and a shared table of the other
            * home, and the other core holds its RAM. */
           give(0, CNODE(0) | TABLE(1) | RAM(1), TABLE(0));
           give(1, CNODE(1) | TABLE(0) | RAM(0), 0);
           give(LAST, 0, TABLE(1));
           INSIDE(0, CNODE(0)) = CNODE(0) | TABLE(1);
           INSIDE(1, CNODE(1)) = CNODE(1) | TABLE(0)
        :: first_state == 1 ->
           /* A cycle of two CNodes of different homes, on one core, with their RAM inside. */
           give(0, CNODE(0) | CNODE(1) | RAM(1), 0);
           give(LAST, RAM(0) | RAM(1), CNODE(1));
           INSIDE(0, CNODE(0)) = CNODE(1) | RAM(1);
           INSIDE(0, CNODE(1)) = CNODE(0)
        :: else ->
           /* Shared RAM with a Frame, and private RAM. */
           give(0, RAM(0) | RAM(1), 0);
           give(LAST, RAM(0) | FRAME(0), 0)
        fi;
        start();
        for (core : 0 .. CORES - 1) {
            for (index : 0 .. CAPS - 1) { run storer(core, BIT(index)) }
        }
    }
    await_rest()
}
