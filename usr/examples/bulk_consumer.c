/* Prints what bulk_producer moves to it, and passes the buffers back. */
#include "example.h"

#include <driftfish/bulk.h>

static void line_arrived(struct bulk_channel *channel, struct bulk_buffer *buffer, void *meta)
{
    /* The producer could take its memory back meanwhile. Then this fails instead of faulting. */
    char line[80] = "";
    size_t length = MIN(buffer->valid_length, sizeof line - 1);
    must(bulk_buffer_read(buffer, buffer->valid_offset, line, length));
    printf("consumer: %s\n", line);
    must(bulk_channel_pass(channel, buffer, meta, BULK_CONT_NOP));
}

int main(int argc, char *argv[])
{
    if (argc != 2) {
        printf("run examples/bulk_producer, which starts this program\n");
        return EXIT_SUCCESS;
    }
    struct bulk_channel_callbacks callbacks = {.move_received = line_arrived};
    struct bulk_channel_bind_params params = {.role = BULK_ROLE_SLAVE, .trust = BULK_TRUST_NONE};
    struct bulk_sm_endpoint_descriptor endpoint;
    struct bulk_channel channel;
    must(bulk_sm_ep_lookup(&endpoint, argv[1]));
    must(bulk_channel_bind(&channel, &endpoint.ep_generic, &callbacks, &params, BULK_CONT_NOP));
    while (channel.state != BULK_STATE_CLOSED)
        must(event_dispatch(get_default_waitset()));
    return err_is_ok(channel.close_reason) ? EXIT_SUCCESS : EXIT_FAILURE;
}
