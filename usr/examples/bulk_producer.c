/* Moves lines of text to a consumer that it does not trust, and gets each buffer back. */
#include "example.h"

#include <driftfish/bulk.h>

#define LINES 3

static struct bulk_allocator buffers;
static unsigned lines_sent;

static void send_line(struct bulk_channel *channel)
{
    struct bulk_buffer *buffer = bulk_alloc_new_buffer(&buffers);
    int length = sprintf(buffer->address, "line %u", ++lines_sent);
    must(bulk_buffer_set_valid(buffer, 0, length));
    must(bulk_channel_move(channel, buffer, NULL, BULK_CONT_NOP));
    /* From here on, touching the buffer would fault. */
}

static void pool_accepted(void *pool, errval_t err, struct bulk_channel *channel)
{
    (void)pool;
    must(err);
    send_line(channel);
}

static errval_t consumer_arrived(struct bulk_channel *channel)
{
    return bulk_channel_assign_pool(channel, buffers.pool, MK_BULK_CONT(pool_accepted, NULL));
}

static void buffer_returned(struct bulk_channel *channel, struct bulk_buffer *buffer, void *meta)
{
    (void)meta;
    must(bulk_alloc_return_buffer(&buffers, buffer));
    if (lines_sent < LINES)
        send_line(channel);
    else
        must(bulk_channel_destroy(channel, BULK_CONT_NOP));
}

int main(void)
{
    struct bulk_channel_callbacks callbacks = {.bind_received = consumer_arrived,
                                               .buffer_received = buffer_returned};
    struct bulk_channel_setup setup = {
        .direction = BULK_DIRECTION_TX, .role = BULK_ROLE_MASTER, .trust = BULK_TRUST_NONE};
    struct bulk_sm_endpoint_descriptor endpoint;
    struct bulk_channel channel;
    must(bulk_alloc_init(&buffers, 4, BASE_PAGE_SIZE, NULL));
    must(bulk_sm_ep_create(&endpoint));
    must(bulk_channel_create(&channel, &endpoint.ep_generic, &callbacks, &setup));
    must(bulk_sm_ep_publish(&endpoint, SERVICE_NAME));

    char *consumer[] = {"examples/bulk_consumer", SERVICE_NAME, NULL};
    must(spawn_program(sysconf(_SC_NPROCESSORS_ONLN) - 1, consumer[0], consumer, NULL,
                       SPAWN_FLAGS_DEFAULT, NULL));
    while (channel.state != BULK_STATE_CLOSED)
        must(event_dispatch(get_default_waitset()));
    printf("producer: %zu of 4 buffers are back\n", buffers.num_free);
    return err_is_ok(channel.close_reason) ? EXIT_SUCCESS : EXIT_FAILURE;
}
