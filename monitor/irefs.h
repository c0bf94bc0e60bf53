/* The interfaces exported on this core: from an iref to the name of a listening endpoint. */
#ifndef MONITOR_IREFS_H
#define MONITOR_IREFS_H

#include <barrelfish_kpi/monitor_kernel.h>
#include <errors/errno.h>

/* Make an iref, as MONITOR_EXPORT describes. MON_ERR_IREF_ALLOC if the core has 2,032 live ones,
 * if the endpoint's dispatcher has 256 or its outermost quota 512, or if the system service is
 * taken. */
errval_t irefs_export(unsigned core, const struct monitor_request *request, uint64_t *iref);

/* MON_ERR_INVALID_IREF, or MON_ERR_IREF_NOT_READY for a system service that is still to come. */
errval_t irefs_resolve(iref_t iref, uint64_t *endpoint);

#endif
