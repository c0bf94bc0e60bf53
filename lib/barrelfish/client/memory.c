/* RAM from this core's memory server. Its messages are short, so they never need the heap. */
#include "client.h"

#include <if/sys_memory_defs.h>

static PER_CORE BINDING_STORAGE(struct sys_memory_binding) storage;
static PER_CORE struct sys_memory_binding *server;

static errval_t place_ram(errval_t err, struct capref ram, struct capref dest)
{
    if (err_is_fail(err) || capcmp(ram, dest))
        return err;

    /* The stub could not move it there, and this says why. */
    err = cap_copy(dest, ram);
    flounder_drop_cap(ram);
    return err;
}

static errval_t allocate(struct capref dest, const struct ram_request *request)
{
    struct capref ram = dest;
    errval_t err = server->rpc_tx_vtbl.allocate(server, request->bytes, request->alignment,
                                                request->min, request->limit, &ram);
    return place_ram(err, ram, dest);
}

static errval_t allocate_for(uint32_t quota, struct capref dest, const struct ram_request *request,
                             bool is_urgent)
{
    struct capref ram = dest;
    errval_t err =
        server->rpc_tx_vtbl.allocate_for(server, quota, is_urgent, request->bytes,
                                         request->alignment, request->min, request->limit, &ram);
    return place_ram(err, ram, dest);
}

static errval_t adjust_quota(uint32_t quota, int64_t bytes, bool is_urgent)
{
    return server->rpc_tx_vtbl.quota_adjust(server, quota, bytes, is_urgent);
}

static errval_t count_available(genpaddr_t *available, genpaddr_t *total)
{
    return server->rpc_tx_vtbl.available(server, available, total);
}

errval_t libos_memory_client_start(void)
{
    void *head;
    iref_t iref = system_service_iref(disp_get_core_id(), SERVICE_MEMORY);
    errval_t err = libos_bind_for_calls(&sys_memory_flounder_interface, iref, &storage, &head);
    if (err_is_fail(err))
        return err;
    server = head;
    sys_memory_rpc_client_init(server);
    driftfish_services.ram_alloc = allocate;
    driftfish_services.ram_available = count_available;
    driftfish_services.quota_alloc = allocate_for;
    driftfish_services.quota_adjust = adjust_quota;
    return SYS_ERR_OK;
}

struct mem_binding *get_mem_client(void)
{
    return (struct mem_binding *)server;
}
