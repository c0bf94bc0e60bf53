/* VT-d's remapping units: pointing them at a root table, and flushing what they cache. Only core 0
 * has any. Their faults are the device server's business. */
#include "arch/x86_64/arch.h"

#define UNITS_MAX 32
#define PATIENCE_READS 10000000 /* each takes a round trip to the chipset */

enum {
    REGISTER_EXTENDED_CAPABILITIES = 0x10,
    REGISTER_COMMAND = 0x18,
    REGISTER_STATUS = 0x1c,
    REGISTER_ROOT = 0x20,
    REGISTER_QUEUE_TAIL = 0x88,
    REGISTER_QUEUE = 0x90,
    REGISTER_COMPLETION = 0x9c,
    REGISTER_COMPLETION_EVENT = 0xa0,
};

#define HAS_QUEUE BIT(1)
#define COMPLETED BIT(0)
#define EVENT_MASKED BIT(31)

/* The command and status registers have the same bits. */
#define COMMAND_TRANSLATE BIT(31)
#define COMMAND_SET_ROOT BIT(30)
#define COMMAND_QUEUED_INVALIDATION BIT(26)
#define COMMANDS_THAT_LAST 0x96ffffffU

/* The first words of descriptors. Draining waits for the transfers that were translated before. */
#define FLUSH_ALL_CONTEXTS 0x11
#define FLUSH_ALL_PAGES_AND_DRAIN 0xd2
#define REPORT_COMPLETION 0x15

/* The first descriptor is repeated so that whole flushes fill the queue. */
#define FLUSH \
    FLUSH_ALL_CONTEXTS, 0, FLUSH_ALL_CONTEXTS, 0, FLUSH_ALL_PAGES_AND_DRAIN, 0, REPORT_COMPLETION, 0
#define FLUSH_BYTES sizeof((uint64_t[]){FLUSH})
#define FOUR(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__

/* Since version 6, units ignore their invalidation registers and take only a queue. Every flush is
 * the same, so one constant queue serves them all. */
static const _Alignas(BASE_PAGE_SIZE) uint64_t queue[] = {FOUR(FOUR(FOUR(FLUSH)))};
_Static_assert(sizeof queue == BASE_PAGE_SIZE, "that is the size of the shortest queue");

static struct unit {
    genpaddr_t registers, root;
} units[UNITS_MAX];
static unsigned unit_count;

/* What a unit translates through once its root is destroyed: no device reaches anything. */
static const _Alignas(BASE_PAGE_SIZE) uint64_t empty_root[PTABLE_SIZE] = {0};

static volatile void *register_at(const struct unit *unit, uint64_t offset)
{
    return phys_to_virt(unit->registers + offset);
}

static uint32_t status_of(const struct unit *unit)
{
    return *(volatile uint32_t *)register_at(unit, REGISTER_STATUS);
}

static bool run_command(const struct unit *unit, uint32_t command)
{
    *(volatile uint32_t *)register_at(unit, REGISTER_COMMAND) =
        (status_of(unit) & COMMANDS_THAT_LAST) | command;
    for (unsigned i = 0; i < PATIENCE_READS; i++, x86_pause()) {
        if (status_of(unit) & command)
            return true;
    }
    return false;
}

static bool flush_unit(const struct unit *unit)
{
    volatile uint32_t *tail = register_at(unit, REGISTER_QUEUE_TAIL);
    volatile uint32_t *completion = register_at(unit, REGISTER_COMPLETION);
    *completion = COMPLETED; /* clears it */
    *tail = (*tail + FLUSH_BYTES) % sizeof queue;
    for (unsigned i = 0; i < PATIENCE_READS; i++, x86_pause()) {
        if (*completion & COMPLETED)
            return true;
    }
    return false;
}

/* A queue that firmware has left on is not taken over, and an absent unit reads as having one. */
static bool start_queue(const struct unit *unit)
{
    if (status_of(unit) & COMMAND_QUEUED_INVALIDATION ||
        !(*(volatile uint64_t *)register_at(unit, REGISTER_EXTENDED_CAPABILITIES) & HAS_QUEUE))
        return false;
    *(volatile uint32_t *)register_at(unit, REGISTER_COMPLETION_EVENT) = EVENT_MASKED;
    *(volatile uint32_t *)register_at(unit, REGISTER_QUEUE_TAIL) = 0;
    *(volatile uint64_t *)register_at(unit, REGISTER_QUEUE) = BOOT_PHYSICAL(queue);
    return run_command(unit, COMMAND_QUEUED_INVALIDATION);
}

static bool set_root(struct unit *unit, genpaddr_t root)
{
    unit->root = root;
    *(volatile uint64_t *)register_at(unit, REGISTER_ROOT) = root;
    return run_command(unit, COMMAND_SET_ROOT) && flush_unit(unit);
}

/* Going on would let a device write to memory that has been given to somebody else. */
static void require_answer(const struct unit *unit, bool has_answered)
{
    if (!has_answered)
        panic("the IOMMU at %lx does not answer", unit->registers);
}

bool platform_iommu_attach(struct core *core, genpaddr_t registers, genpaddr_t root)
{
    (void)core;
    struct unit *unit = units;
    while (unit < units + unit_count && unit->registers != registers)
        unit++;
    bool is_new = unit == units + unit_count;
    struct unit new = {.registers = registers};
    if (unit == units + UNITS_MAX || registers >= BOOT_MAPPED_BYTES ||
        (is_new && !start_queue(&new)))
        return false;
    if (!set_root(&new, root) || !run_command(&new, COMMAND_TRANSLATE))
        return false;
    unit_count += is_new;
    *unit = new;
    return true;
}

void platform_iommu_forget_root(struct core *core, genpaddr_t root)
{
    (void)core;
    for (struct unit *unit = units; unit < units + unit_count; unit++) {
        if (unit->root == root)
            require_answer(unit, set_root(unit, BOOT_PHYSICAL(empty_root)));
    }
}

void platform_iommu_flush(struct core *core)
{
    (void)core;
    for (const struct unit *unit = units; unit < units + unit_count; unit++)
        require_answer(unit, flush_unit(unit));
}

void platform_iommu_publish(genpaddr_t address, gensize_t bytes)
{
    for (genpaddr_t line = ROUND_DOWN(address, CACHE_LINE_SIZE); line < address + bytes;
         line += CACHE_LINE_SIZE)
        __asm__ volatile("clflush (%0)" : : "r"(phys_to_virt(line)) : "memory");
    __asm__ volatile("mfence" ::: "memory");
}
