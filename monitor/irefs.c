/* An iref is a core, a generation and an index. Entries of dead endpoints are found when needed. */
#include "irefs.h"

#include "self.h"
#include <barrelfish_kpi/invoke_stubs.h>
#include <barrelfish_kpi/monitor_kernel.h>

#define INDEX_BITS 11
#define ENTRIES BIT(INDEX_BITS)
#define GENERATION_BITS (IREF_CORE_SHIFT - INDEX_BITS)
#define PER_DISPATCHER_MAX 256

static uint64_t endpoints[ENTRIES];
static uint16_t generations[ENTRIES];
static unsigned used_end = SERVICE_LIMIT; /* entries from here on have never been used */

/* Forget the entry if its endpoint is dead, and say whether it is free. */
static bool reap(unsigned index)
{
    if (endpoints[index] &&
        invoke_kernel_endpoint_alive(CAP_KERNEL, endpoints[index]) != SYS_ERR_OK)
        endpoints[index] = 0;
    return endpoints[index] == 0;
}

static unsigned count_exports(genpaddr_t dispatcher, bool reaping)
{
    unsigned count = 0;
    for (unsigned index = SERVICE_LIMIT; index < used_end; index++)
        count +=
            endpoint_name_dispatcher(endpoints[index]) == dispatcher && !(reaping && reap(index));
    return count;
}

/* 0 if the table is full. Taking entries in turn keeps a stale iref invalid for longest. */
static unsigned find_free(void)
{
    static unsigned turn;
    if (used_end < ENTRIES)
        return used_end++;
    for (unsigned tries = SERVICE_LIMIT; tries < ENTRIES; tries++) {
        unsigned index = SERVICE_LIMIT + turn++ % (ENTRIES - SERVICE_LIMIT);
        if (reap(index))
            return index;
    }
    return 0;
}

errval_t irefs_export(unsigned core, uint64_t endpoint, uint64_t service, uint64_t *iref)
{
    genpaddr_t dispatcher = endpoint_name_dispatcher(endpoint);
    unsigned index = 0;
    if (service >= SERVICE_LIMIT)
        return SYS_ERR_INVALID_ARGUMENT;
    if (service != 0)
        index = reap((unsigned)service) ? (unsigned)service : 0;
    else if (count_exports(dispatcher, false) < PER_DISPATCHER_MAX ||
             count_exports(dispatcher, true) < PER_DISPATCHER_MAX)
        index = find_free();
    if (index == 0)
        return MON_ERR_IREF_ALLOC;

    endpoints[index] = endpoint;
    if (service == 0)
        generations[index] = (generations[index] + 1) & MASK(GENERATION_BITS);
    *iref = core << IREF_CORE_SHIFT | (unsigned)generations[index] << INDEX_BITS | index;
    return SYS_ERR_OK;
}

errval_t irefs_resolve(iref_t iref, uint64_t *endpoint)
{
    unsigned index = iref & MASK(INDEX_BITS);
    if (index == 0 || generations[index] != (iref >> INDEX_BITS & MASK(GENERATION_BITS)))
        return MON_ERR_INVALID_IREF;
    if (endpoints[index] != 0) {
        *endpoint = endpoints[index];
        return SYS_ERR_OK;
    }
    unsigned core = iref_get_core(iref);
    bool is_coming = index <= (core == 0 ? SERVICE_FILES : SERVICE_SPAWN);
    return is_coming ? MON_ERR_IREF_NOT_READY : MON_ERR_INVALID_IREF;
}
