/* Work that grows with its input: deleting, revoking, flagging ancestors, making many objects,
 * collecting cycles, checking the database.
 *
 * A core does one such operation at a time, in bounded steps, with interrupts and other
 * dispatchers in between. It is the interlock: while `core->work.pending` is set, whoever wants to
 * use the database first helps to finish. So each operation looks atomic, nothing can be derived
 * from a capability that is being swept, and one that has begun ends even if its caller dies.
 *
 * The functions that begin an operation require that none is pending, and do its first step. */
#ifndef KERNEL_RECLAIM_WORK_H
#define KERNEL_RECLAIM_WORK_H

#include "core.h"

/* Do one step. True if nothing is pending afterwards. */
bool work_step(struct core *core);

/* True if nothing is pending, after helping with one step if something was. */
ALWAYS_INLINE bool work_is_done(struct core *core)
{
    return likely(!core->work.pending) || work_step(core);
}

/* Empty a slot, destroying its object if it is a pinned one's last copy. */
void work_delete(struct core *core, struct slot *slot);

/* Delete every copy and descendant of `subject` except `survivor`, which may be NULL. */
void work_sweep(struct core *core, const struct cap_key *subject, struct slot *survivor,
                bool in_round);

/* Flag a tree node, which may be NULL, and its ancestors as shared. */
void work_share(struct core *core, struct slot *node);

/* Check every node, and set `core->work.check_failed` if one is unsound. */
void work_check(struct core *core);

/* Destroy the CNodes and dispatchers that no domain can reach, if there may be any. */
void work_collect(struct core *core);

/* Revoke for an application; SYS_ERR_RETRY_THROUGH_MONITOR if the capability is shared. */
errval_t cap_revoke(struct core *core, struct slot *slot);

#endif
