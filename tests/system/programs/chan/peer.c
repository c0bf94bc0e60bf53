/* Starts the test server and binds to it. */
#include "peer.h"

coreid_t server_core;
struct capref server_domain;
iref_t server_iref;

static char *program;

void start_server(void)
{
    char *argv[] = {program, "serve", NULL};
    CHECK_OK(spawn_program(server_core, program, argv, NULL, SPAWN_FLAGS_DEFAULT, &server_domain));
    CHECK_OK(nameservice_blocking_lookup(SERVICE_NAME, &server_iref));
}

void peer_start(int argc, char **argv)
{
    CHECK(argc == 2);
    if (strcmp(argv[1], "serve") == 0)
        run_server();
    program = argv[0];
    server_core = strtoul(argv[1], NULL, 10);
    start_server();
}

void note_bound(void *outcome, errval_t err, struct exercise_binding *b)
{
    *(struct outcome *)outcome = (struct outcome){true, err, b};
    if (err_is_ok(err))
        exercise_rpc_client_init(b);
}

struct outcome try_bind(iref_t iref)
{
    struct outcome outcome = {.is_known = false};
    CHECK_OK(
        exercise_bind(iref, note_bound, &outcome, get_default_waitset(), IDC_BIND_FLAGS_DEFAULT));
    CHECK(!outcome.is_known);
    DISPATCH_UNTIL(outcome.is_known);
    return outcome;
}

struct exercise_binding *new_binding(void)
{
    struct outcome outcome = try_bind(server_iref);
    CHECK_OK(outcome.err);
    return outcome.b;
}
