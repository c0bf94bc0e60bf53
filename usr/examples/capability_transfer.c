/* Shares a frame by sending its capability, and takes it back by revoking. */
#include "example.h"

#include <if/sharing_defs.h>

static struct capref received;

static errval_t sign(struct sharing_binding *b, struct capref frame)
{
    (void)b;
    received = frame; /* a copy, in a new slot that is ours to free */
    void *page;
    errval_t err = vspace_map_one_frame(&page, BASE_PAGE_SIZE, frame, NULL, NULL);
    if (err_is_ok(err))
        snprintf(page, BASE_PAGE_SIZE, "signed on core %d", disp_get_core_id());
    return err;
}

static errval_t still_held(struct sharing_binding *b, bool *held)
{
    (void)b;
    struct capability identity;
    *held = err_is_ok(cap_direct_identify(received, &identity));
    return SYS_ERR_OK;
}

static errval_t on_client(void *st, struct sharing_binding *b)
{
    (void)st;
    b->rpc_rx_vtbl = (struct sharing_rpc_rx_vtbl){.sign_call = sign, .still_held_call = still_held};
    return SYS_ERR_OK;
}

static void on_bound(void *st, errval_t err, struct sharing_binding *b)
{
    (void)st;
    must(err);
    sharing_rpc_client_init(b);

    struct capref frame;
    void *page;
    must(frame_alloc(&frame, BASE_PAGE_SIZE, NULL));
    must(vspace_map_one_frame(&page, BASE_PAGE_SIZE, frame, NULL, NULL));
    must(b->rpc_tx_vtbl.sign(b, frame));
    printf("the frame says: %s\n", (char *)page);

    /* When this returns, every other copy and its mappings are gone, on all cores. */
    bool held;
    must(cap_revoke(frame));
    must(b->rpc_tx_vtbl.still_held(b, &held));
    printf("after the revoke the server holds %s\n", held ? "the frame" : "nothing");
    exit(EXIT_SUCCESS);
}

int main(int argc, char *argv[])
{
    struct waitset *ws = get_default_waitset();
    if (argc > 1)
        must(sharing_export(NULL, publish, on_client, ws, IDC_EXPORT_FLAGS_DEFAULT));
    else
        must(sharing_bind(start_server(argv[0]), on_bound, NULL, ws, IDC_BIND_FLAGS_DEFAULT));
    messages_handler_loop();
}
