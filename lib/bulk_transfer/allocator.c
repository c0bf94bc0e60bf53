/* The pool allocator: a stack of free buffers. */
#include "end.h"

#include <driftfish/bulk.h>

static void push(struct bulk_allocator *allocator, struct buffer *buffer)
{
    buffer->is_free = true;
    buffer->next_free = allocator->first_free;
    allocator->first_free = &buffer->public;
    allocator->num_free++;
}

errval_t bulk_alloc_init(struct bulk_allocator *allocator, size_t count, size_t size,
                         struct bulk_pool_constraints *constraints)
{
    const struct bulk_pool_constraints wanted =
        constraints ? *constraints : (struct bulk_pool_constraints){0};
    errval_t err = libbulk_check_geometry(count, size);
    if (err_is_fail(err))
        return err;
    if (wanted.trust > BULK_TRUST_FULL)
        return ERR_INVALID_ARGS;
    if ((wanted.alignment & (wanted.alignment - 1)) ||
        (wanted.range_max && !range_fits(wanted.range_min, count * size, wanted.range_max)))
        return BULK_TRANSFER_CONSTRAINTS;

    struct pool *pool;
    lock();
    err = libbulk_pool_create(count, size, &wanted, &pool);
    if (err_is_ok(err)) {
        *allocator = (struct bulk_allocator){.pool = &pool->public};
        while (count > 0)
            push(allocator, &pool->buffers[--count]);
    }
    return unlock(err);
}

struct bulk_buffer *bulk_alloc_new_buffer(struct bulk_allocator *allocator)
{
    lock();
    struct bulk_buffer *buffer = allocator->first_free;
    if (buffer) {
        allocator->first_free = buffer_of(buffer)->next_free;
        allocator->num_free--;
        buffer_of(buffer)->is_free = false;
        buffer->valid_offset = 0;
        buffer->valid_length = buffer->pool->buffer_size;
    }
    unlock(SYS_ERR_OK);
    return buffer;
}

errval_t bulk_alloc_return_buffer(struct bulk_allocator *allocator, struct bulk_buffer *buffer)
{
    lock();
    if (buffer == NULL || buffer->pool != allocator->pool || buffer_of(buffer)->is_free)
        return unlock(BULK_TRANSFER_ALLOC_WRONG_BUFFER);
    errval_t err = check_writable(buffer);
    if (err_is_ok(err))
        push(allocator, buffer_of(buffer));
    return unlock(err);
}

size_t bulk_alloc_reclaim(struct bulk_allocator *allocator)
{
    struct pool *pool = (struct pool *)allocator->pool;
    size_t count = 0;
    lock();
    for (size_t i = 0; pool && i < pool->public.num_buffers; i++) {
        struct buffer *buffer = &pool->buffers[i];
        bool is_stranded = buffer->public.state == BULK_BUFFER_INVALID && !buffer->left_by;
        if (!is_stranded || err_is_fail(libbulk_recall(buffer)))
            continue;
        if (!buffer->is_free)
            push(allocator, buffer);
        count++;
    }
    unlock(SYS_ERR_OK);
    return count;
}

errval_t bulk_alloc_free(struct bulk_allocator *allocator)
{
    struct pool *pool = (struct pool *)allocator->pool;
    if (pool == NULL)
        return ERR_INVALID_ARGS;
    lock();
    if (pool->assignments)
        return unlock(BULK_TRANSFER_POOL_IN_USE);
    pool->users--;
    libbulk_pool_collect(pool);
    *allocator = (struct bulk_allocator){0};
    return unlock(SYS_ERR_OK);
}
