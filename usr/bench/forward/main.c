/* Raw forwarding: receive a batch of 64-byte frames, swap each one's addresses, and send it back.
 *
 * A second card on the same cable is the load. It fills the forwarder's ring before each sample, so
 * that a sample has no waiting and no work of the generator's in it, and checks all that returns.
 */
#include "../harness.h"

#include <driftfish/nic.h>

#define FRAME_BYTES 64
#define BURST 256 /* a full ring */
#define BATCH 32

/* Only the benchmark's own machine has these cards, so no real network is flooded. */
static const uint8_t macs[2][NIC_MAC_BYTES] = {{2, 0, 0xca, 0xb1, 0xe0, 0},
                                               {2, 0, 0xca, 0xb1, 0xe0, 1}};

struct __attribute__((packed)) frame {
    uint8_t to[NIC_MAC_BYTES], from[NIC_MAC_BYTES], type[2];
    uint32_t number;
};

static struct nic_queue *forwarder, *generator;
static uint32_t generated, returned;

static struct nic_queue *open_card(uint32_t nic)
{
    struct nic_queue *queue = NULL;
    if (err_is_fail(nic_open(nic, 0, &queue)) ||
        memcmp(nic_get_info(queue)->mac, macs[nic], NIC_MAC_BYTES) != 0)
        leave_out_benchmark("it needs the emulator's two joined NICs");
    return queue;
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void await(__typeof__(nic_register_send) *enrol)
{
    bool is_ready = false;
    struct waitset *ws = get_default_waitset();
    MUST(enrol(generator, ws, MKCLOSURE(set_flag, &is_ready)));
    while (!is_ready)
        MUST(event_dispatch(ws));
    MUST(nic_status(generator));
}

static void generate(void)
{
    static struct nic_packet packets[2 * BURST];
    for (size_t count = 0; (count += nic_alloc(generator, packets + count, BURST - count)) < BURST;)
        await(nic_register_send);
    for (size_t i = 0; i < BURST; i++) {
        struct frame frame = {.type = {0x88, 0xb5}, .number = generated++}; /* for experiments */
        memcpy(frame.to, macs[0], NIC_MAC_BYTES);
        memcpy(frame.from, macs[1], NIC_MAC_BYTES);
        memcpy(packets[i].data, &frame, sizeof frame);
        packets[i].length = FRAME_BYTES;
    }
    for (size_t sent = 0; (sent += nic_send(generator, packets + sent, BURST - sent)) < BURST;)
        await(nic_register_send);
    /* The frames have arrived when every buffer outside the generator's receiving ring is free. */
    size_t all = nic_get_info(generator)->buffers - BURST;
    assert(all <= ARRAY_LENGTH(packets));
    for (size_t count = 0; (count += nic_alloc(generator, packets + count, all - count)) < all;)
        await(nic_register_send);
    nic_free(generator, packets, all);
}

static void check_returned(uint32_t due)
{
    for (struct nic_packet packet; returned != due;) {
        if (nic_receive(generator, &packet, 1) == 0) {
            await(nic_register_receive);
            continue;
        }
        const struct frame *frame = (const struct frame *)packet.data;
        if (packet.length != FRAME_BYTES || frame->number != returned++ ||
            memcmp(frame->to, macs[1], NIC_MAC_BYTES) != 0 ||
            memcmp(frame->from, macs[0], NIC_MAC_BYTES) != 0)
            USER_PANIC("frame %" PRIu32 " came back wrong", returned);
        nic_free(generator, &packet, 1);
    }
}

static size_t forward_batch(size_t most)
{
    struct nic_packet packets[BATCH];
    size_t count = nic_receive(forwarder, packets, most);
    for (size_t i = 0; i < count; i++) {
        struct frame *frame = (struct frame *)packets[i].data;
        uint8_t to[NIC_MAC_BYTES];
        memcpy(to, frame->to, NIC_MAC_BYTES);
        memcpy(frame->to, frame->from, NIC_MAC_BYTES);
        memcpy(frame->from, to, NIC_MAC_BYTES);
    }
    /* The card may still be finishing the last sample's frames. */
    for (size_t sent = 0; (sent += nic_send(forwarder, packets + sent, count - sent)) < count;)
        __builtin_ia32_pause();
    return count;
}

static void measure(const char *name, size_t batch)
{
    struct samples samples = {0};
    for (bool wants_more = true; wants_more;) {
        generate();
        size_t count = 0;
        uint64_t start = timer_start();
        for (size_t i = 0; i < BURST; i += batch)
            count += forward_batch(batch);
        uint64_t ticks = timer_stop(start);
        if (count != BURST)
            USER_PANIC("only %zu frames were waiting", count);
        wants_more = samples_add(&samples, per_operation(ticks, BURST));
        check_returned(generated);
    }
    report(name, &samples, "ticks");
}

int main(void)
{
    forwarder = open_card(0);
    generator = open_card(1);
    measure("raw_forward", BATCH);
    measure("raw_forward_singly", 1);
    return EXIT_SUCCESS;
}
