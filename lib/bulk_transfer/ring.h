/* A ring of descriptors each way, in memory that both ends map.
 *
 * A receiver that stops polling clears `receiver_awake`, fences and looks once more. A sender
 * publishes, fences, and notifies if the flag is clear; as that sets it, a batch costs one
 * notification. Waiting for room is the same with `sender_stalled`.
 *
 * The peer can write all of this memory at any time, so each field is read once. */
#ifndef BULK_RING_H
#define BULK_RING_H

#include "message.h"

#define RING_DESCRIPTORS 64

/* Followed by the metadata, in whole cache lines. */
struct descriptor {
    uint32_t lap; /* written last: how often the sender has come to this place */
    uint32_t has_cap;
    struct message message;
};

/* Followed by the descriptors. Whoever notifies resets the flag that asked for it. */
struct ring {
    _Alignas(CACHE_LINE_SIZE) uint32_t consumed;
    uint32_t slots_provided; /* for capabilities, after the first */
    _Alignas(CACHE_LINE_SIZE) uint32_t receiver_awake;
    uint32_t sender_stalled;
};

/* One end's place in a ring. */
struct cursor {
    volatile struct ring *ring;
    char *next, *first, *limit;
    uint32_t lap;
    uint32_t count; /* of descriptors so far */
    uint32_t caps;  /* sent, or slots provided */
};

struct rings {
    struct cursor in, out;
    size_t stride, meta_size;
    uint32_t room_until; /* the count up to which `out` is known to have room */
    uint64_t peer;       /* the capref_address() of its endpoint */
};

ALWAYS_INLINE void barrier(void)
{
    __asm__ volatile("" ::: "memory");
}

/* As good as mfence for ordinary memory, and cheaper. */
ALWAYS_INLINE void full_fence(void)
{
    __asm__ volatile("lock orq $0, (%%rsp)" ::: "memory", "cc");
}

ALWAYS_INLINE void ring_advance(struct cursor *cursor, size_t stride)
{
    cursor->count++;
    cursor->next += stride;
    if (unlikely(cursor->next == cursor->limit)) {
        cursor->next = cursor->first;
        cursor->lap++;
    }
}

ALWAYS_INLINE void ring_notify(const struct rings *rings)
{
    kpi_syscall1(INVOKE_ENDPOINT_NOTIFY, rings->peer);
}

ALWAYS_INLINE bool ring_has_room(struct rings *rings)
{
    /* A false count only lets us overwrite what the liar has yet to read. */
    if (unlikely(rings->room_until == rings->out.count))
        rings->room_until = rings->out.ring->consumed + RING_DESCRIPTORS;
    return rings->room_until != rings->out.count;
}

/* The descriptor to fill in, if there is room. */
ALWAYS_INLINE struct descriptor *ring_draft(const struct rings *rings)
{
    return (struct descriptor *)rings->out.next;
}

/* `meta` may be NULL. */
ALWAYS_INLINE void ring_write_meta(const struct rings *rings, const void *meta)
{
    if (meta)
        memcpy(ring_draft(rings) + 1, meta, rings->meta_size);
    else
        memset(ring_draft(rings) + 1, 0, rings->meta_size);
}

ALWAYS_INLINE void ring_publish(struct rings *rings)
{
    barrier();
    *(volatile uint32_t *)&ring_draft(rings)->lap = rings->out.lap;
    ring_advance(&rings->out, rings->stride);
    full_fence();
    volatile uint32_t *awake = &rings->out.ring->receiver_awake;
    if (!*awake && !__atomic_exchange_n(awake, 1, __ATOMIC_SEQ_CST))
        ring_notify(rings);
}

/* The oldest descriptor. Its lap is ours if it has been published, and otherwise the one before. */
ALWAYS_INLINE const volatile struct descriptor *ring_peek(const struct rings *rings)
{
    return (const volatile struct descriptor *)rings->in.next;
}

/* Without a fence this can miss the flag; the next look, or falling asleep, will see it. */
ALWAYS_INLINE void ring_wake_stalled_sender(const struct rings *rings)
{
    volatile uint32_t *stalled = &rings->in.ring->sender_stalled;
    if (unlikely(*stalled) && __atomic_exchange_n(stalled, 0, __ATOMIC_SEQ_CST))
        ring_notify(rings);
}

/* Copy out the metadata, unless `meta` is NULL, and give the descriptor back. */
ALWAYS_INLINE void ring_consume(struct rings *rings, void *meta)
{
    barrier();
    if (meta)
        memcpy(meta, rings->in.next + sizeof(struct descriptor), rings->meta_size);
    barrier();
    ring_advance(&rings->in, rings->stride);
    rings->in.ring->consumed = rings->in.count;
}

/* Whether a descriptor, or nonsense, waits. With `then_sleep`, ask to be notified of the next. */
ALWAYS_INLINE bool ring_has_input(const struct rings *rings, bool then_sleep)
{
    if (then_sleep) {
        rings->in.ring->receiver_awake = 0;
        full_fence();
        ring_wake_stalled_sender(rings);
    }
    return ring_peek(rings)->lap != rings->in.lap - 1;
}

#endif
