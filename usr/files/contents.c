/* Files' extents, and their loans to clients. The server maps one only to clear its tail. */
#include "server.h"

#include <driftfish/grant.h>
#include <driftfish/ram.h>

/* For each client, and apart from the capacity, so that a full file system can still be read. */
#define LOANS_MAX 65536
#define LOAN_BYTES (sizeof(struct loan) + 16 + BIT(OBJBITS_CTE))

/* The place in node->extents of the first extent whose index is not lower. */
static size_t place_of(const struct node *node, uint32_t index)
{
    size_t low = 0, high = node->extent_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (node->extents[middle]->index < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct extent *find_extent(const struct node *node, uint32_t index)
{
    size_t place = place_of(node, index);
    bool exists = place < node->extent_count && node->extents[place]->index == index;
    return exists ? node->extents[place] : NULL;
}

static struct extent *add_extent(struct node *node, uint32_t index)
{
    size_t bytes = extent_bytes(index), count = node->extent_count;
    uint32_t quota;
    if (!space_take(bytes, &quota))
        return NULL;
    struct extent *extent = space_alloc(sizeof *extent);
    struct extent **longer =
        extent ? realloc(node->extents, (count + 1) * sizeof(struct extent *)) : NULL;
    if (longer)
        node->extents = longer;
    if (!longer || err_is_fail(frame_alloc_exact(&extent->frame, bytes, 0))) {
        if (extent)
            space_free(extent, sizeof *extent);
        space_give(bytes, quota);
        return NULL;
    }
    extent->index = index;
    extent->quota = quota;
    size_t place = place_of(node, index);
    memmove(&longer[place + 1], &longer[place], (count - place) * sizeof(struct extent *));
    longer[place] = extent;
    node->extent_count++;
    node->allocated += (int64_t)bytes;
    return extent;
}

/* Free the extents that start at or after `offset`. None of them may be on loan. */
static void drop_extents(struct node *node, int64_t offset)
{
    while (node->extent_count > 0) {
        struct extent *last = node->extents[node->extent_count - 1];
        if (extent_start(last->index) < offset)
            return;
        node->extent_count--;
        node->allocated -= extent_bytes(last->index);
        cap_destroy(last->frame);
        space_give(extent_bytes(last->index), last->quota);
        space_free(last, sizeof *last);
    }
    free(node->extents);
    node->extents = NULL;
}

static void note_writes(struct handle *handle)
{
    if (!flags_allow_writing(handle->flags))
        return;
    int64_t claimed = __atomic_exchange_n(&handle->shared->written_end, 0, __ATOMIC_SEQ_CST);
    int64_t end = MIN(claimed, handle->writable_end);
    if (end > 0) {
        handle->node->size = MAX(handle->node->size, end);
        node_touch(handle->node);
    }
}

int64_t contents_size(struct node *node)
{
    for (struct handle *each = LIST_FIRST(&node->handles); each; each = LIST_NEXT(each, of_node))
        note_writes(each);
    return node->size;
}

/* One loan keeps its record and its slot for good. It is free while it has no handle. */
static struct loan standing_loan;

static struct loan *take_loan(void)
{
    struct loan *loan = standing_loan.handle ? calloc(1, sizeof *loan) : &standing_loan;
    if (loan && (!capref_is_null(loan->wrapper) || err_is_ok(slot_alloc(&loan->wrapper))))
        return loan;
    if (loan != &standing_loan)
        free(loan);
    return NULL;
}

static void give_loan(struct loan *loan)
{
    if (loan == &standing_loan) {
        cap_delete(loan->wrapper);
        loan->handle = NULL;
        return;
    }
    if (err_is_fail(cap_destroy(loan->wrapper)))
        slot_free(loan->wrapper);
    free(loan);
}

static struct loan *add_loan(struct handle *handle, struct extent *extent)
{
    CapRights rights = CAPRIGHTS_READ | CAPRIGHTS_EXECUTE | CAPRIGHTS_REVOKE |
                       (flags_allow_writing(handle->flags) ? CAPRIGHTS_WRITE : 0);
    if (handle->client->loan_count == LOANS_MAX ||
        err_is_fail(flounder_charge(handle->client->binding, LOAN_BYTES)))
        return NULL;
    struct loan *loan = take_loan();
    if (loan && err_is_ok(cap_wrap(loan->wrapper, extent->frame, rights))) {
        handle->client->loan_count++;
        loan->handle = handle;
        LIST_INSERT_HEAD(&extent->loans, loan, of_extent);
        LIST_INSERT_HEAD(&handle->loans, loan, of_handle);
        return loan;
    }
    if (loan)
        give_loan(loan);
    flounder_refund(handle->client->binding, LOAN_BYTES);
    return NULL;
}

int contents_lend(struct handle *handle, uint32_t index, bool fill, struct capref *frame)
{
    struct node *node = handle->node;
    bool is_writer = flags_allow_writing(handle->flags);
    if (index > extent_at(FILES_SIZE_MAX - 1))
        return -EFBIG;
    struct extent *extent = find_extent(node, index);
    if (!extent && !fill)
        return 0;
    if (!extent && !is_writer && extent_start(index) >= contents_size(node))
        return -EBADF;
    if (!extent)
        extent = add_extent(node, index);
    if (!extent)
        return -ENOSPC;

    struct loan *loan = LIST_FIRST(&extent->loans);
    while (loan && loan->handle != handle)
        loan = LIST_NEXT(loan, of_extent);
    if (!loan)
        loan = add_loan(handle, extent);
    if (!loan)
        return -ENOMEM;
    if (is_writer) {
        note_writes(handle); /* first, to discard a claim from before a truncation */
        handle->writable_end = MAX(handle->writable_end, extent_end(index));
    }
    handle->client->cap_operations++;
    *frame = loan->wrapper;
    return 0;
}

void contents_recall(struct handle *handle)
{
    __atomic_add_fetch(&handle->shared->generation, 1, __ATOMIC_SEQ_CST);
    for (struct loan *next, *loan = LIST_FIRST(&handle->loans); loan; loan = next) {
        next = LIST_NEXT(loan, of_handle);
        handle->client->cap_operations++;
        cap_revoke(loan->wrapper);
        LIST_REMOVE(loan, of_extent);
        give_loan(loan);
        flounder_refund(handle->client->binding, LOAN_BYTES);
        handle->client->loan_count--;
    }
    LIST_INIT(&handle->loans);
    note_writes(handle);
    handle->writable_end = 0;
}

void contents_recall_all(struct node *node)
{
    for (struct handle *each = LIST_FIRST(&node->handles); each; each = LIST_NEXT(each, of_node))
        contents_recall(each);
}

int contents_truncate(struct node *node, int64_t size)
{
    if (size < 0 || size > FILES_SIZE_MAX)
        return size < 0 ? -EINVAL : -EFBIG;
    uint32_t index = extent_at(size);
    int64_t kept = size - extent_start(index);
    const struct extent *cut = kept > 0 ? find_extent(node, index) : NULL;
    void *data = NULL;
    if (cut &&
        err_is_fail(vspace_map_one_frame(&data, extent_bytes(index), cut->frame, NULL, NULL)))
        return -ENOMEM;
    contents_recall_all(node);
    if (data) {
        kept = MAX(MIN(size, node->size) - extent_start(index), 0);
        memset((char *)data + kept, 0, extent_bytes(index) - kept);
        vspace_unmap(data);
    }
    drop_extents(node, size);
    node->size = size;
    node_touch(node);
    return 0;
}

int64_t contents_extend(struct node *node, uint32_t bytes)
{
    int64_t size = contents_size(node), end = size + bytes;
    if (end > FILES_SIZE_MAX)
        return -EFBIG;
    int64_t allocated_end =
        node->extent_count ? extent_end(node->extents[node->extent_count - 1]->index) : 0;
    for (uint32_t index = extent_at(size); extent_start(index) < end; index++) {
        if (!find_extent(node, index) && !add_extent(node, index)) {
            drop_extents(node, allocated_end);
            return -ENOSPC;
        }
    }
    node->size = end;
    node_touch(node);
    return size;
}
