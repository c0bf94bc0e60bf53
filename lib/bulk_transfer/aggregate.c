/* Editing aggregates, which are arrays of segments. */
#include "end.h"

#include <driftfish/bulk.h>

void bulk_aggregate_clear(struct bulk_aggregate *aggregate)
{
    free(aggregate->segments);
    *aggregate = (struct bulk_aggregate){0};
}

bool libbulk_repeats_buffer(const struct bulk_aggregate *aggregate, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (aggregate->segments[i].buffer == aggregate->segments[index].buffer)
            return true;
    }
    return false;
}

static errval_t make_room(struct bulk_aggregate *aggregate, size_t more)
{
    if (aggregate->count + more <= aggregate->capacity)
        return SYS_ERR_OK;
    size_t capacity = 2 * (aggregate->count + more);
    struct bulk_segment *segments = realloc(aggregate->segments, capacity * sizeof *segments);
    if (segments == NULL)
        return LIB_ERR_MALLOC_FAIL;
    aggregate->segments = segments;
    aggregate->capacity = capacity;
    return SYS_ERR_OK;
}

static errval_t insert(struct bulk_aggregate *aggregate, size_t index, struct bulk_segment segment)
{
    if (segment.buffer == NULL)
        return ERR_INVALID_ARGS;
    if (!range_fits(segment.offset, segment.length, segment.buffer->pool->buffer_size))
        return BULK_TRANSFER_BUFFER_RANGE;
    errval_t err = make_room(aggregate, 1);
    if (err_is_fail(err))
        return err;
    struct bulk_segment *place = &aggregate->segments[index];
    memmove(place + 1, place, (aggregate->count++ - index) * sizeof *place);
    *place = segment;
    aggregate->length += segment.length;
    return SYS_ERR_OK;
}

errval_t bulk_aggregate_append(struct bulk_aggregate *aggregate, struct bulk_buffer *buffer,
                               size_t offset, size_t length)
{
    return insert(aggregate, aggregate->count, (struct bulk_segment){buffer, offset, length});
}

errval_t bulk_aggregate_prepend(struct bulk_aggregate *aggregate, struct bulk_buffer *buffer,
                                size_t offset, size_t length)
{
    return insert(aggregate, 0, (struct bulk_segment){buffer, offset, length});
}

errval_t bulk_aggregate_join(struct bulk_aggregate *front, struct bulk_aggregate *back)
{
    errval_t err = front == back ? ERR_INVALID_ARGS : make_room(front, back->count);
    if (err_is_fail(err))
        return err;
    for (size_t i = 0; i < back->count; i++)
        front->segments[front->count++] = back->segments[i];
    front->length += back->length;
    bulk_aggregate_clear(back);
    return SYS_ERR_OK;
}

/* The index of the segment that holds a byte, or the count for the end. The offset becomes one
 * within that segment. */
static size_t locate(const struct bulk_aggregate *aggregate, size_t *offset)
{
    size_t index = 0;
    while (index < aggregate->count && *offset >= aggregate->segments[index].length)
        *offset -= aggregate->segments[index++].length;
    return index;
}

static void keep_first(struct bulk_aggregate *aggregate, size_t bytes)
{
    aggregate->length = bytes;
    aggregate->count = locate(aggregate, &bytes);
    if (bytes > 0)
        aggregate->segments[aggregate->count++].length = bytes;
}

errval_t bulk_aggregate_split(struct bulk_aggregate *aggregate, size_t offset,
                              struct bulk_aggregate *back)
{
    if (offset > aggregate->length)
        return BULK_TRANSFER_BUFFER_RANGE;
    size_t skipped = offset, first = locate(aggregate, &skipped);
    errval_t err = aggregate == back ? ERR_INVALID_ARGS : make_room(back, aggregate->count - first);
    if (err_is_fail(err))
        return err;
    for (size_t i = first; i < aggregate->count; i++, skipped = 0) {
        const struct bulk_segment *segment = &aggregate->segments[i];
        back->segments[back->count++] = (struct bulk_segment){
            segment->buffer, segment->offset + skipped, segment->length - skipped};
    }
    back->length += aggregate->length - offset;
    keep_first(aggregate, offset);
    return SYS_ERR_OK;
}

errval_t bulk_aggregate_trim(struct bulk_aggregate *aggregate, size_t front, size_t back)
{
    if (!range_fits(front, back, aggregate->length))
        return BULK_TRANSFER_BUFFER_RANGE;
    keep_first(aggregate, aggregate->length - back);
    aggregate->length -= front;
    size_t first = locate(aggregate, &front);
    aggregate->count -= first;
    if (aggregate->count > 0) {
        struct bulk_segment *segments = aggregate->segments;
        memmove(segments, segments + first, aggregate->count * sizeof *segments);
        segments->offset += front;
        segments->length -= front;
    }
    return SYS_ERR_OK;
}

errval_t bulk_aggregate_read(const struct bulk_aggregate *aggregate, size_t offset, void *to,
                             size_t bytes)
{
    if (!range_fits(offset, bytes, aggregate->length))
        return BULK_TRANSFER_BUFFER_RANGE;
    errval_t err = SYS_ERR_OK;
    for (size_t i = locate(aggregate, &offset); bytes > 0 && err_is_ok(err); i++, offset = 0) {
        const struct bulk_segment *segment = &aggregate->segments[i];
        size_t piece = MIN(bytes, segment->length - offset);
        err = bulk_buffer_read(segment->buffer, segment->offset + offset, to, piece);
        to = (char *)to + piece;
        bytes -= piece;
    }
    return err;
}
