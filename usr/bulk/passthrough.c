/* bulk_passthrough NAME NEW_NAME: one more hop in a channel. It binds to the endpoint NAME, offers
 * one with the same terms as NEW_NAME, and forwards everything both ways until either closes. */
#include "relay.h"

static struct relay relay;

static errval_t join(const char *name, const char *new_name)
{
    static struct bulk_sm_endpoint_descriptor theirs, ours;
    bulk_sm_ep_create(&ours);
    errval_t err = bulk_sm_ep_lookup(&theirs, name);
    if (err_is_ok(err))
        err = relay_bind(&relay, &theirs.ep_generic, get_default_waitset());
    if (err_is_ok(err))
        err = relay_offer(&relay, &ours.ep_generic);
    return err_is_ok(err) ? bulk_sm_ep_publish(&ours, new_name) : err;
}

int main(int argc, char *argv[])
{
    if (argc != 3) {
        printf("usage: bulk_passthrough ENDPOINT NEW_ENDPOINT\n");
        return EXIT_FAILURE;
    }
    errval_t err = join(argv[1], argv[2]);
    if (err_is_fail(err)) {
        printf("bulk_passthrough: %s to %s: %s\n", argv[1], argv[2], err_getstring(err));
        return EXIT_FAILURE;
    }
    relay_run(&relay);
    bool is_orderly = err_is_ok(relay.bound.close_reason) && err_is_ok(relay.created.close_reason);
    return is_orderly ? EXIT_SUCCESS : EXIT_FAILURE;
}
