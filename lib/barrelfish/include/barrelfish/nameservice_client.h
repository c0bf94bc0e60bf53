/* The system-wide table of names. Each call blocks only its thread, and runs no handlers. A name
 * of more than 1,023 bytes gives FLOUNDER_ERR_TX_MSG_SIZE. */
#ifndef BARRELFISH_NAMESERVICE_CLIENT_H
#define BARRELFISH_NAMESERVICE_CLIENT_H

#include <barrelfish/types.h>
#include <errors/errno.h>

/* Enter a name, or replace it. It is removed when the calling dispatcher ends. */
errval_t nameservice_register(const char *name, iref_t iref);

/* Store a name's iref unless `iref` is NULL. LIB_ERR_NAMESERVICE_UNKNOWN_NAME */
errval_t nameservice_lookup(const char *name, iref_t *iref);

/* The same, but wait until the name is registered. */
errval_t nameservice_blocking_lookup(const char *name, iref_t *iref);

#endif
