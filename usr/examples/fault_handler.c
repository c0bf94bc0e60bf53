/* Self-paging: reserves a gigabyte of addresses, and maps a page wherever one is touched. */
#include "example.h"

#include <barrelfish/except.h>

#define REGION_BYTES (1UL << 30)

static char *base;
static struct memobj *memory;
static struct vregion *region;
static volatile int faults;

/* Returning retries the instruction that faulted. */
static void on_fault(enum exception_type type, int subtype, void *address,
                     arch_registers_state_t *registers)
{
    genvaddr_t offset = ROUND_DOWN((uintptr_t)address - (uintptr_t)base, BASE_PAGE_SIZE);
    if (type != EXCEPT_PAGEFAULT || offset >= REGION_BYTES)
        USER_PANIC("unexpected fault at instruction %#" PRIx64, registers->rip);

    struct capref frame;
    must(frame_alloc(&frame, BASE_PAGE_SIZE, NULL));
    must(memory->f.fill(memory, offset, frame, BASE_PAGE_SIZE));
    must(memory->f.pagefault(memory, region, offset, subtype));
    faults++;
}

int main(void)
{
    static char stack[16 * 1024];
    must(thread_set_exception_handler(on_fault, NULL, stack, stack + sizeof(stack), NULL, NULL));
    must(vspace_map_anon_attr((void **)&base, &memory, &region, REGION_BYTES, NULL,
                              VREGION_FLAGS_READ_WRITE));

    volatile char *bytes = base;
    bytes[0] = 1;
    bytes[1] = 2;
    bytes[REGION_BYTES - 1] = 3;
    printf("3 writes took %d faults\n", faults);
    return EXIT_SUCCESS;
}
