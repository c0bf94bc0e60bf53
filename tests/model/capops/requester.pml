/* A monitor sends its core's requests to the homes that the map shows, and acts on the replies.
 *
 * A holder's request is postponed while its first page is marked. A scan goes in its place, whose
 * reply cannot come before the move's round has ended, and then the caller starts again. */

/* What a ticket can be for, besides a request: each of these is a scan to its home. */
mtype = { POSTPONED_CALL, POSTPONED_KILL, AWAIT_KILL };

/* The calls made so far. One that must start again does not count. */
byte operations, moves;

#define FREE_TICKET(core) (cpu[core].tickets[0] -> CREDITS - 1 : 0)
#define HAS_CREDIT(core) (!cpu[core].tickets[FREE_TICKET(core)])
#define HAS_POSTPONED_KILL(core) \
    (cpu[core].tickets[0] == POSTPONED_KILL || cpu[core].tickets[CREDITS - 1] == POSTPONED_KILL)

/* Nothing overtakes a kill, because a deleter waits for its kill by asking after it. */
#define MAY_TAKE(core) (HAS_CREDIT(core) && (!HAS_POSTPONED_KILL(core) || BREAKS(OVERTAKE_KILL)))
#define CAN_CALL(core) (MAY_TAKE(core) && !cpu[core].kills)

#define IS_MARKED(pages) (marked & LOWEST(pages) && !BREAKS(IGNORE_MARK))

inline ask_home(core, purpose, slot) {
    cpu[core].tickets[out.ticket] = purpose;
    cpu[core].subject[out.ticket] = slot;
    peer = HOME_OF(out.pages);
    post(core, peer)
}

inline ask_about_pages(core, what, its_pages, its_ticket) {
    compose(REQUEST, what, its_pages, 0, core, its_ticket, 0);
    ask_home(core, what, 0)
}

/* Reading the slot, locking it, reading the map and sending are one step. */
inline ask_as_holder(core, what, its_cap, slot, extra) {
    cpu[core].locked = cpu[core].locked | slot;
    if
    :: IS_MARKED(pages_of[its_cap]) ->
       compose(REQUEST, SCAN, LOWEST(pages_of[its_cap]), 0, core, FREE_TICKET(core), 0);
       ask_home(core, (what == KILL -> POSTPONED_KILL : POSTPONED_CALL), slot)
    :: else ->
       compose(REQUEST, what, pages_of[its_cap], its_cap, core, FREE_TICKET(core), extra);
       ask_home(core, what, slot)
    fi
}

inline kill(core) {
    victim = LOWEST(cpu[core].kills);
    cpu[core].kills = cpu[core].kills & ~victim;
    ask_as_holder(core, KILL, victim, victim, 0)
}

inline await_kill(core, tombstone) {
    compose(REQUEST, SCAN, pages_of[tombstone], 0, core, FREE_TICKET(core), 0);
    ask_home(core, AWAIT_KILL, tombstone)
}

inline scan(core) {
    slots = cpu[core].dropped & homed[HOME_OF(cpu[core].dropped)];
    cpu[core].dropped = cpu[core].dropped & ~slots;
    ask_about_pages(core, SCAN, slots, SCAN_TICKET)
}

inline pull(core, what, its_pages, its_ticket) {
    begin_pull(core, its_pages);
    ask_about_pages(core, what, its_pages, its_ticket)
}

inline on_move_reply(core) {
    end_pull(core);
    reach = (BREAKS(NEVER_WIDEN) -> got.pages : got.cap);
    if
    :: got.detail == STRADDLED && CAN_PULL(core, reach) -> pull(core, MOVE, reach, got.ticket)
    :: else -> moves = moves - (got.detail == RETRY || got.detail == STRADDLED && !HAS_ONE_HOME(reach))
    fi
}

inline use_grant(core) {
    if
    :: (slots || got.request == ROOT_RETYPE) && !(HELD(core) & OBSTACLES(got.cap, slots)) ->
       create(core, got.cap, slots)
    :: else -> cpu[core].dropped = cpu[core].dropped | got.pages
    fi
}

inline on_reply(core) {
    slots = cpu[core].subject[got.ticket];
    item = cpu[core].tickets[got.ticket];
    cpu[core].tickets[got.ticket] = 0;
    cpu[core].subject[got.ticket] = 0;
    cpu[core].overtaken = cpu[core].overtaken & ~BIT(got.ticket);
    cpu[core].locked = cpu[core].locked & ~(item == AWAIT_KILL -> 0 : slots);
    if
    :: IS_MOVE(got) -> on_move_reply(core)
    :: IS_RETYPE(got) && got.detail == DONE -> use_grant(core)
    :: item == REVOKE && got.detail == DONE -> cpu[core].shared = cpu[core].shared & ~slots
    :: item == AWAIT_KILL && got.detail == DONE -> assert(!slots)
    :: item == POSTPONED_KILL && !BREAKS(DROP_KILL) -> cpu[core].kills = cpu[core].kills | slots
    :: item == POSTPONED_CALL || (item == ROOT_RETYPE || item == AWAIT_KILL) && got.detail == RETRY ->
       operations--
    :: item == SCAN && got.detail == RETRY && !BREAKS(DROP_SCAN) ->
       cpu[core].dropped = cpu[core].dropped | got.pages
    :: else
    fi
}
