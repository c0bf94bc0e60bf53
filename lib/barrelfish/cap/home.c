/* The monitor does both, for a slot of its own core. */
#include "../base/core.h"
#include "slots.h"

#include <driftfish/home.h>

errval_t cap_take_home(struct capref cap)
{
    const coreid_t from = libos_visit_here(), core = libos_start.core_id;
    errval_t err = libos_spans() ? driftfish_upward.span->stand_in(cap, core, &cap) : SYS_ERR_OK;
    if (err_is_ok(err))
        err = driftfish_monitor_call(
            &(struct monitor_call){MONITOR_TAKE_HOME, {capref_address(cap)}}, NULL);
    libos_leave(from);
    return err;
}

errval_t cap_get_home(struct capref cap, coreid_t *core)
{
    const struct monitor_call call = {MONITOR_GET_HOME, {capref_address(cap)}};
    uint64_t home;
    const coreid_t from = libos_visit_slot(call.arguments[0]);
    errval_t err = driftfish_monitor_call(&call, &home);
    libos_leave(from);
    if (err_is_ok(err))
        *core = (coreid_t)home;
    return err;
}
