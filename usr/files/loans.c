/* Loans of extents. Each is a wrapper of the frame, made on the core of the handle's instance, so
 * revoking it takes the extent from that handle's client and concerns no other core. */
#include "contents.h"

#include <driftfish/grant.h>

/* For each client, and apart from the capacity, so that a full file system can still be read. */
#define LOANS_MAX 65536
#define LOAN_BYTES (sizeof(struct loan) + 16 + BIT(OBJBITS_CTE))

struct loan {
    tree_node_t by_index;
    struct capref wrapper;
};

bool loans_have_news(const struct node *node)
{
    const struct handle *each = LIST_FIRST(&node->writers);
    while (each && __atomic_load_n(&each->shared->written_end, __ATOMIC_SEQ_CST) == 0)
        each = LIST_NEXT(each, of_node);
    return each != NULL;
}

void loans_note_writes(struct handle *handle)
{
    int64_t claimed = __atomic_load_n(&handle->shared->written_end, __ATOMIC_SEQ_CST);
    if (claimed == 0)
        return;
    int64_t end = MIN(claimed, handle->writable_end);
    if (end > 0) {
        handle->node->size = MAX(handle->node->size, end);
        node_touch(handle->node);
    }
    /* Only now, so that the launcher finds the size in one place or the other. */
    __atomic_compare_exchange_n(&handle->shared->written_end, &claimed, 0, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
}

static struct loan *add_loan(struct handle *handle, struct extent *extent)
{
    CapRights rights = CAPRIGHTS_READ | CAPRIGHTS_EXECUTE | CAPRIGHTS_REVOKE |
                       (flags_allow_writing(handle->flags) ? CAPRIGHTS_WRITE : 0);
    const struct capref frame = extents_frame(extent);
    if (capref_is_null(frame) || handle->client->loan_count == LOANS_MAX ||
        err_is_fail(flounder_charge(handle->client->binding, LOAN_BYTES)))
        return NULL;
    struct loan *loan = calloc(1, sizeof *loan);
    if (loan && err_is_ok(slot_alloc(&loan->wrapper))) {
        if (err_is_ok(cap_wrap(loan->wrapper, frame, rights))) {
            handle->client->loan_count++;
            loan->by_index.key = extent->by_index.key;
            libos_tree_insert(&handle->loans, &loan->by_index);
            return loan;
        }
        slot_free(loan->wrapper);
    }
    free(loan);
    flounder_refund(handle->client->binding, LOAN_BYTES);
    return NULL;
}

static struct loan *find_or_add_loan(struct handle *handle, struct extent *extent)
{
    tree_node_t *found = libos_tree_floor(&handle->loans, extent->by_index.key);
    return found && found->key == extent->by_index.key ? CONTAINER_OF(found, struct loan, by_index)
                                                       : add_loan(handle, extent);
}

static void let_write_up_to(struct handle *handle, int64_t end)
{
    loans_note_writes(handle); /* first, to discard a claim from before a truncation */
    if (handle->writable_end == 0)
        LIST_PUBLISH(&handle->node->writers, handle, of_node);
    handle->writable_end = MAX(handle->writable_end, end);
}

int loans_lend(struct handle *handle, uint32_t index, bool fill, struct capref *frame)
{
    struct node *node = handle->node;
    bool is_writer = flags_allow_writing(handle->flags);
    if (index > extent_at(FILES_SIZE_MAX - 1))
        return -EFBIG;
    struct extent *extent = contents_find(node, index);
    if (!fill && (!extent || extents_is_far(node, extent)))
        return extent ? FILES_IS_FAR : 0;
    if (is_writer || !extent) {
        node_relock_to_change(node);
        extent = contents_find(node, index);
    }
    if (!extent && !fill)
        return 0;
    if (!extent && !is_writer && extent_start(index) >= contents_size(node))
        return -EBADF;
    if (!extent && !(extent = contents_fill(node, index, handle->client->quota)))
        return -ENOSPC;

    const struct loan *loan = find_or_add_loan(handle, extent);
    if (!loan)
        return -ENOMEM;
    if (is_writer)
        let_write_up_to(handle, extent_end(index));
    handle->client->cap_operations++;
    return err_is_ok(clients_give_copy(loan->wrapper, frame)) ? 0 : -ENOMEM;
}

static void revoke_loans(struct handle *handle)
{
    struct client *client = handle->client;
    coreid_t origin = libos_visit(client->instance->core);
    while (handle->loans.root) {
        struct loan *loan = CONTAINER_OF(handle->loans.root, struct loan, by_index);
        libos_tree_remove(&handle->loans, &loan->by_index);
        cap_revoke(loan->wrapper);
        cap_drop(loan->wrapper);
        free(loan);
        flounder_refund(client->binding, LOAN_BYTES);
        client->loan_count--;
        client->cap_operations++;
    }
    libos_leave(origin);
}

void loans_recall(struct handle *handle)
{
    __atomic_add_fetch(&handle->shared->generation, 1, __ATOMIC_SEQ_CST);
    if (!handle->loans.root)
        return;
    revoke_loans(handle);
    if (handle->writable_end == 0)
        return;
    loans_note_writes(handle);
    LIST_REMOVE(handle, of_node);
    handle->writable_end = 0;
}

void loans_recall_all(struct node *node)
{
    for (struct handle *each = handles_of(node); each; each = each->next_found)
        loans_recall(each);
}
