/* A driver for QEMU's teaching device, which has it copy a text there and back by DMA:
 *
 *     driftfish run --driver --qemu-arg=-device --qemu-arg=edu,dma_mask=0xffffffffff driver */
#include "example.h"

#include <driftfish/device.h>

#define EDU_VENDOR 0x1234
#define EDU_PRODUCT 0x11e8
#define EDU_BUFFER 0x40000 /* its own memory, as its DMA engine addresses it */

enum { DMA_START = 1, DMA_TO_MEMORY = 2, DMA_THEN_INTERRUPT = 4 };

struct edu_registers {
    uint32_t before[9], interrupt_status, between[15], interrupt_acknowledge, after[6];
    uint64_t dma_source, dma_destination, dma_bytes, dma_command;
};

static volatile struct edu_registers *edu;
static struct device_interrupt *interrupt;

static void acknowledge(void *is_done)
{
    edu->interrupt_acknowledge = edu->interrupt_status;
    *(bool *)is_done = true;
}

static void copy(uint64_t to, uint64_t from, size_t bytes, unsigned direction)
{
    bool is_done = false;
    struct waitset *ws = get_default_waitset();
    must(device_interrupt_register(interrupt, ws, MKCLOSURE(acknowledge, &is_done)));
    edu->dma_source = from;
    edu->dma_destination = to;
    edu->dma_bytes = bytes;
    __atomic_store_n(&edu->dma_command, DMA_START | DMA_THEN_INTERRUPT | direction,
                     __ATOMIC_RELEASE);
    while (!is_done)
        must(event_dispatch(ws));
}

int main(void)
{
    struct device_info info;
    struct device *device;
    volatile void *registers;
    must(device_find(EDU_VENDOR, EDU_PRODUCT, 0, &info));
    must(device_claim(cap_device_authority, info.address, &device));
    must(device_map_registers(device, 0, 0, sizeof *edu, &registers));
    edu = registers;

    struct capref irq, frame;
    must(device_get_interrupt(device, 0, disp_get_core_id(), &irq));
    must(device_interrupt_connect(irq, &interrupt));

    char *text;
    uint64_t address;
    must(frame_alloc(&frame, BASE_PAGE_SIZE, NULL));
    must(vspace_map_one_frame((void **)&text, BASE_PAGE_SIZE, frame, NULL, NULL));
    must(device_map_dma(device, frame, &address));
    must(device_enable(device));

    size_t bytes = strlcpy(text, "through the device and back", 64) + 1;
    copy(EDU_BUFFER, address, bytes, 0);
    copy(address + 64, EDU_BUFFER, bytes, DMA_TO_MEMORY);
    printf("%s, %s\n", text + 64, info.is_confined ? "confined by the IOMMU" : "trusted");
    device_release(device);
    return EXIT_SUCCESS;
}
