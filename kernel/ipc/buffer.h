/* Writing to a local endpoint's buffer. Each index read from there is masked before it is used. */
#ifndef KERNEL_IPC_BUFFER_H
#define KERNEL_IPC_BUFFER_H

#include "cap/cspace.h"
#include "sched/sched.h"
#include "trace.h"
#include <barrelfish_kpi/ipc.h>

/* The dispatcher has not stopped, so it still holds the frame. */
ALWAYS_INLINE struct lmp_buffer *buffer_of(const struct slot *endpoint)
{
    uint32_t location = endpoint->endpoint.location;
    const struct slot *frame =
        &dcb_of(endpoint)->slots[DCB_FRAMES + (location >> LMP_LOCATION_OFFSET_BITS)];
    return phys_to_virt(frame->base + (location & MASK(LMP_LOCATION_OFFSET_BITS)));
}

ALWAYS_INLINE uint32_t buffer_cells(const struct slot *endpoint)
{
    return (1U << endpoint->endpoint.cell_bits) >> 1;
}

/* Set signals and list the buffer; the caller raises PENDING_ENDPOINT. */
ALWAYS_INLINE void buffer_mark(struct dispatcher_shared *shared, struct lmp_buffer *buffer,
                               uint32_t location, uint32_t signals)
{
    uint32_t before = buffer->signals;
    buffer->signals = before | signals;
    if (likely(before == 0)) {
        buffer->next_signalled = shared->signalled;
        shared->signalled = location;
    }
}

ALWAYS_INLINE void buffer_signal(struct core *core, const struct slot *endpoint,
                                 struct lmp_buffer *buffer, uint32_t signals)
{
    struct dcb *dcb = dcb_of(endpoint);
    buffer_mark(dcb->shared, buffer, endpoint->endpoint.location, signals);
    trace_dispatcher(core, TRACE_SYSTEM_LMP, dcb);
    sched_raise(core, dcb, PENDING_ENDPOINT);
}

/* A message that has room, but that the receiver cannot see yet. */
struct draft {
    struct lmp_buffer *buffer;
    struct lmp_cell *cell;
    uint32_t number;
};

/* SYS_ERR_LMP_NO_TARGET, SYS_ERR_LMP_BUF_OVERFLOW */
ALWAYS_INLINE errval_t draft_begin(const struct slot *endpoint, struct draft *draft)
{
    if (unlikely(!dcb_of(endpoint)->shared))
        return SYS_ERR_LMP_NO_TARGET;
    uint32_t cells = buffer_cells(endpoint);
    draft->buffer = buffer_of(endpoint);
    draft->number = draft->buffer->delivered;
    if (unlikely(draft->number - draft->buffer->consumed >= cells))
        return SYS_ERR_LMP_BUF_OVERFLOW;
    draft->cell = &draft->buffer->cells[draft->number & (cells - 1)];
    draft->cell->cap_slot = 0;
    return SYS_ERR_OK;
}

/* Take the receiver's slot for a capability, which the caller must fill. */
ALWAYS_INLINE errval_t draft_claim_slot(const struct slot *endpoint, const struct draft *draft,
                                        struct slot **dest)
{
    uint64_t address = draft->buffer->receive_slot;
    if (cspace_find_empty(dcb_of(endpoint), address, ObjType_Null, dest) != SYS_ERR_OK)
        return SYS_ERR_LMP_CAPTRANSFER_DST_SLOT;
    draft->buffer->receive_slot = 0;
    draft->cell->cap_slot = address;
    return SYS_ERR_OK;
}

/* Let the receiver see the message, without telling it. */
ALWAYS_INLINE void draft_commit(const struct draft *draft, uint32_t badge, uint64_t length)
{
    draft->cell->length = (uint32_t)length;
    draft->cell->badge = badge;
    draft->buffer->delivered = draft->number + 1;
}

ALWAYS_INLINE void draft_publish(struct core *core, const struct slot *endpoint,
                                 const struct draft *draft, uint32_t badge, uint64_t length)
{
    draft_commit(draft, badge, length);
    buffer_signal(core, endpoint, draft->buffer, LMP_SIGNAL_MESSAGE);
}

#endif
