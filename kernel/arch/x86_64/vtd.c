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
    REGISTER_CONTEXT_COMMAND = 0x28,
};

/* The command and status registers have the same bits. */
#define COMMAND_TRANSLATE BIT(31)
#define COMMAND_SET_ROOT BIT(30)
#define COMMAND_QUEUED_INVALIDATION BIT(26)
#define COMMANDS_THAT_LAST 0x96ffffffU

#define FLUSH_BUSY BIT(63)
#define FLUSH_ALL_CONTEXTS (FLUSH_BUSY | BIT(61))
#define FLUSH_ALL_PAGES (FLUSH_BUSY | BIT(60))
#define FLUSH_DRAIN_READS_AND_WRITES (BIT(49) | BIT(48))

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

static bool run_flush(volatile uint64_t *flush, uint64_t request)
{
    *flush = request;
    for (unsigned i = 0; i < PATIENCE_READS; i++, x86_pause()) {
        if (!(*flush & FLUSH_BUSY))
            return true;
    }
    return false;
}

/* Draining waits for the transfers that were translated before. */
static bool flush_unit(const struct unit *unit)
{
    uint64_t extended = *(volatile uint64_t *)register_at(unit, REGISTER_EXTENDED_CAPABILITIES);
    uint64_t iotlb = (extended >> 8 & MASK(10)) * 16 + 8;
    return run_flush(register_at(unit, REGISTER_CONTEXT_COMMAND), FLUSH_ALL_CONTEXTS) &&
           run_flush(register_at(unit, iotlb), FLUSH_ALL_PAGES | FLUSH_DRAIN_READS_AND_WRITES);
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
    /* The registers span up to five pages. A queue that firmware left on disables those used here,
     * and an absent unit reads as having one. */
    struct unit new = {.registers = registers};
    if (unit == units + UNITS_MAX || registers > BOOT_MAPPED_BYTES - 5 * BASE_PAGE_SIZE ||
        status_of(&new) & COMMAND_QUEUED_INVALIDATION)
        return false;
    if (!set_root(&new, root) || !run_command(&new, COMMAND_TRANSLATE))
        return false;
    unit_count += unit == units + unit_count;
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
