/* Where the system's servers are, for their clients and for themselves.
 *
 * init chooses the cores of each server before any application starts. A server on several cores is
 * one domain that spans them, and exports its service on each, so that a client's call stays on the
 * client's core. A core without an instance is served by a near one.
 *
 * Only the first instance starts at boot. Each other one starts when a client first wants it, so a
 * core that never uses a service pays neither time nor memory for it. A dispatcher is told at its
 * start which instances serve it and which of them run, so finding one of those takes no message.
 */
#ifndef DRIFTFISH_SYSTEM_PLACEMENT_H
#define DRIFTFISH_SYSTEM_PLACEMENT_H

#include <barrelfish_kpi/monitor_call.h>
#include <errors/errno.h>

DRIFTFISH_BEGIN_DECLS

/* The instance of a placed service that serves the caller's core. This waits if it has yet to
 * start. If it cannot, as when memory has run out, the first instance takes its place. */
iref_t driftfish_service_iref(enum system_service service);

/* The same, but it starts nothing: the first instance, unless the other is known to run. */
iref_t driftfish_running_service_iref(enum system_service service);

/* The instance that started at boot. */
iref_t driftfish_first_service_iref(enum system_service service);

/* Replace what the caller's dispatcher was told, if it started before the servers were placed. */
void driftfish_use_servers(const struct service_cores *servers);

/* Be a server on the cores that init has chosen, or only on the caller's if another has started the
 * program. Call it from the main thread, once all that the cores share is set up.
 *
 * On each core one thread, which never leaves it, calls `start` and then dispatches that core's
 * default waitset for ever. `start` exports the service there, as its last step. The caller's core
 * is the first, and a failure there is a panic. The others start at any time, while those that run
 * go on serving, and one whose `start` fails is left out. */
void driftfish_serve(errval_t (*start)(void)) __attribute__((noreturn));

/* In such a server: on how many cores it may come to run. */
unsigned driftfish_serving_core_count(void);

/* How init tells it: a variable with a character for each core, which is 1 for the server's own. */
#define PLACEMENT_VARIABLE "SERVER_CORES"

DRIFTFISH_END_DECLS

#endif
