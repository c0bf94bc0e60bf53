/* What monitors share: a FIFO link of any delay for each pair, the home map and the free bitmap.
 *
 * Reading the map and sending are one step. Whatever other cores do between the two in the real
 * system, they do here while the message is in its link. */

mtype = { REQUEST, QUESTION, ANSWER, DELIVERY, REPLY };
mtype = { SEND, RETYPE, ROOT_RETYPE, REVOKE, KILL, SCAN, MOVE, ROOT_MOVE };
mtype = { DONE, FAILED, RETRY, STRADDLED };

/* `pages` is what a request is about.
 *
 *                      cap                                     detail
 * SEND                 the subject                             the receiver
 * REVOKE, KILL         the subject
 * a retype             the result                              the source
 * ANSWER               tombstones that it says nothing of      all that the core holds
 * REPLY                                                        the outcome
 * REPLY to a move      the cores to list, or the wider pages   the outcome */
typedef message { mtype kind, request; byte pages, cap, requester, ticket, detail };
#define PRIVATELY 128 /* in a SEND's detail */

#define IS_RETYPE(it) (it.request == RETYPE || it.request == ROOT_RETYPE)
#define IS_MOVE(it) (it.request == MOVE || it.request == ROOT_MOVE)
#define IS_SWEEP(it) (it.request == REVOKE || it.request == KILL)

/* The slot that a holder's request was made through, and what it counts as a copy of. */
#define SLOT_OF(it) (IS_RETYPE(it) -> it.detail : it.cap)
#define COPY_IN(it) (IS_RETYPE(it) -> 0 : it.cap)

chan fifos[CORES * CORES] = [2 * TICKETS + 4] of { message };
#define FIFO(from, to) fifos[(from) * CORES + (to)]

/* The map is each core's pages, and those that are marked as moving. */
byte homed[CORES], marked, free_pages;
#define HOME_OF(pages) (homed[0] & LOWEST(pages) -> 0 : (homed[1] & LOWEST(pages) -> 1 : 2))
#define IS_HOME(core, pages) (!((pages) & ~homed[core]))
#define HAS_ONE_HOME(pages) IS_HOME(HOME_OF(pages), pages)

hidden message got, out;

inline post(from, to) { assert(nfull(FIFO(from, to))); FIFO(from, to) ! out }

inline assign(to, from) {
    to.kind = from.kind; to.request = from.request; to.pages = from.pages; to.cap = from.cap;
    to.requester = from.requester; to.ticket = from.ticket; to.detail = from.detail
}

inline compose(its_kind, its_request, its_pages, its_cap, its_requester, its_ticket, its_detail) {
    out.kind = its_kind; out.request = its_request; out.pages = its_pages; out.cap = its_cap;
    out.requester = its_requester; out.ticket = its_ticket; out.detail = its_detail
}

inline reply(core, about, outcome) {
    assign(out, about);
    out.kind = REPLY;
    out.detail = outcome;
    post(core, out.requester)
}
