/* Calls to the name server, to which each core binds on first use.
 *
 * A lookup stays on its core. A name belongs to the binding that entered it, so all of a program's
 * changes go through its first core's. */
#include "client.h"

#include <driftfish/census.h>
#include <driftfish/nameservice.h>
#include <driftfish/system/placement.h>
#include <if/sys_names_defs.h>

static PER_CORE struct thread_mutex lock;
static PER_CORE struct sys_names_binding *server;

static errval_t connect_to_server(void)
{
    errval_t err = SYS_ERR_OK;
    thread_mutex_lock(&lock);
    if (server == NULL)
        err = sys_names_bind_blocking(driftfish_service_iref(SERVICE_NAMES), NULL, &server);
    thread_mutex_unlock(&lock);
    return err;
}

/* The server holds the lifeline, so that the program has not ended until its names are gone. */
static errval_t connect_as_owner(void)
{
    static bool is_introduced;
    struct capref lifeline;
    errval_t err = connect_to_server();
    if (err_is_fail(err) || is_introduced)
        return err;
    err = libos_lifeline(&lifeline);
    if (err_is_ok(err))
        err = server->rpc_tx_vtbl.introduce(server, lifeline);
    is_introduced |= err_is_ok(err);
    return err;
}

/* `visit` takes the thread to the core whose binding it is to use. */
#define CALL_SERVER(visit, connect, call, name, ...)                        \
    ({                                                                      \
        coreid_t from = visit;                                              \
        errval_t called = (name) ? connect() : ERR_INVALID_ARGS;            \
        if (err_is_ok(called))                                              \
            called = server->rpc_tx_vtbl.call(server, name, ##__VA_ARGS__); \
        libos_leave(from);                                                  \
        called;                                                             \
    })

static errval_t look_up(const char *name, bool wait, delayus_t timeout, iref_t *iref)
{
    return CALL_SERVER(libos_visit_here(), connect_to_server, lookup, name, wait, timeout, iref);
}

errval_t nameservice_register(const char *name, iref_t iref)
{
    return CALL_SERVER(libos_visit(libos_first_core()), connect_as_owner, add, name, iref);
}

errval_t nameservice_remove(const char *name)
{
    return CALL_SERVER(libos_visit(libos_first_core()), connect_to_server, remove, name);
}

errval_t nameservice_lookup(const char *name, iref_t *iref)
{
    return look_up(name, false, 0, iref);
}

errval_t nameservice_blocking_lookup(const char *name, iref_t *iref)
{
    return look_up(name, true, 0, iref);
}

errval_t nameservice_timed_lookup(const char *name, iref_t *iref, delayus_t timeout)
{
    return look_up(name, true, timeout, iref);
}

errval_t census_name(const char *after, char name[CENSUS_NAME_MAX], iref_t *iref)
{
    return CALL_SERVER(libos_visit_here(), connect_to_server, next, after, name, iref);
}
