/* How copies end: by a release, or because their lender takes them back.
 *
 * A domain may hold copies of one buffer from several channels. The first is its source, which it
 * keeps while it has lent the buffer on; so every copy has a path to the owner, even in a cycle. */
#include "end.h"

#include <driftfish/bulk.h>

void libbulk_end_lent(struct assignment *assignment, struct buffer *buffer, uint32_t count)
{
    loans_of(assignment, buffer)->lent -= count;
    buffer->copies_lent -= count;
    if (buffer->copies_lent == 0 && buffer->public.state == BULK_BUFFER_RO_OWNED)
        libbulk_buffer_unshare(buffer);
}

void libbulk_recall_lent(struct buffer *buffer)
{
    for (struct assignment *each = pool_of(buffer)->assignments; each; each = each->next) {
        struct loans *loans = loans_of(each, buffer);
        if (loans->lent == 0)
            continue;
        buffer->copies_lent -= loans->lent;
        loans->recalled += loans->lent;
        loans->lent = 0;
        const struct message recall = message_about(MESSAGE_RECALL, each, buffer);
        libbulk_post(each->end, &recall, NULL, NULL);
    }
}

void libbulk_end_borrowed(struct assignment *assignment, struct buffer *buffer, uint32_t count)
{
    struct loans *loans = loans_of(assignment, buffer);
    loans->borrowed -= count;
    if (loans->borrowed > 0 || buffer->source != assignment)
        return;
    libbulk_recall_lent(buffer);
    struct assignment *other = pool_of(buffer)->assignments;
    while (other && loans_of(other, buffer)->borrowed == 0)
        other = other->next;
    buffer->source = other;
    if (other == NULL)
        libbulk_buffer_forget(buffer);
}

void libbulk_give_back(struct assignment *assignment, struct buffer *buffer, uint32_t count,
                       uint8_t flags)
{
    libbulk_end_borrowed(assignment, buffer, count);
    struct message release = message_about(MESSAGE_RELEASE, assignment, buffer);
    release.flags = flags;
    release.releases = count;
    libbulk_post(assignment->end, &release, NULL, NULL);
}

errval_t libbulk_recall(struct buffer *buffer)
{
    enum bulk_buffer_state state = buffer->public.state;
    bool is_ours = pool_of(buffer)->is_ours;
    if (state == BULK_BUFFER_READ_WRITE)
        return libbulk_buffer_is_revoked(buffer) ? BULK_TRANSFER_BUFFER_RECALLED : SYS_ERR_OK;
    if (!is_untrusted(buffer)) {
        bool is_stranded = is_ours && state == BULK_BUFFER_INVALID && buffer->left_by == NULL;
        buffer->is_abroad &= !is_stranded;
        return is_stranded ? libbulk_buffer_enter(buffer, BULK_BUFFER_READ_WRITE)
                           : BULK_TRANSFER_BUFFER_NOT_RECALLABLE;
    }
    if (state != BULK_BUFFER_RO_OWNED && !is_ours)
        return BULK_TRANSFER_BUFFER_NOT_RECALLABLE;
    /* Readers hear of it first, so that fewer of them run into the fault. */
    libbulk_recall_lent(buffer);
    return state == BULK_BUFFER_RO_OWNED ? libbulk_buffer_unshare(buffer)
                                         : libbulk_buffer_remake(buffer);
}

errval_t bulk_buffer_recall(struct bulk_buffer *buffer)
{
    lock();
    return unlock(libbulk_recall(buffer_of(buffer)));
}
