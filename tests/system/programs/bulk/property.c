/* bulk/property SEED STEPS: random operations, valid or not, over a random graph of channels.
 *
 * The model is the report's: an owner for each buffer, and the channels it was copied over. After
 * each step every node's states, page tables and data are compared with its invariants. */
#include "remote.h"

#define NODES 4
#define CHANNELS 8

static uint64_t seed;
static enum bulk_trust_level trust;
static struct node nodes[NODES];
static struct {
    unsigned source, sink;
} channels[CHANNELS];
static struct model {
    unsigned owner;
    uint64_t data;
    unsigned copies[CHANNELS];
} buffers[NODE_BUFFERS];
static unsigned successes[RECALL + 1], refused_releases;

static unsigned below(unsigned limit)
{
    return random_below(&seed, limit);
}

static bool has_copies(const struct model *buffer)
{
    unsigned count = 0;
    for (unsigned i = 0; i < CHANNELS; i++)
        count += buffer->copies[i];
    return count > 0;
}

/* Invariant 1. */
static bool is_copy_receiver(const struct model *buffer, unsigned node)
{
    bool is_receiver = false;
    for (unsigned i = 0; i < CHANNELS; i++)
        is_receiver |= buffer->copies[i] > 0 && channels[i].sink == node;
    return is_receiver;
}

/* Invariants 2 to 4. */
static enum bulk_buffer_state expected_state(const struct model *buffer, unsigned node)
{
    if (buffer->owner == node)
        return has_copies(buffer) ? BULK_BUFFER_RO_OWNED : BULK_BUFFER_READ_WRITE;
    return is_copy_receiver(buffer, node) ? BULK_BUFFER_READ_ONLY : BULK_BUFFER_INVALID;
}

/* Invariant 5, as its text has it: a path of copies leads from the owner to each of them. */
static bool copies_are_reachable(const struct model *buffer)
{
    bool is_reached[NODES] = {false};
    is_reached[buffer->owner] = true;
    for (unsigned step = 0; step < NODES * CHANNELS; step++) {
        unsigned i = step % CHANNELS;
        is_reached[channels[i].sink] |= buffer->copies[i] > 0 && is_reached[channels[i].source];
    }
    bool are_reachable = true;
    for (unsigned i = 0; i < CHANNELS; i++)
        are_reachable &= buffer->copies[i] == 0 || is_reached[channels[i].source];
    return are_reachable;
}

static void check_invariants(unsigned changed)
{
    static const enum access rights[] = {NO_ACCESS, CAN_READ, CAN_READ, CAN_WRITE};
    CHECK(copies_are_reachable(&buffers[changed]));
    for (unsigned node = 0; node < NODES; node++) {
        CHECK_OK(TELL(nodes[node], OBSERVE, 0, 0));
        for (unsigned i = 0; i < NODE_BUFFERS; i++) {
            enum bulk_buffer_state state = expected_state(&buffers[i], node);
            CHECK(observed_state(answer, i) == state);
            CHECK(trust == BULK_TRUST_FULL || observed_access(answer, i) == rights[state]);
        }
        if (expected_state(&buffers[changed], node) != BULK_BUFFER_INVALID) {
            CHECK_OK(TELL(nodes[node], READ, 0, changed));
            CHECK(answer == buffers[changed].data);
        }
    }
}

static enum err_code refusal_to_write(const struct model *buffer, unsigned node)
{
    if (buffer->owner != node)
        return BULK_TRANSFER_BUFFER_NOT_OWNED;
    return has_copies(buffer) ? BULK_TRANSFER_BUFFER_HAS_COPIES : SYS_ERR_OK;
}

static bool lends_on(const struct model *buffer, unsigned node)
{
    bool lends = false;
    for (unsigned i = 0; i < CHANNELS; i++)
        lends |= buffer->copies[i] > 0 && channels[i].source == node;
    return lends;
}

/* Change the model as the action should, or return why not. */
static enum err_code predict(enum action action, struct model *buffer, unsigned channel,
                             unsigned node, errval_t result)
{
    bool is_source = channels[channel].source == node;
    if (action != PASS && is_source == (action == RELEASE))
        return BULK_TRANSFER_CHAN_DIRECTION;
    if (action == COPY) {
        if (expected_state(buffer, node) == BULK_BUFFER_INVALID)
            return BULK_TRANSFER_BUFFER_NOT_OWNED;
        buffer->copies[channel]++;
    } else if (action == RELEASE) {
        if (buffer->copies[channel] == 0)
            return BULK_TRANSFER_BUFFER_NOT_A_COPY;
        /* A node cannot see the whole graph, so it may refuse more than invariant 5 requires. */
        if (result == BULK_TRANSFER_BUFFER_HAS_COPIES && buffer->owner != node &&
            buffer->copies[channel] == 1 && lends_on(buffer, node))
            return BULK_TRANSFER_BUFFER_HAS_COPIES;
        buffer->copies[channel]--;
    } else if (refusal_to_write(buffer, node) != SYS_ERR_OK) {
        return refusal_to_write(buffer, node);
    } else {
        buffer->owner = is_source ? channels[channel].sink : channels[channel].source;
    }
    return SYS_ERR_OK;
}

static void transfer(enum action action, unsigned number, unsigned channel, unsigned node)
{
    errval_t result = TELL(nodes[node], action, channel, number);
    CHECK_ERROR(result, predict(action, &buffers[number], channel, node, result));
    successes[action] += err_is_ok(result);
    refused_releases += action == RELEASE && result == BULK_TRANSFER_BUFFER_HAS_COPIES;
}

/* Most transfers are drawn again until they have a chance. */
static void transfer_somehow(unsigned number)
{
    static const enum action actions[] = {MOVE, PASS, COPY, COPY, RELEASE, RELEASE, RELEASE};
    for (unsigned tries = below(5) ? 100 : 0;; tries--) {
        enum action action = actions[below(ARRAY_LENGTH(actions))];
        unsigned channel = below(CHANNELS);
        unsigned node = below(2) ? channels[channel].source : channels[channel].sink;
        struct model trial = buffers[number];
        if (tries == 0 || predict(action, &trial, channel, node, SYS_ERR_OK) == SYS_ERR_OK) {
            transfer(action, number, channel, node);
            return;
        }
    }
}

static void write_data(unsigned number, unsigned node)
{
    uint64_t data = seed;
    errval_t result = tell_with(nodes[node], WRITE, 0, number, data);
    CHECK_ERROR(result, refusal_to_write(&buffers[number], node));
    buffers[number].data = err_is_ok(result) ? data : buffers[number].data;
}

static bool carries_copies(unsigned channel, unsigned pool)
{
    bool carries = false;
    for (unsigned i = pool * POOL_BUFFERS; i < (pool + 1) * POOL_BUFFERS; i++)
        carries |= buffers[i].copies[channel] > 0;
    return carries;
}

static void open_channel(unsigned channel)
{
    struct node source = nodes[channels[channel].source], sink = nodes[channels[channel].sink];
    if (below(2))
        connect_nodes(source, CREATE_TX, sink, channel, trust);
    else
        connect_nodes(sink, CREATE_RX, source, channel, trust);
}

/* Take a pool off a channel, or close the channel, and put things back. */
static void disturb(unsigned number, unsigned channel)
{
    struct node one = nodes[channels[channel].source], other = nodes[channels[channel].sink];
    if (carries_copies(channel, 0) || carries_copies(channel, 1)) {
        bool is_in_use = carries_copies(channel, number / POOL_BUFFERS);
        CHECK_ERROR(TELL(other, REMOVE, channel, number),
                    is_in_use ? BULK_TRANSFER_POOL_IN_USE : SYS_ERR_OK);
        CHECK_ERROR(TELL(one, ASSIGN, channel, number),
                    is_in_use ? BULK_TRANSFER_POOL_ALREADY_ASSIGNED : SYS_ERR_OK);
        return;
    }
    CHECK_OK(TELL(one, DESTROY, channel, 0));
    CHECK_OK(TELL(other, AWAIT_CLOSE, channel, 0));
    open_channel(channel);
    for (unsigned pool = 0; pool < NODE_POOLS; pool++)
        CHECK_OK(TELL(below(2) ? one : other, ASSIGN, channel, pool * POOL_BUFFERS));
}

/* The first channels form a ring, so that each node has two and every pool reaches it. */
static void build_graph(void)
{
    for (unsigned node = 0; node < NODES; node++)
        nodes[node] = start_node(below(NODES));
    for (unsigned i = 0; i < CHANNELS; i++) {
        channels[i].source = i < NODES ? i : below(NODES);
        channels[i].sink = (channels[i].source + 1 + (i < NODES ? 0 : below(NODES - 1))) % NODES;
        open_channel(i);
    }
    for (unsigned pool = 0; pool < NODE_POOLS; pool++) {
        CHECK_OK(tell_with(nodes[pool], ALLOCATE, 0, pool * POOL_BUFFERS,
                           pool ? trust : BULK_TRUST_UNINITIALIZED));
        for (unsigned step = 0; step < CHANNELS; step++) {
            unsigned i = step < NODES ? (pool + step) % NODES : step;
            CHECK_OK(TELL(nodes[channels[i].source], ASSIGN, i, pool * POOL_BUFFERS));
        }
    }
    for (unsigned i = 0; i < NODE_BUFFERS; i++)
        buffers[i] = (struct model){.owner = i / POOL_BUFFERS};
}

/* However tangled the copies are, some can always be released. */
static void release_everything(unsigned number)
{
    while (has_copies(&buffers[number])) {
        unsigned before = successes[RELEASE];
        for (unsigned i = 0; i < CHANNELS; i++) {
            if (buffers[number].copies[i] > 0) {
                transfer(RELEASE, number, i, channels[i].sink);
                check_invariants(number);
            }
        }
        CHECK(successes[RELEASE] > before);
    }
}

int main(int argc, char *argv[])
{
    CHECK(argc == 3);
    seed = strtoul(argv[1], NULL, 10);
    for (trust = BULK_TRUST_NONE; trust <= BULK_TRUST_FULL; trust++) {
        build_graph();
        for (unsigned step = 0; step < strtoul(argv[2], NULL, 10); step++) {
            snprintf(check_context, sizeof check_context, "trust %u, step %u", trust, step);
            unsigned number = below(NODE_BUFFERS), kind = below(40);
            if (kind == 0)
                disturb(number, below(CHANNELS));
            else if (kind < 3)
                release_everything(number);
            else if (kind < 8)
                write_data(number, below(4) ? buffers[number].owner : below(NODES));
            else
                transfer_somehow(number);
            check_invariants(number);
        }
        for (unsigned node = 0; node < NODES; node++)
            kill_node(nodes[node]);
    }
    printf("%u moves, %u passes, %u copies, %u releases, %u releases refused\n", successes[MOVE],
           successes[PASS], successes[COPY], successes[RELEASE], refused_releases);
    return EXIT_SUCCESS;
}
