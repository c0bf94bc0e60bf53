/* The census, except for the name service's part. */
#include "client.h"

#include <driftfish/census.h>
#include <driftfish/spawn.h>
#include <if/sys_memory_defs.h>
#include <if/sys_spawn_defs.h>

static errval_t server_of(domainid_t domain, struct sys_spawn_binding **server)
{
    errval_t err = libos_spawn_server((domain >> SPAWN_SERIAL_BITS) - 1, server);
    return err_no(err) == SPAWN_ERR_NO_SUCH_CORE ? SPAWN_ERR_DOMAIN_NOTFOUND : err;
}

errval_t census_domain_id(struct capref domain, domainid_t *id)
{
    struct capability identity;
    struct sys_spawn_binding *server;
    if (err_is_fail(cap_direct_identify(domain, &identity)) || identity.type != ObjType_Domain)
        return SPAWN_ERR_DOMAIN_NOTFOUND;
    errval_t err = libos_spawn_server(synthetic_core(get_address(&identity)), &server);
    return err_is_fail(err) ? err : server->rpc_tx_vtbl.identify(server, domain, id);
}

errval_t census_cnode(domainid_t domain, uint32_t *index, struct capability slots[L2_CNODE_SLOTS])
{
    struct sys_spawn_binding *server;
    size_t bytes;
    errval_t err = server_of(domain, &server);
    return err_is_fail(err) ? err
                            : server->rpc_tx_vtbl.describe_cnode(server, domain, *index, index,
                                                                 (uint8_t *)slots, &bytes);
}

errval_t census_pages(domainid_t domain, genvaddr_t address, struct mapped_pages *pages)
{
    struct sys_spawn_binding *server;
    errval_t err = server_of(domain, &server);
    for (*pages = (struct mapped_pages){.address = address};
         err_is_ok(err) && pages->bytes == 0 && pages->address < USER_ADDRESS_LIMIT;) {
        err = server->rpc_tx_vtbl.describe_pages(server, domain, pages->address, &pages->address,
                                                 &pages->bytes, &pages->entry);
    }
    return err;
}

errval_t census_program(uint32_t index, char name[CENSUS_NAME_MAX])
{
    struct sys_spawn_binding *server;
    errval_t err = libos_spawn_server(disp_get_core_id(), &server);
    return err_is_fail(err) ? err : server->rpc_tx_vtbl.program(server, index, name);
}

errval_t census_node(nodeid_t node, gensize_t *free_bytes, gensize_t *total_bytes)
{
    struct sys_memory_binding *server = (struct sys_memory_binding *)get_mem_client();
    uint64_t counts[2] = {0, 0};
    errval_t err = DRIFTFISH_ASK_MEMORY_SERVER(server, count_node, node, &counts[0], &counts[1]);
    if (free_bytes)
        *free_bytes = counts[0];
    if (total_bytes)
        *total_bytes = counts[1];
    return err;
}
