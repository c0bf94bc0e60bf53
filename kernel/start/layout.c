/* The first core's allocator, and all that it allocates: the system area, the monitors' inboxes,
 * and each core's variables and page tables. Nothing is ever freed, and what is left goes to the
 * homes. */
#include "start/layout.h"

#include "arch/x86_64/arch.h"
#include "start/domains.h"
#include "start/homes.h"
#include <barrelfish_kpi/home_map.h>
#include <barrelfish_kpi/ledger.h>

#define LOW_MEMORY_END (1UL << 20)
#define TRAMPOLINE_LOWEST 0x1000UL

/* A monitor's queues and inbox grow with the cores; on large machines it takes fewer credits. */
#define POOL_BYTES_PER_CORE(cores) ((cores) <= 64 ? 1280UL : 768UL)
#define INBOX_CELLS_PER_CORE(cores) ((cores) <= 64 ? 11UL : 7UL)

extern char image_start[], image_end[];

static struct range_set free_ram BOOT_ONLY, ram_to_divide BOOT_ONLY;
static const struct boot_record *machine_record BOOT_ONLY;
static nodeid_t node_in_hand BOOT_ONLY; /* where allocate() looks first */

static gensize_t total_ram(const struct boot_record *record)
{
    gensize_t bytes = 0;
    for (unsigned i = 0; i < record->ram.count; i++)
        bytes += record->ram.ranges[i].end - record->ram.ranges[i].base;
    return bytes;
}

static _Noreturn void too_little_memory(void)
{
    panic("too little memory: %lu MiB cannot hold the programs and %u cores",
          DIVIDE_ROUND_UP(total_ram(machine_record), 1UL << 20), machine_record->core_count);
}

static genpaddr_t ram_limit_of(const struct boot_record *record)
{
    return record->ram.ranges[record->ram.count - 1].end;
}

/* Until all memory is mapped, only the lowest will do. */
static genpaddr_t allocate_low_page(gensize_t bytes)
{
    genpaddr_t base = free_ram.count > 0 ? free_ram.ranges[0].base : BOOT_MAPPED_BYTES;
    if (base >= BOOT_MAPPED_BYTES)
        too_little_memory();
    range_set_remove(&free_ram, base, base + BASE_PAGE_SIZE);
    platform_zero(base, bytes);
    return base;
}

static genpaddr_t allocate(gensize_t bytes)
{
    struct home_range piece = {.bytes = ROUND_UP(bytes, BASE_PAGE_SIZE), .node = node_in_hand};
    if (!homes_take(machine_record, &free_ram, &piece))
        too_little_memory();
    platform_zero(piece.base, piece.bytes);
    return piece.base;
}

static void reserve_loaded_memory(const struct boot_record *record)
{
    struct address_range archive = range_of_pages(record->archive.base, record->archive.end);
    free_ram = record->ram;
    range_set_remove(&free_ram, BOOT_PHYSICAL(image_start), BOOT_PHYSICAL(image_end));
    range_set_remove(&free_ram, archive.base, archive.end);
}

/* Nothing else below 1 MiB is used. */
static genpaddr_t place_trampoline(void)
{
    range_set_remove(&free_ram, 0, TRAMPOLINE_LOWEST);
    genpaddr_t page = free_ram.count > 0 ? free_ram.ranges[0].base : LOW_MEMORY_END;
    if (page >= LOW_MEMORY_END)
        panic("there is no free page below 1 MiB to start the other cores from");
    range_set_remove(&free_ram, 0, LOW_MEMORY_END);
    __builtin_memcpy(phys_to_virt(page), boot_trampoline,
                     (uintptr_t)boot_trampoline_end - (uintptr_t)boot_trampoline);
    return page;
}

genpaddr_t layout_begin(const struct boot_record *record)
{
    machine_record = record;
    reserve_loaded_memory(record);
    genpaddr_t trampoline = place_trampoline();
    paging_map_memory(ram_limit_of(record), allocate_low_page);
    ram_to_divide = free_ram;
    return trampoline;
}

static struct boot_info *create_system_area(const struct boot_record *record)
{
    genpaddr_t ram_limit = ram_limit_of(record);
    uint64_t cores = record->core_count;
    uint64_t status = ROUND_UP(sizeof(struct boot_info), BASE_PAGE_SIZE);
    uint64_t free_map = status + cores * sizeof(struct monitor_status);
    uint64_t map_bytes = DIVIDE_ROUND_UP(ram_limit >> BASE_PAGE_BITS, 64) * sizeof(uint64_t);
    uint64_t entries = homes_page_entries(record);
    uint64_t blocks = total_ram(record) / HOME_BLOCK_BYTES + 2UL * HOME_RANGES_MAX;
    uint64_t home_blocks = ROUND_UP(free_map + map_bytes, CACHE_LINE_SIZE);
    uint64_t home_pages = ROUND_UP(home_blocks + blocks * sizeof(uint16_t), CACHE_LINE_SIZE);
    uint64_t cursors = ROUND_UP(home_pages + entries * sizeof(uint16_t), BASE_PAGE_SIZE);
    uint64_t ledger = cursors + record->node_count * sizeof(struct piece_cursor);
    uint64_t bytes = ROUND_UP(ledger + ledger_bytes(entries), BASE_PAGE_SIZE);
    uint32_t inbox_bits = 64 - (uint32_t)__builtin_clzl(cores * INBOX_CELLS_PER_CORE(cores) - 1);
    uint64_t inboxes =
        cores * MONITOR_INBOX_BYTES(BIT(inbox_bits)) + BOOT_NODES_MAX * BASE_PAGE_SIZE;
    if (bytes + inboxes > BOOT_ARCHIVE_ADDRESS - SYSTEM_AREA_ADDRESS)
        panic("too much memory: the free map does not fit the system area");

    struct boot_info *info = phys_to_virt(allocate(bytes));
    log_move(&info->console);
    info->tsc_per_ms = cpu.machine.tsc_per_ms;
    info->options = record->options;
    info->core_count = record->core_count;
    info->cores_lost = record->cores_lost;
    info->node_count = record->node_count;
    info->monitor_pool_bytes = ROUND_UP((cores + 1) * POOL_BYTES_PER_CORE(cores), BASE_PAGE_SIZE);
    info->inbox_bits = inbox_bits;
    info->ram_limit = ram_limit;
    info->acpi_rsdp = record->acpi_rsdp;
    info->archive_base = record->archive.base;
    info->archive_bytes = ROUND_UP(record->archive.end - record->archive.base, BASE_PAGE_SIZE);
    info->status_offset = status;
    info->free_map_offset = free_map;
    info->home_blocks_offset = home_blocks;
    info->home_pages_offset = home_pages;
    info->cursors_offset = cursors;
    info->ledger_offset = ledger;
    info->page_entries = entries;
    info->area_bytes = bytes;
    __builtin_memcpy(info->cores, record->cores, sizeof info->cores);
    __builtin_memcpy(info->node_distance, record->node_distance, sizeof info->node_distance);
    return info;
}

static void create_inboxes(struct boot_info *info)
{
    uint64_t offset = info->area_bytes;
    for (unsigned node = 0; node < info->node_count; node++) {
        gensize_t bytes = 0;
        for (struct boot_core *core = info->cores; core < info->cores + info->core_count; core++) {
            if (core->node == node) {
                core->inbox_offset = (uint32_t)(offset + bytes);
                bytes += MONITOR_INBOX_BYTES(BIT(info->inbox_bits));
            }
        }
        node_in_hand = (nodeid_t)node;
        genpaddr_t base = bytes != 0 ? allocate(bytes) : 0;
        info->inboxes[node] = range_of_pages(base, base + bytes);
        offset += ROUND_UP(bytes, BASE_PAGE_SIZE);
        if (bytes != 0 && info->node_count > 1)
            log_line("node %u has its monitors' inboxes at %lx", node, base);
    }
}

static struct cpu *create_core(const struct boot_record *record, const struct machine *machine,
                               unsigned id)
{
    node_in_hand = record->cores[id].node;
    struct cpu *other = paging_create_core(record->local_apic, allocate);
    other->id = (uint16_t)id;
    other->machine = *machine;
    machine->mailboxes[id] = &other->mailbox;
    if (record->options & BOOT_OPTION_TRACE) {
        other->trace = allocate(TRACE_BYTES);
        paging_share_trace(other, allocate);
    }
    return other;
}

void layout_divide(struct boot_record *record)
{
    log_move(&record->console); /* out of an earlier division's memory */
    free_ram = ram_to_divide;
    node_in_hand = record->cores[0].node;
    struct machine machine = cpu.machine;
    struct boot_info *info = machine.info = create_system_area(record);
    machine.mailboxes = phys_to_virt(allocate(record->core_count * sizeof(struct mailbox *)));
    machine.log_owner = phys_to_virt(allocate(2 * sizeof(uint32_t)));
    machine.is_stopping = machine.log_owner + 1;
    create_inboxes(info);

    struct cpu *cores[MAX_CPUS];
    for (unsigned id = 0; id < record->core_count; id++)
        cores[id] = create_core(record, &machine, id);
    if (!homes_assign(info, record, &free_ram, domains_measure(info)))
        too_little_memory();
    homes_deal(info);
    for (unsigned id = 0; id < record->core_count; id++) {
        void **origin = paging_variable_of(cores[id], &slot_origin);
        *origin = phys_to_virt(homes_object_base(info, id));
        boot_roll[id].root = cores[id]->own_root;
    }
    log_line("%u cores, %u nodes, %lu MiB in %u ranges, %lu ticks per ms", info->core_count,
             info->node_count, info->ram_bytes >> 20, info->home_range_count, info->tsc_per_ms);
}
