/* A first write costs memory on both sides: here the binding and its ring, there the ring's
 * mapping. This side allocates first, so what it returns to the system serves both. */
#include "reserve.h"

#include <driftfish/runtime.h>

#define RESERVE_BYTES (256UL * 1024)

static errval_t (*ask_memory_server)(struct capref dest, const struct ram_request *request);
static struct capref reserve;
static bool is_held;

static errval_t allocate(struct capref dest, const struct ram_request *request)
{
    errval_t err = ask_memory_server(dest, request);
    if (err_is_ok(err) || !is_held)
        return err;
    cap_delete(reserve);
    is_held = false;
    return ask_memory_server(dest, request);
}

void reserve_refill(void)
{
    const struct ram_request request = {.bytes = RESERVE_BYTES};
    if (!is_held)
        is_held = err_is_ok(ram_create_object(reserve, ObjType_RAM, &request));
}

errval_t reserve_start(void)
{
    errval_t err = slot_alloc(&reserve);
    if (err_is_fail(err))
        return err;
    ask_memory_server = driftfish_services.ram_alloc;
    driftfish_services.ram_alloc = allocate;
    reserve_refill();
    return SYS_ERR_OK;
}
