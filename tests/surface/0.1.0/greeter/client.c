/* Starts the server on the last core, and calls it. */
#include <barrelfish/barrelfish.h>
#include <barrelfish/nameservice_client.h>
#include <barrelfish/spawn_client.h>
#include <if/greeter_defs.h>
#include <unistd.h>

static void check(errval_t err, const char *what)
{
    if (err_is_fail(err))
        USER_PANIC_ERR(err, "cannot %s", what);
}

static void on_bound(void *result, errval_t err, struct greeter_binding *binding)
{
    check(err, "bind");
    greeter_rpc_client_init(binding);
    *(struct greeter_binding **)result = binding;
}

static struct greeter_binding *connect_to_server(void)
{
    iref_t iref;
    check(nameservice_blocking_lookup("greeter", &iref), "find the service");

    struct waitset *waitset = get_default_waitset();
    struct greeter_binding *binding = NULL;
    check(greeter_bind(iref, on_bound, &binding, waitset, IDC_BIND_FLAGS_DEFAULT), "bind");
    while (binding == NULL)
        check(event_dispatch(waitset), "wait for the binding");
    return binding;
}

int main(void)
{
    coreid_t last_core = sysconf(_SC_NPROCESSORS_ONLN) - 1;
    char *arguments[] = {"server", NULL};
    check(spawn_program(last_core, "server", arguments, NULL, SPAWN_FLAGS_DEFAULT, NULL),
          "start the server");

    struct greeter_binding *server = connect_to_server();
    for (uint64_t amount = 1; amount <= 3; amount++) {
        uint64_t total;
        check(server->rpc_tx_vtbl.add(server, amount, &total), "add");
        printf("client on core %d: added %" PRIu64 ", total %" PRIu64 "\n", disp_get_core_id(),
               amount, total);
    }
    return EXIT_SUCCESS;
}
