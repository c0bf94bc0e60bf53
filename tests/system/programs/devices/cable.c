#include "cable.h"

#define VIRTIO_VENDOR 0x1af4
#define VIRTIO_NIC 0x1041

struct nic_queue *open_nic(uint32_t nic)
{
    struct nic_queue *queue;
    CHECK_OK(nic_open(nic, 0, &queue));
    return queue;
}

struct device_info nic_device(uint32_t nic)
{
    struct device_info info;
    CHECK_OK(device_find(VIRTIO_VENDOR, VIRTIO_NIC, nic, &info));
    return info;
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void await(struct nic_queue *queue, __typeof__(nic_register_send) *enrol)
{
    bool has_run = false;
    CHECK_OK(enrol(queue, get_default_waitset(), MKCLOSURE(set_flag, &has_run)));
    CHECK_ERROR(enrol(queue, get_default_waitset(), NOP_CLOSURE), LIB_ERR_CHAN_ALREADY_REGISTERED);
    while (!has_run)
        CHECK_OK(event_dispatch(get_default_waitset()));
}

void await_receive(struct nic_queue *queue)
{
    await(queue, nic_register_receive);
}

void await_send(struct nic_queue *queue)
{
    await(queue, nic_register_send);
}

static uint8_t byte_of(unsigned seed, size_t offset)
{
    return (uint8_t)((seed >> 8 * (offset % 4)) + offset);
}

void send_frame(struct nic_queue *queue, size_t length, unsigned seed)
{
    struct nic_packet packet;
    while (nic_alloc(queue, &packet, 1) == 0)
        await_send(queue);
    packet.length = length;
    for (size_t i = 0; i < length; i++)
        packet.data[i] = byte_of(seed, i);
    while (nic_send(queue, &packet, 1) == 0)
        await_send(queue);
}

static bool next_frame_is(struct nic_queue *queue, size_t length, unsigned seed)
{
    struct nic_packet packet;
    while (nic_receive(queue, &packet, 1) == 0)
        await_receive(queue);
    CHECK((uintptr_t)packet.data % 4 == 2);
    bool matches = packet.length == length;
    for (size_t i = 0; i < length && matches; i++)
        matches = packet.data[i] == byte_of(seed, i);
    nic_free(queue, &packet, 1);
    return matches;
}

void expect_frame(struct nic_queue *queue, size_t length, unsigned seed)
{
    CHECK(next_frame_is(queue, length, seed));
}

void check_cable(struct nic_queue *a, struct nic_queue *b)
{
    static unsigned seed = 0xcab1e000;
    send_frame(a, 100, ++seed);
    while (!next_frame_is(b, 100, seed))
        continue;
    send_frame(b, 100, ++seed);
    while (!next_frame_is(a, 100, seed))
        continue;
}
