/* The quickest way to another domain on one core: a call that switches straight to the server. */
#include "example.h"

#include <driftfish/ipc.h>

/* The client finds the port in the CNode that its spawner passed. */
static int run_client(void)
{
    struct ipc_client *client;
    must(ipc_client_create((struct capref){build_cnoderef(cap_argcn, CNODE_TYPE_OTHER), 0}, 0,
                           &client));
    for (uint64_t n = 2; n <= 3; n++) {
        struct ipc_message message = {.words = {n}};
        must(ipc_call(client, &message, &message, 0));
        printf("%" PRIu64 " squared is %" PRIu64 "\n", n, message.words[0]);
    }
    return EXIT_SUCCESS;
}

static int serve(void *port)
{
    struct ipc_message request, reply = {0};
    must(ipc_receive(port, &request, 0));
    do
        reply.words[0] = request.words[0] * request.words[0];
    while (err_is_ok(ipc_reply_receive(port, &reply, &request, 0)));
    return EXIT_FAILURE;
}

int main(int argc, char *argv[])
{
    if (argc > 1)
        return run_client();

    struct ipc_port *port;
    must(ipc_port_create(0, &port));
    if (thread_create(serve, port) == NULL)
        USER_PANIC("no memory for a thread");

    /* The client may send to the port, but not revoke it. */
    struct capref argcn, lent = {NULL_CNODE, 0}, client;
    must(cnode_create_l2(&argcn, &lent.cnode));
    must(cap_mint(lent, ipc_port_cap(port), CAPRIGHTS_WRITE, 0));
    must(spawn_program_with_caps(disp_get_core_id(), argv[0], (char *[]){argv[0], "client", NULL},
                                 NULL, NULL_CAP, argcn, SPAWN_FLAGS_DEFAULT, &client));
    uint8_t status;
    must(spawn_wait(client, &status, false));
    return status;
}
