/* The child sends its port through one of the parent's, which it finds among its arguments. */
#include "family.h"

struct child start_child(char *program, char *role)
{
    struct ipc_port *meeting;
    struct capref cnode;
    struct cnoderef arguments;
    struct child child;
    CHECK_OK(ipc_port_create(0, &meeting));
    CHECK_OK(cnode_create_l2(&cnode, &arguments));
    CHECK_OK(cap_copy((struct capref){arguments, 0}, ipc_port_cap(meeting)));
    CHECK_OK(spawn_program_with_caps(disp_get_core_id(), program, (char *[]){program, role, NULL},
                                     NULL, NULL_CAP, cnode, SPAWN_FLAGS_DEFAULT, &child.domain));
    struct ipc_message message;
    CHECK_OK(ipc_receive(meeting, &message, 0));
    CHECK(message.cap_count == 1 && !message.is_call);
    child.port = message.caps[0];
    CHECK_OK(ipc_client_create(child.port, IPC_STRING_MAX, &child.client));
    ipc_port_destroy(meeting);
    CHECK_OK(cap_destroy(cnode));
    return child;
}

void end_child(struct child *child)
{
    uint8_t status;
    spawn_kill(child->domain);
    CHECK_OK(spawn_wait(child->domain, &status, false));
    ipc_client_destroy(child->client);
}

struct ipc_port *open_child_port(void)
{
    struct ipc_port *port;
    struct ipc_message message = {.cap_count = 1};
    CHECK_OK(ipc_port_create(IPC_STRING_MAX, &port));
    CHECK_OK(slot_alloc(&message.caps[0]));
    CHECK_OK(
        cap_mint_badge(message.caps[0], ipc_port_cap(port), PARENT_BADGE, CAPRIGHTS_ALLRIGHTS));
    struct capref parent = {build_cnoderef(cap_argcn, CNODE_TYPE_OTHER), 0};
    CHECK_OK(ipc_send(parent, &message, IPC_LEND));
    return port;
}
