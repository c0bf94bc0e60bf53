/* Serves greeter.if to any number of clients, on any core. */
#include <barrelfish/barrelfish.h>
#include <barrelfish/nameservice_client.h>
#include <if/greeter_defs.h>

static uint64_t sum;

/* The results are sent when this returns. An error becomes the call's instead. */
static errval_t handle_add(struct greeter_binding *binding, uint64_t amount, uint64_t *total)
{
    (void)binding;
    sum += amount;
    *total = sum;
    return SYS_ERR_OK;
}

static errval_t on_client(void *state, struct greeter_binding *binding)
{
    (void)state;
    binding->rpc_rx_vtbl.add_call = handle_add;
    return SYS_ERR_OK;
}

static void on_exported(void *state, errval_t err, iref_t iref)
{
    (void)state;
    if (err_is_fail(err))
        USER_PANIC_ERR(err, "cannot export the service");
    printf("server on core %d: ready\n", disp_get_core_id());
    err = nameservice_register("greeter", iref);
    if (err_is_fail(err))
        USER_PANIC_ERR(err, "cannot register the service");
}

int main(void)
{
    struct waitset *waitset = get_default_waitset();
    errval_t err = greeter_export(NULL, on_exported, on_client, waitset, IDC_EXPORT_FLAGS_DEFAULT);
    while (err_is_ok(err))
        err = event_dispatch(waitset);
    USER_PANIC_ERR(err, "cannot serve");
}
