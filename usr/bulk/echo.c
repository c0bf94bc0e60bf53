/* bulk_echo NAME: binds to that endpoint, and returns every buffer until the channel closes. */
#include <driftfish/bulk.h>

static void pass_back(struct bulk_channel *channel, struct bulk_buffer *buffer, void *meta)
{
    if (err_is_fail(bulk_channel_pass(channel, buffer, meta, BULK_CONT_NOP)))
        bulk_buffer_discard(buffer);
}

static void release(struct bulk_channel *channel, struct bulk_buffer *buffer, void *meta)
{
    (void)meta;
    bulk_channel_release(channel, buffer, BULK_CONT_NOP);
}

int main(int argc, char *argv[])
{
    static struct bulk_channel_callbacks callbacks = {
        .move_received = pass_back, .buffer_received = pass_back, .copy_received = release};
    static struct bulk_sm_endpoint_descriptor endpoint;
    static struct bulk_channel channel;
    if (argc != 2) {
        printf("usage: bulk_echo ENDPOINT\n");
        return EXIT_FAILURE;
    }
    errval_t err = bulk_sm_ep_lookup(&endpoint, argv[1]);
    if (err_is_ok(err))
        err = bulk_channel_bind(&channel, &endpoint.ep_generic, &callbacks,
                                &(struct bulk_channel_bind_params){0}, BULK_CONT_NOP);
    if (err_is_ok(err)) {
        while (channel.state != BULK_STATE_CLOSED)
            event_dispatch(channel.waitset);
        err = channel.close_reason;
    }
    if (err_is_fail(err))
        printf("bulk_echo: %s: %s\n", argv[1], err_getstring(err));
    return err_is_ok(err) ? EXIT_SUCCESS : EXIT_FAILURE;
}
