/* bulk_passthrough NAME NEW_NAME: one more hop in a channel. It binds to the endpoint NAME, offers
 * one with the same terms as NEW_NAME, and forwards everything both ways until either closes. */
#include <driftfish/bulk.h>
#include <driftfish/bulk_aggregate.h>

static struct bulk_channel bound, created;

static struct bulk_channel *other(const struct bulk_channel *channel)
{
    return channel == &bound ? &created : &bound;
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
        event_dispatch(get_default_waitset());
    struct verdict verdict = {false, SYS_ERR_OK};
    errval_t err = request(far, pool, MK_BULK_CONT(note_verdict, &verdict));
    while (err_is_ok(err) && !verdict.has_come)
        event_dispatch(get_default_waitset());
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

static errval_t bind_to(const char *name)
{
    static struct bulk_sm_endpoint_descriptor endpoint;
    errval_t err = bulk_sm_ep_lookup(&endpoint, name);
    if (err_is_ok(err))
        err = bulk_channel_bind(&bound, &endpoint.ep_generic, &callbacks,
                                &(struct bulk_channel_bind_params){0}, BULK_CONT_NOP);
    if (err_is_fail(err))
        return err;
    while (bound.state < BULK_STATE_CONNECTED)
        event_dispatch(get_default_waitset());
    return bound.state == BULK_STATE_CLOSED ? bound.close_reason
                                            : bulk_channel_on_aggregate(&bound, forward_aggregate);
}

static errval_t offer_as(const char *name)
{
    static struct bulk_sm_endpoint_descriptor endpoint;
    struct bulk_channel_setup mirror = {
        .direction = bound.direction == BULK_DIRECTION_TX ? BULK_DIRECTION_RX : BULK_DIRECTION_TX,
        .role = bound.role == BULK_ROLE_MASTER ? BULK_ROLE_SLAVE : BULK_ROLE_MASTER,
        .trust = bound.trust,
        .constraints = bound.constraints,
        .meta_size = bound.meta_size,
    };
    bulk_sm_ep_create(&endpoint);
    errval_t err = bulk_channel_create(&created, &endpoint.ep_generic, &callbacks, &mirror);
    if (err_is_ok(err))
        err = bulk_channel_on_aggregate(&created, forward_aggregate);
    return err_is_ok(err) ? bulk_sm_ep_publish(&endpoint, name) : err;
}

int main(int argc, char *argv[])
{
    if (argc != 3) {
        printf("usage: bulk_passthrough ENDPOINT NEW_ENDPOINT\n");
        return EXIT_FAILURE;
    }
    errval_t err = bind_to(argv[1]);
    if (err_is_ok(err))
        err = offer_as(argv[2]);
    if (err_is_fail(err)) {
        printf("bulk_passthrough: %s to %s: %s\n", argv[1], argv[2], err_getstring(err));
        return EXIT_FAILURE;
    }
    while (bound.state != BULK_STATE_CLOSED || created.state != BULK_STATE_CLOSED)
        event_dispatch(get_default_waitset());
    return err_is_ok(bound.close_reason) && err_is_ok(created.close_reason) ? EXIT_SUCCESS
                                                                            : EXIT_FAILURE;
}
