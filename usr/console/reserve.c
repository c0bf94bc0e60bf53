/* A first call costs memory on both sides: here the binding and its ring, there the ring's
 * mapping. This side allocates first, so what it returns to the system serves both. */
#include "reserve.h"

#include <barrelfish/barrelfish.h>
#include <driftfish/system/runtime.h>
#include <driftfish/system/visit.h>

#define RESERVE_BYTES (256UL * 1024)
#define HEADROOM_BYTES (64UL * 1024)

static __typeof__(driftfish_upward.take_ram) ask_memory_server;
static struct capref reserve;
static bool is_held;

/* Whether the other side would find memory too. `slot` is empty before and after. */
static bool has_headroom(struct capref slot)
{
    const struct ram_request probe = {.bytes = HEADROOM_BYTES, .alignment = BASE_PAGE_SIZE};
    return err_is_ok(ask_memory_server(0, slot, &probe, false)) && err_is_ok(cap_delete(slot));
}

static errval_t allocate(uint32_t quota, struct capref dest, const struct ram_request *request,
                         bool is_urgent)
{
    if (disp_get_core_id() != libos_first_core())
        return ask_memory_server(quota, dest, request, is_urgent);
    if (is_held && has_headroom(dest)) {
        errval_t err = ask_memory_server(quota, dest, request, is_urgent);
        /* The reserve would not help a client whose own quota is spent. */
        if (err_is_ok(err) || quota != 0)
            return err;
    }
    if (is_held)
        cap_delete(reserve);
    is_held = false;
    return ask_memory_server(quota, dest, request, is_urgent);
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
    ask_memory_server = driftfish_upward.take_ram;
    driftfish_upward.take_ram = allocate;
    reserve_refill();
    return SYS_ERR_OK;
}
