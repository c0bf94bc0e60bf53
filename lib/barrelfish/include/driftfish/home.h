/* Choosing the core that orders the operations on a capability.
 *
 * Sending a capability to another core, and revoking or retyping one that has been there, goes
 * through the home of its memory. That is usually the core that allocated it. A service that lends
 * memory which it was given saves two messages each time by becoming its home. */
#ifndef DRIFTFISH_HOME_H
#define DRIFTFISH_HOME_H

#include <barrelfish/capabilities.h>

DRIFTFISH_BEGIN_DECLS

/* Make the calling thread's core the home of a capability's memory, and of the largest capability
 * that any core holds around it. Nothing else changes for any holder. To hand memory back, call
 * this on the core that it came from.
 *
 * SYS_ERR_CAP_RIGHTS  it lacks the right to revoke, or is a wrapper or a Mapping
 * SYS_ERR_HOME_FIXED  it is not made of RAM */
errval_t cap_take_home(struct capref cap);

/* The core that is a capability's home now. */
errval_t cap_get_home(struct capref cap, coreid_t *core);

DRIFTFISH_END_DECLS

#endif
