/* A bulk channel's whole life, with both ends in one domain. */
#include "starve.h"

#include <driftfish/bulk.h>

static struct bulk_channel sender, receiver;
static bool is_pending;
static errval_t verdict;

static void note_verdict(void *unused, errval_t err, struct bulk_channel *channel)
{
    (void)unused, (void)channel;
    is_pending = false;
    verdict = err;
}

static bool completes(errval_t begun)
{
    for (is_pending = err_is_ok(begun); is_pending;)
        CHECK_OK(event_dispatch(get_default_waitset()));
    return err_is_ok(begun) && err_is_ok(verdict);
}

static void close_end(struct bulk_channel *end)
{
    if (end->state == BULK_STATE_UNINITIALIZED)
        return;
    bulk_channel_abort(end);
    while (end->state != BULK_STATE_CLOSED)
        CHECK_OK(event_dispatch(get_default_waitset()));
}

static bool move_one(struct bulk_allocator *buffers)
{
    static struct bulk_channel_callbacks callbacks;
    static struct bulk_sm_endpoint_descriptor own, remote;
    const struct bulk_continuation noted = MK_BULK_CONT(note_verdict, NULL);
    struct bulk_channel_setup setup = {.direction = BULK_DIRECTION_TX, .trust = BULK_TRUST_NONE};
    struct bulk_channel_bind_params params = {0};
    return err_is_ok(bulk_sm_ep_create(&own)) &&
           err_is_ok(bulk_channel_create(&sender, &own.ep_generic, &callbacks, &setup)) &&
           err_is_ok(bulk_sm_ep_create_remote(&remote, own.iref)) &&
           completes(
               bulk_channel_bind(&receiver, &remote.ep_generic, &callbacks, &params, noted)) &&
           completes(bulk_channel_assign_pool(&sender, buffers->pool, noted)) &&
           completes(bulk_channel_move(&sender, bulk_alloc_new_buffer(buffers), NULL, noted));
}

bool bulk_channel(void)
{
    static struct bulk_allocator buffers;
    if (buffers.pool == NULL && err_is_fail(bulk_alloc_init(&buffers, 60, PAGE, NULL)))
        return false;
    sender = receiver = (struct bulk_channel){0};
    bool has_moved = move_one(&buffers);
    close_end(&sender);
    close_end(&receiver);
    while (err_is_ok(event_dispatch_non_block(get_default_waitset())))
        continue;
    return has_moved;
}
