/* Each of a relay's callbacks repeats the peer's call on the other channel. */
#include "relay.h"

#include <driftfish/bulk_aggregate.h>

static struct bulk_channel *other(const struct bulk_channel *channel)
{
    struct relay *relay = channel->user_state;
    return channel == &relay->bound ? &relay->created : &relay->bound;
}

static void forward_move(struct bulk_channel *from, struct bulk_buffer *buffer, void *meta)
{
    if (err_is_fail(bulk_channel_move(other(from), buffer, meta, BULK_CONT_NOP)))
        bulk_buffer_discard(buffer);
}

static void forward_pass(struct bulk_channel *from, struct bulk_buffer *buffer, void *meta)
{
    if (err_is_fail(bulk_channel_pass(other(from), buffer, meta, BULK_CONT_NOP)))
        bulk_buffer_discard(buffer);
}

static void forward_copy(struct bulk_channel *from, struct bulk_buffer *buffer, void *meta)
{
    if (err_is_fail(bulk_channel_copy(other(from), buffer, meta, BULK_CONT_NOP)))
        bulk_channel_release(from, buffer, BULK_CONT_NOP);
}

static void forward_release(struct bulk_channel *from, struct bulk_buffer *buffer)
{
    bulk_channel_release(other(from), buffer, BULK_CONT_NOP);
}

static void forward_aggregate(struct bulk_channel *from, struct bulk_aggregate *aggregate,
                              bool is_copy, void *meta)
{
    errval_t err = is_copy
                       ? bulk_channel_copy_aggregate(other(from), aggregate, meta, BULK_CONT_NOP)
                       : bulk_channel_move_aggregate(other(from), aggregate, meta, BULK_CONT_NOP);
    if (err_is_fail(err) && is_copy)
        bulk_channel_release_aggregate(from, aggregate, BULK_CONT_NOP);
    for (size_t i = 0; i < aggregate->count && err_is_fail(err) && !is_copy; i++)
        bulk_buffer_discard(aggregate->segments[i].buffer);
}

struct verdict {
    bool has_come;
    errval_t err;
};

static void note_verdict(void *arg, errval_t err, struct bulk_channel *channel)
{
    (void)channel;
    *(struct verdict *)arg = (struct verdict){true, err};
}

/* The far end decides, so the answer waits for it, and at first for it to bind. */
static errval_t ask_far_end(errval_t (*request)(struct bulk_channel *, struct bulk_pool *,
                                                struct bulk_continuation),
                            struct bulk_channel *far, struct bulk_pool *pool)
{
    while (far->state < BULK_STATE_CONNECTED)
        event_dispatch(far->waitset);
    struct verdict verdict = {false, SYS_ERR_OK};
    errval_t err = request(far, pool, MK_BULK_CONT(note_verdict, &verdict));
    while (err_is_ok(err) && !verdict.has_come)
        event_dispatch(far->waitset);
    return err_is_ok(err) ? verdict.err : err;
}

static errval_t forward_assignment(struct bulk_channel *from, struct bulk_pool *pool)
{
    return ask_far_end(bulk_channel_assign_pool, other(from), pool);
}

static errval_t forward_removal(struct bulk_channel *from, struct bulk_pool *pool)
{
    return ask_far_end(bulk_channel_remove_pool, other(from), pool);
}

static void forward_teardown(struct bulk_channel *from)
{
    if (err_is_ok(from->close_reason))
        bulk_channel_destroy(other(from), BULK_CONT_NOP);
    else
        bulk_channel_abort(other(from));
}

static struct bulk_channel_callbacks callbacks = {
    .teardown_received = forward_teardown,
    .pool_assigned = forward_assignment,
    .pool_removed = forward_removal,
    .move_received = forward_move,
    .buffer_received = forward_pass,
    .copy_received = forward_copy,
    .copy_released = forward_release,
};

errval_t relay_bind(struct relay *relay, struct bulk_endpoint_descriptor *endpoint,
                    struct waitset *ws)
{
    struct bulk_channel *bound = &relay->bound;
    struct bulk_channel_bind_params params = {.waitset = ws, .user_state = relay};
    errval_t err = bulk_channel_bind(bound, endpoint, &callbacks, &params, BULK_CONT_NOP);
    if (err_is_fail(err))
        return err;
    while (bound->state < BULK_STATE_CONNECTED)
        event_dispatch(ws);
    return bound->state == BULK_STATE_CLOSED ? bound->close_reason
                                             : bulk_channel_on_aggregate(bound, forward_aggregate);
}

errval_t relay_offer(struct relay *relay, struct bulk_endpoint_descriptor *endpoint)
{
    const struct bulk_channel *bound = &relay->bound;
    struct bulk_channel_setup mirror = {
        .direction = bound->direction == BULK_DIRECTION_TX ? BULK_DIRECTION_RX : BULK_DIRECTION_TX,
        .role = bound->role == BULK_ROLE_MASTER ? BULK_ROLE_SLAVE : BULK_ROLE_MASTER,
        .trust = bound->trust,
        .constraints = bound->constraints,
        .meta_size = bound->meta_size,
        .waitset = bound->waitset,
        .user_state = relay,
    };
    errval_t err = bulk_channel_create(&relay->created, endpoint, &callbacks, &mirror);
    return err_is_ok(err) ? bulk_channel_on_aggregate(&relay->created, forward_aggregate) : err;
}

static bool is_open(const struct bulk_channel *channel)
{
    return channel->state != BULK_STATE_UNINITIALIZED && channel->state != BULK_STATE_CLOSED;
}

void relay_run(struct relay *relay)
{
    while (is_open(&relay->bound) || is_open(&relay->created))
        event_dispatch(relay->bound.waitset);
}

void relay_abort(struct relay *relay)
{
    bulk_channel_abort(&relay->bound);
    bulk_channel_abort(&relay->created);
}
