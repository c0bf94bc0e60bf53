/* The rare cases of a byte queue: growing, and wrapping around. */
#include "queue.h"

#include <stdlib.h>

#define FIRST_CAPACITY 512

bool libnet_queue_grow(struct byte_queue *queue, size_t needed)
{
    size_t capacity = FIRST_CAPACITY;
    while (capacity < needed)
        capacity *= 2;
    char *ring = malloc(capacity);
    if (ring == NULL)
        return false;
    if (queue->length > 0)
        queue_peek(queue, 0, ring, queue->length);
    free(queue->ring);
    *queue = (struct byte_queue){ring, capacity, 0, queue->length};
    return true;
}

void libnet_queue_free(struct byte_queue *queue)
{
    free(queue->ring);
    *queue = (struct byte_queue){0};
}

void libnet_queue_put_wrapped(struct byte_queue *queue, size_t at, const void *data, size_t bytes)
{
    size_t before_end = queue->capacity - at;
    memcpy(queue->ring + at, data, before_end);
    memcpy(queue->ring, (const char *)data + before_end, bytes - before_end);
}

void libnet_queue_get_wrapped(const struct byte_queue *queue, size_t at, void *data, size_t bytes)
{
    size_t before_end = queue->capacity - at;
    memcpy(data, queue->ring + at, before_end);
    memcpy((char *)data + before_end, queue->ring, bytes - before_end);
}
