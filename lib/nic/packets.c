/* The packet path: nothing here makes a system call. What the card writes is read once, and then
 * checked. */
#include "queue.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

static inline bool is_frame_length(size_t length)
{
    return length - NIC_FRAME_MIN <= NIC_FRAME_MAX - NIC_FRAME_MIN;
}

/* Queue a buffer under an idle descriptor, for announce(). */
static inline void offer(const struct nic_queue *queue, struct ring *ring, unsigned buffer,
                         uint32_t length)
{
    unsigned descriptor = ring->idle[--ring->idle_count];
    ring->buffer_of[descriptor] = (uint16_t)buffer;
    volatile struct virtio_ring *shared = ring->shared;
    shared->descriptors[descriptor].address =
        queue->dma_buffers + buffer * BUFFER_BYTES + BUFFER_HEADER_OFFSET;
    shared->descriptors[descriptor].length = length;
    shared->available.entries[ring->next_available++ % RING_ENTRIES] = (uint16_t)descriptor;
}

/* The card says that it wants the doorbell and then looks at the index; we do the reverse. */
static void announce(struct ring *ring)
{
    __atomic_store_n(&ring->shared->available.index, ring->next_available, __ATOMIC_SEQ_CST);
    if (!(ring->shared->used.flags & USED_NO_DOORBELL))
        *ring->doorbell = ring->number;
}

static inline unsigned count_used(const struct ring *ring)
{
    uint16_t index = __atomic_load_n(&ring->shared->used.index, __ATOMIC_ACQUIRE);
    return MIN((uint16_t)(index - ring->next_used), RING_ENTRIES);
}

/* The buffer of the next used entry; NO_BUFFER if that names nothing that the card had. */
static inline unsigned take_used(struct ring *ring, uint32_t *length)
{
    unsigned position = ring->next_used++ % RING_ENTRIES;
    uint32_t descriptor = ring->shared->used.entries[position].descriptor;
    if (length)
        *length = ring->shared->used.entries[position].length;
    if (unlikely(descriptor >= RING_ENTRIES || ring->buffer_of[descriptor] == NO_BUFFER))
        return NO_BUFFER;
    unsigned buffer = ring->buffer_of[descriptor];
    ring->buffer_of[descriptor] = NO_BUFFER;
    ring->idle[ring->idle_count++] = (uint16_t)descriptor;
    return buffer;
}

static void reclaim_sent(struct nic_queue *queue)
{
    struct ring *ring = &queue->rings[RING_SEND];
    for (unsigned left = count_used(ring); left > 0; left--) {
        unsigned buffer = take_used(ring, NULL);
        if (buffer != NO_BUFFER)
            queue->free[queue->free_count++] = (uint16_t)buffer;
    }
}

static void refill(struct nic_queue *queue)
{
    struct ring *ring = &queue->rings[RING_RECEIVE];
    unsigned count = MIN(ring->idle_count, queue->free_count);
    for (unsigned i = 0; i < count; i++)
        offer(queue, ring, queue->free[--queue->free_count], BUFFER_BYTES - BUFFER_HEADER_OFFSET);
    if (count > 0)
        announce(ring);
}

void libnic_tidy(struct nic_queue *queue)
{
    reclaim_sent(queue);
    refill(queue);
}

void libnic_start_rings(struct nic_queue *queue)
{
    for (unsigned number = 0; number < RINGS; number++) {
        struct ring *ring = &queue->rings[number];
        ring->number = (uint16_t)number;
        ring->shared = &queue->memory->rings[number];
        ring->shared->available.flags = AVAILABLE_NO_INTERRUPT;
        for (unsigned i = 0; i < RING_ENTRIES; i++) {
            ring->shared->descriptors[i].flags =
                number == RING_RECEIVE ? DESCRIPTOR_CARD_WRITES : 0;
            ring->idle[ring->idle_count++] = (uint16_t)i;
            ring->buffer_of[i] = NO_BUFFER;
        }
    }
    for (unsigned i = 0; i < QUEUE_BUFFERS; i++)
        queue->free[queue->free_count++] = (uint16_t)i;
    refill(queue);
}

static inline struct nic_packet hand_out(struct nic_queue *queue, unsigned buffer, size_t length)
{
    queue->is_callers[buffer] = true;
    return (struct nic_packet){queue->memory->buffers[buffer] + BUFFER_FRAME_OFFSET, length};
}

/* NO_BUFFER unless the packet is in a buffer that hand_out() gave. */
static inline unsigned take_back(struct nic_queue *queue, const uint8_t *data)
{
    uintptr_t offset =
        (uintptr_t)data - (uintptr_t)(queue->memory->buffers[0] + BUFFER_FRAME_OFFSET);
    size_t buffer = offset / BUFFER_BYTES;
    if (unlikely(offset % BUFFER_BYTES != 0 || buffer >= QUEUE_BUFFERS ||
                 !queue->is_callers[buffer]))
        return NO_BUFFER;
    queue->is_callers[buffer] = false;
    return (unsigned)buffer;
}

size_t nic_receive(struct nic_queue *queue, struct nic_packet packets[], size_t most)
{
    struct ring *ring = &queue->rings[RING_RECEIVE];
    size_t count = 0;
    unsigned left = count_used(ring);
    if (unlikely(left + ring->idle_count == RING_ENTRIES && left > 0))
        queue->counters.receive_full++;
    for (; left > 0 && count < most && !queue->is_lost; left--) {
        uint32_t length;
        unsigned buffer = take_used(ring, &length);
        if (unlikely(buffer == NO_BUFFER || !is_frame_length(length - HEADER_BYTES))) {
            queue->counters.receive_dropped++;
            if (buffer != NO_BUFFER)
                queue->free[queue->free_count++] = (uint16_t)buffer;
        } else {
            packets[count++] = hand_out(queue, buffer, length - HEADER_BYTES);
        }
    }
    queue->counters.received += count;
    if (ring->idle_count > 0 && !queue->is_lost) {
        if (queue->free_count < ring->idle_count)
            reclaim_sent(queue);
        refill(queue);
    }
    return count;
}

size_t nic_alloc(struct nic_queue *queue, struct nic_packet packets[], size_t most)
{
    if (queue->free_count < most && !queue->is_lost)
        libnic_tidy(queue);
    size_t count = queue->is_lost ? 0 : MIN(most, queue->free_count);
    for (size_t i = 0; i < count; i++)
        packets[i] = hand_out(queue, queue->free[--queue->free_count], 0);
    queue->counters.send_refused += most - count;
    return count;
}

size_t nic_send(struct nic_queue *queue, const struct nic_packet packets[], size_t count)
{
    struct ring *ring = &queue->rings[RING_SEND];
    if (ring->idle_count < count && !queue->is_lost)
        libnic_tidy(queue);
    size_t taken = 0, room = queue->is_lost ? 0 : ring->idle_count, sent = 0;
    for (; taken < count && sent < room; taken++) {
        struct nic_packet packet = packets[taken];
        unsigned buffer = take_back(queue, packet.data);
        if (unlikely(buffer == NO_BUFFER || !is_frame_length(packet.length))) {
            queue->counters.send_dropped++;
            if (buffer != NO_BUFFER)
                queue->free[queue->free_count++] = (uint16_t)buffer;
            continue;
        }
        memset(packet.data - HEADER_BYTES, 0, HEADER_BYTES);
        offer(queue, ring, buffer, (uint32_t)packet.length + HEADER_BYTES);
        sent++;
    }
    if (sent > 0)
        announce(ring);
    queue->counters.sent += sent;
    queue->counters.send_refused += count - taken;
    return taken;
}

void nic_free(struct nic_queue *queue, const struct nic_packet packets[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        unsigned buffer = take_back(queue, packets[i].data);
        if (buffer != NO_BUFFER)
            queue->free[queue->free_count++] = (uint16_t)buffer;
    }
    if (queue->rings[RING_RECEIVE].idle_count > 0 && !queue->is_lost)
        refill(queue);
}
