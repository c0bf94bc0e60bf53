/* The short cut for a trusted move or pass that is valid and has no continuation: it is written
 * straight into the ring and read straight from it. Anything else is left, untouched, to
 * transfer.c and arrival.c, which have all the rules. */
#include "end.h"

#define QUICK_META_MAX 256

ALWAYS_INLINE errval_t hand_over(struct bulk_channel *channel, enum message_kind kind,
                                 struct bulk_buffer *buffer, const void *meta,
                                 struct bulk_continuation cont)
{
    lock();
    struct bulk_end *end = channel->end;
    if (unlikely(cont.handler || !buffer || channel->state != BULK_STATE_CONNECTED ||
                 channel->trust != BULK_TRUST_FULL || buffer->state != BULK_BUFFER_READ_WRITE ||
                 (kind == MESSAGE_MOVE && channel->direction != BULK_DIRECTION_TX)))
        return libbulk_hand_over(channel, buffer, meta, cont, kind);
    struct assignment *assignment = find_assignment(pool_of(buffer_of(buffer)), end);
    struct rings *rings = end->rings;
    if (unlikely(!assignment || assignment->state != ASSIGNMENT_ACTIVE || !rings ||
                 end->first_letter || !ring_has_room(rings)))
        return libbulk_hand_over(channel, buffer, meta, BULK_CONT_NOP, kind);

    buffer->state = BULK_BUFFER_INVALID;
    buffer_of(buffer)->left_by = assignment;
    struct descriptor *draft = ring_draft(rings);
    draft->has_cap = false;
    draft->message.kind = kind;
    draft->message.flags = 0;
    draft->message.pool = assignment->number;
    draft->message.buffer = buffer->bufferid;
    draft->message.offset = buffer->valid_offset;
    draft->message.length = buffer->valid_length;
    if (rings->meta_size > 0)
        ring_write_meta(rings, meta);
    ring_publish(rings);
    return unlock(SYS_ERR_OK);
}

errval_t bulk_channel_move(struct bulk_channel *channel, struct bulk_buffer *buffer, void *meta,
                           struct bulk_continuation cont)
{
    return hand_over(channel, MESSAGE_MOVE, buffer, meta, cont);
}

errval_t bulk_channel_pass(struct bulk_channel *channel, struct bulk_buffer *buffer, void *meta,
                           struct bulk_continuation cont)
{
    return hand_over(channel, MESSAGE_PASS, buffer, meta, cont);
}

typedef void arrival_fn(struct bulk_channel *channel, struct bulk_buffer *buffer, void *meta);

/* Take the next message if it suits the short cut, and return its buffer and callback. */
ALWAYS_INLINE struct bulk_buffer *take(struct bulk_end *end, void *meta, arrival_fn **callback)
{
    const struct bulk_channel *channel = end->channel;
    const volatile struct descriptor *next = ring_peek(end->rings);
    if (next->lap != end->rings->in.lap ||
        (next->has_cap | next->message.flags | end->arriving.count))
        return NULL;
    unsigned kind = next->message.kind, number = next->message.pool;
    if (kind == MESSAGE_PASS)
        *callback = channel->callbacks->buffer_received;
    else if (kind == MESSAGE_MOVE && channel->direction == BULK_DIRECTION_RX)
        *callback = channel->callbacks->move_received;
    else
        return NULL;

    const struct assignment *assignment =
        likely(number < ARRAY_LENGTH(end->assignments)) ? end->assignments[number] : NULL;
    if (unlikely(assignment == NULL || assignment->state != ASSIGNMENT_ACTIVE))
        return NULL;
    const struct bulk_pool *pool = &assignment->pool->public;
    size_t index = next->message.buffer;
    size_t offset = next->message.offset, length = next->message.length;
    if (unlikely(index >= pool->num_buffers || !range_fits(offset, length, pool->buffer_size) ||
                 pool->buffers[index]->state != BULK_BUFFER_INVALID))
        return NULL;

    struct bulk_buffer *buffer = pool->buffers[index];
    buffer->state = BULK_BUFFER_READ_WRITE;
    buffer->valid_offset = offset;
    buffer->valid_length = length;
    ring_consume(end->rings, meta);
    return buffer;
}

unsigned libbulk_quick_receive(struct bulk_end *end, void *meta, unsigned limit)
{
    unsigned count = 0;
    if (end->channel->trust != BULK_TRUST_FULL)
        return 0;
    end->delivers_quickly = !end->can_poll && end->channel->meta_size <= QUICK_META_MAX;
    /* Closing takes the rings away. */
    for (; count < limit && end->rings && !end->error; count++) {
        arrival_fn *callback;
        struct bulk_buffer *buffer = take(end, meta, &callback);
        if (buffer == NULL)
            break;
        CALL_BACK(callback, end->channel, buffer, meta);
    }
    return count;
}

bool libbulk_quick_deliver(struct bulk_end *end)
{
    if (!end->delivers_quickly || end->is_awake || end->first_letter)
        return false;
    _Alignas(max_align_t) char room[QUICK_META_MAX];
    void *meta = end->rings->meta_size ? room : NULL;
    arrival_fn *callback;
    struct bulk_buffer *buffer = take(end, meta, &callback);
    if (buffer == NULL)
        return false;
    /* Before the callback, which may dispatch events to wait for the next message. */
    if (ring_has_input(end->rings, true))
        libbulk_wake(end);
    CALL_BACK(callback, end->channel, buffer, meta);
    return true;
}
