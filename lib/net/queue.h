/* The bytes that a socket has received: a ring that grows. Copying them here gives the card its
 * buffers back at once, so a socket that nobody reads holds up no other. */
#ifndef NET_QUEUE_H
#define NET_QUEUE_H

#include <stdbool.h>
#include <string.h>

/* Zeroed means empty. The capacity is a power of two. */
struct byte_queue {
    char *ring;
    size_t capacity, first, length;
};

bool libnet_queue_grow(struct byte_queue *queue, size_t needed);
void libnet_queue_free(struct byte_queue *queue);

/* The same as the two below, for bytes that wrap around. */
void libnet_queue_put_wrapped(struct byte_queue *queue, size_t at, const void *data, size_t bytes);
void libnet_queue_get_wrapped(const struct byte_queue *queue, size_t at, void *data, size_t bytes);

/* Make room for that many more. False without memory. */
static inline bool queue_reserve(struct byte_queue *queue, size_t bytes)
{
    return queue->length + bytes <= queue->capacity ||
           libnet_queue_grow(queue, queue->length + bytes);
}

static inline void queue_append(struct byte_queue *queue, const void *data, size_t bytes)
{
    size_t at = (queue->first + queue->length) & (queue->capacity - 1);
    queue->length += bytes;
    if (bytes <= queue->capacity - at)
        memcpy(queue->ring + at, data, bytes);
    else
        libnet_queue_put_wrapped(queue, at, data, bytes);
}

static inline void queue_peek(const struct byte_queue *queue, size_t offset, void *data,
                              size_t bytes)
{
    size_t at = (queue->first + offset) & (queue->capacity - 1);
    if (bytes <= queue->capacity - at)
        memcpy(data, queue->ring + at, bytes);
    else
        libnet_queue_get_wrapped(queue, at, data, bytes);
}

static inline void queue_drop(struct byte_queue *queue, size_t bytes)
{
    queue->length -= bytes;
    queue->first = queue->length ? queue->first + bytes : 0;
}

#endif
