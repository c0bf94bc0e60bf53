/* The program's lifeline, which its spawn server makes on first use. */
#include "client.h"

#include <if/sys_spawn_defs.h>

errval_t libos_lifeline(struct capref *ret)
{
    static struct thread_mutex lock;
    static struct capref lifeline;
    errval_t err = SYS_ERR_OK;
    thread_mutex_lock(&lock);
    if (capref_is_null(lifeline)) {
        struct capref given = NULL_CAP;
        err = CALL_SPAWN_SERVER(libos_first_core(), libos_first_core(), make_lifeline,
                                libos_start.domain_id, cap_dispatcher, &given);
        if (err_is_ok(err))
            lifeline = given;
    }
    *ret = lifeline;
    thread_mutex_unlock(&lock);
    return err;
}
