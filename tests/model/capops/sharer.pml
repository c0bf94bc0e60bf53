/* What any core does when a home asks it or delivers to it. It needs no credit, and never waits. */

#define TELLS_OF_KILLS(core) (cpu[core].kills || HAS_POSTPONED_KILL(core) && !BREAKS(HIDE_KILL))

inline on_question(from, core) {
    if
    :: IS_SWEEP(got) ->
       slots = (got.request == REVOKE && got.requester == core -> cpu[core].subject[got.ticket] : 0);
       doomed = with_descendants[got.cap] & ~slots;
       swept = got.pages;
       sweep(core)
    :: else
    fi;
    slots = HELD(core) & on_pages[got.pages];
    doomed = (IS_RETYPE(got) && !TELLS_OF_KILLS(core) -> cpu[core].tombstones & slots : 0);
    compose(ANSWER, 0, got.pages, doomed, 0, 0, slots);
    post(core, from)
}

inline on_delivery(core) {
    cpu[core].live = cpu[core].live | (BREAKS(ACCEPT_DEAD) -> cpu[core].tombstones & got.cap : 0);
    if
    :: !(HELD(core) & got.cap) ->
       cpu[core].live = cpu[core].live | got.cap;
       cpu[core].foreign = cpu[core].foreign | got.cap & PINNED;
       share(core, with_ancestors[got.cap] & ~(got.detail & PRIVATELY -> got.cap : 0))
    :: else
    fi;
    reply(core, got, DONE)
}
