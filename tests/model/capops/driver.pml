/* The CPU drivers: which capabilities exist, and what each core holds.
 *
 * A capability is a bit, so a byte is a set of them; likewise pages and cores. A core has one slot
 * for each capability, in its root or inside one of its own CNodes. Each operation is one step,
 * as the interlock makes it. */
#define BIT(n) (1 << (n))
#define LOWEST(set) ((set) & -(set))
#define ALL_PAGES (BIT(PAGES) - 1)

/* Constant once describe() has filled them in. All but `parent` and `cap_number` take a set. */
#define SETS 256
hidden byte pages_of[SETS], on_pages[SETS], with_ancestors[SETS], with_descendants[SETS];
hidden byte parent[SETS], cap_number[SETS];

#define SCAN_TICKET CREDITS
#define TICKETS (CREDITS + 1)

typedef cpu_driver {
    byte live, shared, foreign, locked, tombstones, kills;
    byte dropped; /* pages that await a scan */
    byte inside[CAPS];
    byte overtaken; /* for assertions only: tickets whose slot another round has swept */
    mtype tickets[TICKETS];
    byte subject[TICKETS]; /* the slot that a ticket is about, or none once that is deleted */
};
cpu_driver cpu[CORES];
#define HELD(core) (cpu[core].live | cpu[core].tombstones)
#define INSIDE(core, cnode) cpu[core].inside[cap_number[cnode]]

byte alive; /* the pinned objects that their owners have not destroyed; for assertions only */

/* Scratch space within one step. Spin crashes on a long argument of an inline, so those go here. */
hidden byte peer, item, each, tick, victim, doomed, anywhere, slots, swept;
hidden short subset;

/* Declare a capability, after its parent if it has one. */
inline describe(cap, its_pages, its_parent) {
    parent[cap] = its_parent;
    slots = cap | with_ancestors[its_parent];
    for (subset : 0 .. SETS - 1) {
        pages_of[subset] = pages_of[subset] | (subset & cap -> its_pages : 0);
        on_pages[subset] = on_pages[subset] | (subset & its_pages -> cap : 0);
        with_ancestors[subset] = with_ancestors[subset] | (subset & cap -> slots : 0);
        with_descendants[subset] = with_descendants[subset] | (subset & slots -> cap : 0)
    }
    for (item : 0 .. CAPS - 1) { cap_number[BIT(item)] = item }
}

/* What stands in the way of making `result` from `source`, which is 0 for a root. */
#define OBSTACLES(result, source) (on_pages[pages_of[result]] & ~with_ancestors[source])

#define share(core, set) cpu[core].shared = cpu[core].shared | HELD(core) & (set)

inline unlock(core, set) {
    cpu[core].locked = cpu[core].locked & ~(set);
    for (tick : 0 .. CREDITS - 1) { cpu[core].subject[tick] = cpu[core].subject[tick] & ~(set) }
}

inline take_out(core, cap) {
    for (item : 0 .. CAPS - 1) { cpu[core].inside[item] = cpu[core].inside[item] & ~cap }
}

/* Empty the slots in `doomed`, and those in every CNode that this destroys. The pages in `swept`
 * need no scan, because a round is about to report on them. */
inline delete(core) {
    do
    :: doomed & cpu[core].live ->
       victim = LOWEST(doomed & cpu[core].live);
       cpu[core].live = cpu[core].live & ~victim;
       take_out(core, victim);
       unlock(core, victim);
       if
       :: victim & PINNED & ~cpu[core].foreign ->
          alive = alive & ~victim;
          doomed = doomed | INSIDE(core, victim);
          cpu[core].tombstones = cpu[core].tombstones | cpu[core].shared & victim;
          cpu[core].kills = cpu[core].kills | cpu[core].shared & victim
       :: else
       fi;
       cpu[core].foreign = cpu[core].foreign & ~victim;
       cpu[core].shared = cpu[core].shared & HELD(core);
       cpu[core].dropped = cpu[core].dropped | pages_of[victim] & ~pages_of[HELD(core)] & ~swept
    :: else -> break
    od
}

/* A core's part in a revoke or a kill: remove what is in `doomed`, tombstones included. */
inline sweep(core) {
    for (tick : 0 .. CREDITS - 1) {
        cpu[core].overtaken = cpu[core].overtaken |
            (cpu[core].tickets[tick] == REVOKE && cpu[core].subject[tick] & doomed -> BIT(tick) : 0)
    }
    slots = doomed;
    delete(core);
    slots = slots & cpu[core].tombstones;
    unlock(core, slots);
    cpu[core].tombstones = cpu[core].tombstones & ~slots;
    cpu[core].kills = cpu[core].kills & ~slots;
    cpu[core].shared = cpu[core].shared & HELD(core)
}

/* Set `anywhere` to what the cores hold, but for one. */
inline gather(except) {
    anywhere = 0;
    for (peer : 0 .. CORES - 1) { anywhere = anywhere | (peer == except -> 0 : HELD(peer)) }
}

inline create(core, result, source) {
    gather(CORES);
    assert(!(anywhere & OBSTACLES(result, source)));
    cpu[core].live = cpu[core].live | result;
    alive = alive | result & PINNED
}
