/* What the name service can do beyond Barrelfish's interface. */
#ifndef DRIFTFISH_NAMESERVICE_H
#define DRIFTFISH_NAMESERVICE_H

#include <barrelfish/nameservice_client.h>

DRIFTFISH_BEGIN_DECLS

/* nameservice_blocking_lookup(), ending with FLOUNDER_ERR_TIMEOUT after `timeout` microseconds.
 * 0 means never. */
errval_t nameservice_timed_lookup(const char *name, iref_t *iref, delayus_t timeout);

/* Remove a name that this program has registered. Once that has returned, no core finds it.
 * LIB_ERR_NAMESERVICE_UNKNOWN_NAME; LIB_ERR_NAMESERVICE_NAME_IN_USE if another program has it */
errval_t nameservice_remove(const char *name);

DRIFTFISH_END_DECLS

#endif
