/* Calls to the power server. They are rare, so each has a binding of its own. */
#include <driftfish/power.h>
#include <driftfish/system/placement.h>
#include <driftfish/system/runtime.h>
#include <driftfish/system/visit.h>
#include <if/sys_power_defs.h>

#define CALL(name, ...)                                                                          \
    ({                                                                                           \
        struct sys_power_binding *b;                                                             \
        libos_stay();                                                                            \
        errval_t err = sys_power_bind_blocking(driftfish_service_iref(SERVICE_POWER), NULL, &b); \
        if (err_is_ok(err)) {                                                                    \
            err = b->rpc_tx_vtbl.name(b, __VA_ARGS__);                                           \
            b->control(b, IDC_CONTROL_TEARDOWN);                                                 \
        }                                                                                        \
        libos_stay_no_longer();                                                                  \
        err;                                                                                     \
    })

errval_t power_lock_core(coreid_t core, struct capref *lock)
{
    *lock = NULL_CAP;
    return CALL(lock_core, core, lock);
}

errval_t power_count_locks(coreid_t core, uint32_t *count)
{
    return CALL(count_locks, core, count);
}
