/* Which cores each server runs on, and which of those serves each core.
 *
 * A server that can spread goes on every core if memory allows, and otherwise on evenly spaced
 * cores of each node; on a small machine it stays on core 0, where the other servers go too. The
 * archive's .placement, which tools/driftfish/placement.py writes, overrides that. */
#ifndef INIT_PLACEMENT_H
#define INIT_PLACEMENT_H

#include <barrelfish_kpi/monitor_call.h>
#include <driftfish/system/core_set.h>

/* The cores for the server of that name, of which there is at least one. */
struct core_set placement_choose(const char *name, bool spreads);

/* Direct each core's later programs, and init itself, to the nearest of these cores. */
void placement_publish(enum system_service service, const struct core_set *serving);

#endif
