/* A server that knows its caller by a badge, and withdraws that caller's grant. */
#include "example.h"

#include <driftfish/ipc.h>

#define CHILD_BADGE 7

/* The child finds its capability to the port in the CNode that it was spawned with. */
static int call_until_refused(void)
{
    struct ipc_client *client;
    struct capref port = {build_cnoderef(cap_argcn, CNODE_TYPE_OTHER), 0};
    must(ipc_client_create(port, 0, &client));

    struct ipc_message request = {.words = {20, 22}, .string = "add", .string_bytes = 4}, reply;
    must(ipc_call(client, &request, &reply, 0));
    printf("client: the answer is %lu\n", reply.words[0]);
    errval_t err = ipc_call(client, &request, &reply, 0);
    printf("client: the next call gets %s\n", err_getcode(err));
    return EXIT_SUCCESS;
}

int main(int argc, char *argv[])
{
    if (argc > 1)
        return call_until_refused();

    /* Keep a wrapper, and hand out a copy of it that has a badge and can only send. */
    struct ipc_port *port;
    struct capref grant, cnode, child;
    struct cnoderef arguments;
    must(ipc_port_create(64, &port));
    must(slot_alloc(&grant));
    must(cap_wrap(grant, ipc_port_cap(port), CAPRIGHTS_ALLRIGHTS));
    must(cnode_create_l2(&cnode, &arguments));
    must(cap_mint_badge((struct capref){arguments, 0}, grant, CHILD_BADGE, CAPRIGHTS_WRITE));
    must(spawn_program_with_caps(disp_get_core_id(), argv[0], (char *[]){argv[0], "client", NULL},
                                 NULL, NULL_CAP, cnode, SPAWN_FLAGS_DEFAULT, &child));

    struct ipc_message request;
    must(ipc_receive(port, &request, 0));
    printf("server: badge %u asks to %.*s\n", request.badge, (int)request.string_bytes,
           (const char *)request.string);

    /* A server that goes on would loop on ipc_reply_receive(). */
    must(cap_revoke(grant));
    must(ipc_reply(port, &(struct ipc_message){.words = {request.words[0] + request.words[1]}}, 0));

    uint8_t status;
    must(spawn_wait(child, &status, false));
    return status;
}
