/* Wakelocks and their watches. */
#include "cap/wakelock.h"

#include "cap/copy.h"
#include "cap/work.h"
#include "ipc/lmp.h"

errval_t wakelock_make(struct core *core, const struct slot *endpoint, struct slot *lock,
                       struct slot *watch)
{
    if (synthetic_core(cap_next_unique(core) + SYNTHETIC_UNIT) != core->config.id)
        return SYS_ERR_OUT_OF_IDENTIFIERS;
    cap_create_unique(core, lock, ObjType_Wakelock);
    cap_create_unique(core, watch, ObjType_WakelockWatch);
    watch->watcher = endpoint_name(endpoint->base, endpoint->endpoint.serial);
    return SYS_ERR_OK;
}

void wakelock_end(struct core *core, genpaddr_t end)
{
    const struct cap_key key = {
        .base = end, .end = end + SYNTHETIC_UNIT, .type = ObjType_WakelockWatch};
    struct slot *watch = mdb_find(&core->mdb, &key);
    if (watch == NULL)
        return;
    const struct slot *endpoint = lmp_find_endpoint(core, watch->watcher);
    if (endpoint)
        lmp_signal(core, endpoint, LMP_SIGNAL_NOTIFY);
    work_delete(core, watch);
}
