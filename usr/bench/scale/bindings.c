/* Bindings to one server, on the same core or on another. */
#include "scale.h"

#include <barrelfish/nameservice_client.h>
#include <barrelfish/spawn_client.h>
#include <driftfish/binding.h>
#include <if/crowd_defs.h>

#define SERVICE_NAME "bench.crowd"
#define CALL_ROUNDS 4

static struct {
    uint64_t clients, awaited;
    struct crowd_binding *waiter;
} server;

static errval_t serve_word(struct crowd_binding *b, uint64_t word, uint64_t *next)
{
    (void)b;
    *next = word + 1;
    return SYS_ERR_OK;
}

static void answer_waiter(void)
{
    if (server.waiter && server.clients == server.awaited) {
        MUST(crowd_await_clients_response__tx(server.waiter, NOP_CONT));
        server.waiter = NULL;
    }
}

static void await_clients(struct crowd_binding *b, uint64_t count)
{
    server.waiter = b;
    server.awaited = count;
    answer_waiter();
}

static void drop_client(struct crowd_binding *b, errval_t reason)
{
    (void)reason;
    b->control(b, IDC_CONTROL_TEARDOWN);
    server.clients--;
    answer_waiter();
}

static errval_t admit(void *st, struct crowd_binding *b)
{
    (void)st;
    b->rpc_rx_vtbl.word_call = serve_word;
    b->rx_vtbl.await_clients_call = await_clients;
    b->error_handler = drop_client;
    server.clients++;
    return SYS_ERR_OK;
}

static void publish(void *st, errval_t err, iref_t iref)
{
    (void)st;
    MUST(err);
    MUST(nameservice_register(SERVICE_NAME, iref));
}

void serve_crowd(void)
{
    MUST(crowd_export(NULL, publish, admit, get_default_waitset(), IDC_EXPORT_FLAGS_DEFAULT));
    messages_handler_loop();
}

static void note_bound(void *place, errval_t err, struct crowd_binding *b)
{
    MUST(err);
    crowd_rpc_client_init(b);
    *(struct crowd_binding **)place = b;
}

static void call(struct crowd_binding *b, uint64_t word)
{
    uint64_t next = 0;
    MUST(b->rpc_tx_vtbl.word(b, word, &next));
    assert(next == word + 1);
}

static void scale_bindings(size_t count, coreid_t core)
{
    struct crowd_binding **bindings = calloc(count, sizeof(void *));
    assert(bindings);
    struct capref domain = start_role(core, "serve", NULL);
    iref_t iref;
    MUST(nameservice_blocking_lookup(SERVICE_NAME, &iref));

    phase_begin();
    for (size_t i = 0; i < count; i++) {
        MUST(crowd_bind(iref, note_bound, &bindings[i], get_default_waitset(), 0));
        while (bindings[i] == NULL)
            messages_wait_and_handle_next();
    }
    phase_end("bind", count);

    phase_begin();
    for (size_t i = 0; i < CALL_ROUNDS * count; i++)
        call(bindings[scatter(i, count)], i);
    phase_end("call_each", CALL_ROUNDS * count);

    phase_begin();
    for (size_t i = 0; i < CALL_ROUNDS * count; i++)
        call(bindings[0], i);
    phase_end("call_one", CALL_ROUNDS * count);

    phase_begin();
    for (size_t i = 1; i < count; i++) {
        struct crowd_binding *b = bindings[scatter(i, count)];
        MUST(b->control(b, IDC_CONTROL_TEARDOWN));
    }
    MUST(bindings[0]->rpc_tx_vtbl.await_clients(bindings[0], 1));
    phase_end("close", count - 1);

    MUST(bindings[0]->control(bindings[0], IDC_CONTROL_TEARDOWN));
    MUST(spawn_kill(domain));
    MUST(cap_destroy(domain));
    free(bindings);
}

void scale_local_bindings(size_t count)
{
    scale_bindings(count, 0);
}

void scale_remote_bindings(size_t count)
{
    scale_bindings(count, 1);
}
