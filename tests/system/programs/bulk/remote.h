/* Starting nodes and telling them what to do. */
#ifndef BULK_REMOTE_H
#define BULK_REMOTE_H

#include "node.h"

#include <if/node_defs.h>

struct node {
    struct capref domain;
    struct node_binding *binding;
};

/* The core is taken modulo their number. */
struct node start_node(unsigned core);
void kill_node(struct node node);

/* The value of the last action. */
extern uint64_t answer;

errval_t tell_with(struct node node, enum action action, unsigned channel, unsigned buffer,
                   uint64_t argument);
#define TELL(node, action, channel, buffer) tell_with(node, action, channel, buffer, 0)

/* `creation` is CREATE_TX or CREATE_RX. Both nodes use the same number for the channel. */
void connect_nodes(struct node creator, enum action creation, struct node other, unsigned channel,
                   enum bulk_trust_level trust);

/* A buffer's state and what its pages allow, in the value of OBSERVE. */
static inline enum bulk_buffer_state observed_state(uint64_t value, unsigned buffer)
{
    return value >> 4 * buffer & 3;
}

static inline enum access observed_access(uint64_t value, unsigned buffer)
{
    return value >> (4 * buffer + 2) & 3;
}

#endif
