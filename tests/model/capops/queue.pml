/* A home's state: its queue and its directory. */

/* While a request runs, `held` collects its answers. An entry without pages has left the queue. */
typedef queued { message it; byte unanswered, held; bool is_second_round };
mtype = { PLACEHOLDER };

/* Room for every ticket, a placeholder, and a move on its way to the tail. */
#define QUEUE (CORES * TICKETS + 2)

typedef home_state {
    queued queue[QUEUE];
    byte length;
    byte listed[CORES]; /* the pages for which the directory lists each other core */
    byte pulled;        /* the pages of this core's own move, from its request to its reply */
    byte late_marks;    /* for LATE_MARK only */
};
home_state homes[CORES];

hidden byte at, other;
#define ENTRY(core, index) homes[core].queue[index]
#define CURRENT ENTRY(core, at)
#define WAITING ENTRY(core, other)
#define TAIL ENTRY(core, homes[core].length)
#define LISTED(listed_core) homes[core].listed[listed_core]

/* A home asks itself in every round, so it is never listed. */
#define list(listed_core, pages) LISTED(listed_core) = LISTED(listed_core) | (listed_core == core -> 0 : pages)

inline enqueue(core, newcomer) { assign(TAIL.it, newcomer); homes[core].length++ }

inline finish(core, entry, its_outcome) { reply(core, entry.it, its_outcome); entry.it.pages = 0 }

/* Close the gaps in the queue, and clear what is behind it, so that equal queues are equal states. */
inline compact(core) {
    at = 0;
    for (other : 0 .. homes[core].length - 1) {
        if
        :: WAITING.it.pages ->
           assign(CURRENT.it, WAITING.it);
           CURRENT.unanswered = WAITING.unanswered; CURRENT.held = WAITING.held;
           CURRENT.is_second_round = WAITING.is_second_round;
           at++
        :: else
        fi
    }
    compose(0, 0, 0, 0, 0, 0, 0);
    for (other : at .. homes[core].length - 1) {
        assign(WAITING.it, out);
        WAITING.unanswered = 0; WAITING.held = 0; WAITING.is_second_round = false
    }
    homes[core].length = at
}
