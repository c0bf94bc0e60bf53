/* A conduit carries fragments, in order, between the two sides of a binding: a header, up to seven
 * words and perhaps a capability each.
 *
 * On one core they go straight to the peer's endpoint. Otherwise they go through a ring, and a
 * capability follows its fragment through the monitors, to the peer's endpoint. Either way the own
 * endpoint is signalled when input, room or a slot appears and when the peer closes. Nothing here
 * waits for the peer. */
#ifndef TRANSPORT_CONDUIT_H
#define TRANSPORT_CONDUIT_H

#include "endpoint.h"

#include <barrelfish_kpi/sleep_flag.h>
#include <flounder/flounder_support.h>

#define FRAGMENT_WORDS UMP_PAYLOAD_WORDS

/* A header is a struct ump_control: these bits, a message number and a token. */
#define HEADER_USED 1
#define HEADER_HAS_CAP 2
#define HEADER_CONTINUES 4 /* not the first fragment of its message */

/* Message numbers that belong to no interface. */
enum conduit_control {
    CONTROL_HELLO = 0xff00, /* with the client's endpoint */
    CONTROL_PROBE,          /* to a listener, only to learn whether it still exists */
    CONTROL_ENDPOINT,       /* with the server's endpoint; the token says whether a ring follows */
    CONTROL_RING,           /* with the ring's frame */
    CONTROL_ACCEPTED,
    CONTROL_REFUSED, /* the token is an error code */
    CONTROL_WANT_SLOT,
    CONTROL_CALL_FAILED, /* the token's call ends with the error in word 0 */
    CONTROL_NO_SLOT,     /* answers CONTROL_WANT_SLOT; the token is an error code */
    CONTROL_TRIM,        /* to a listener, to give back cached memory */
    CONTROL_SPREAD,      /* to a listener, to start an instance on the token's core */
};

static inline uint64_t make_header(uint16_t number, uint32_t token)
{
    return (uint64_t)token << 32 | FLOUNDER_HEADER((uint64_t)number);
}

static inline uint16_t header_number(uint64_t header)
{
    return (uint16_t)(header >> 16);
}

static inline uint32_t header_token(uint64_t header)
{
    return (uint32_t)(header >> 32);
}

struct fragment {
    uint64_t header;
    uint64_t words[FRAGMENT_WORDS];
    size_t word_count;
    struct capref cap; /* NULL_CAP exactly if the header lacks HEADER_HAS_CAP */
};

/* The last cache line of each direction's memory. */
struct ring_flags {
    sleep_flag_t receiver_asleep, sender_stalled;
    uint32_t slots_provided; /* by the receiver, ever */
    iref_t rendezvous;       /* left by flounder_accept() */
};

struct conduit {
    struct lmp_endpoint endpoint;
    struct capref peer;
    uint64_t peer_address; /* its capref_address() */
    uint32_t send_flags;
    bool is_notified; /* since the flag was last cleared */
    bool is_closed;   /* by the peer; what it sent before can still be received */
    bool asked_for_slot;
    bool lacks_slot; /* the last attempt to provide one failed */

    /* Only with a ring. */
    bool has_slot, has_awaited_cap;
    struct ump_chan *ring;
    volatile struct ring_flags *in_flags, *out_flags;
    struct polled_source source;
    uint32_t slots_provided, caps_sent;
    struct capref frame; /* NULL_CAP if the memory is the program's */
    void *mapping;
};

/* Make a conduit that has an endpoint but no peer. */
errval_t libos_conduit_open(struct conduit *conduit, endpoint_signal_fn *on_signal);

/* Take the peer's endpoint, and watch it. */
void libos_conduit_set_peer(struct conduit *conduit, struct capref peer);

/* Release everything. The peer's side is signalled. */
void libos_conduit_close(struct conduit *conduit);

/* Send a fragment, with *cap unless `cap` is NULL. FLOUNDER_ERR_TX_BUSY until a later signal;
 * FLOUNDER_ERR_PEER_CLOSED; any other error is the capability's fault. */
errval_t libos_conduit_send(struct conduit *conduit, uint64_t header, const uint64_t *words,
                            size_t count, const struct capref *cap, bool give_away);

/* Take the next fragment, which must exist. FLOUNDER_ERR_RX_PROTOCOL */
errval_t libos_conduit_receive(struct conduit *conduit, struct fragment *fragment);

/* Make sure that the peer can send a capability. */
errval_t libos_conduit_provide_slot(struct conduit *conduit);

/* Answer a client's endpoint with CONTROL_REFUSED, and destroy the capability. */
void libos_conduit_refuse(struct capref client, errval_t reason);

/* Whether a fragment has arrived, with its capability if it has one. */
static inline bool conduit_has_input(const struct conduit *conduit)
{
    if (conduit->ring) {
        uint64_t header = conduit->ring->endpoint.chan.next->header.raw;
        if (!(header & HEADER_HAS_CAP))
            return header & HEADER_USED;
    }
    return endpoint_has_message(&conduit->endpoint);
}

/* The header of the next fragment, which must exist. */
static inline uint64_t conduit_peek(const struct conduit *conduit)
{
    if (conduit->ring)
        return conduit->ring->endpoint.chan.next->header.raw;
    return endpoint_oldest(&conduit->endpoint)->words[0];
}

/* ring.c */

/* Use the program's memory, a lent frame, or a new one that is lent to the peer and charged to its
 * quota. `chan` becomes the conduit's ring. */
errval_t libos_ring_use(struct conduit *conduit, struct ump_chan *chan,
                        const struct flounder_rings *rings);
errval_t libos_ring_adopt(struct conduit *conduit, struct ump_chan *chan, struct capref frame);
errval_t libos_ring_create(struct conduit *conduit, struct ump_chan *chan, uint32_t quota);
void libos_ring_release(struct conduit *conduit);

/* The flags of one direction's memory, or NULL if it cannot be a ring. */
volatile struct ring_flags *libos_ring_flags(void *memory, size_t bytes);

static inline bool rings_are_usable(const struct flounder_rings *rings)
{
    return libos_ring_flags(rings->in, rings->in_bytes) &&
           libos_ring_flags(rings->out, rings->out_bytes);
}

/* libos_conduit_send() and libos_conduit_receive() for a conduit with a ring. A send without a slot
 * at the receiver gives SYS_ERR_LMP_CAPTRANSFER_DST_SLOT. */
errval_t libos_ring_send(struct conduit *conduit, uint64_t header, const uint64_t *words,
                         size_t count, const struct capref *cap, bool give_away);
errval_t libos_ring_receive(struct conduit *conduit, struct fragment *fragment);

/* Called disabled, with the ring empty: have the endpoint signalled when that changes. Returns
 * true instead if it just has. */
bool libos_ring_expect(struct conduit *conduit);

#endif
