/* Calls to the power server. They are rare, so each has a binding of its own. */
#include <driftfish/power.h>
#include <driftfish/runtime.h>
#include <if/sys_power_defs.h>

struct connection {
    struct waitset waitset;
    struct sys_power_binding *binding;
    errval_t err;
    bool is_settled;
};

static void note_outcome(void *st, errval_t err, struct sys_power_binding *b)
{
    struct connection *connection = st;
    connection->binding = b;
    connection->err = err;
    connection->is_settled = true;
}

static errval_t open_connection(struct connection *connection)
{
    *connection = (struct connection){.is_settled = false};
    waitset_init(&connection->waitset);
    errval_t err = sys_power_bind(system_service_iref(0, SERVICE_POWER), note_outcome, connection,
                                  &connection->waitset, IDC_BIND_FLAGS_DEFAULT);
    if (err_is_fail(err))
        return err;
    while (!connection->is_settled)
        event_dispatch(&connection->waitset);
    if (err_is_ok(connection->err))
        sys_power_rpc_client_init(connection->binding);
    return connection->err;
}

errval_t power_lock_core(coreid_t core, struct capref *lock)
{
    struct connection connection;
    errval_t err = open_connection(&connection);
    if (err_is_fail(err))
        return err;
    struct sys_power_binding *b = connection.binding;
    *lock = NULL_CAP;
    err = b->rpc_tx_vtbl.lock_core(b, core, lock);
    b->control(b, IDC_CONTROL_TEARDOWN);
    return err;
}

errval_t power_count_locks(coreid_t core, uint32_t *count)
{
    struct connection connection;
    errval_t err = open_connection(&connection);
    if (err_is_fail(err))
        return err;
    struct sys_power_binding *b = connection.binding;
    err = b->rpc_tx_vtbl.count_locks(b, core, count);
    b->control(b, IDC_CONTROL_TEARDOWN);
    return err;
}
