/* From the loader's memory map to the homes. */
#include "machine.h"

#include "start/homes.h"
#include <barrelfish_kpi/dispatcher.h>
#include <barrelfish_kpi/home_map.h>

#define UNITS 96
#define INFORMATION 0x10000
#define MAP 0x20000

TEST(range_sets_match_a_bitmap)
{
    bool expected[UNITS] = {false};
    for (unsigned round = 0; round < 5000; round++) {
        uint64_t base = next_random(UNITS - 12), end = base + next_random(12);
        bool adding = next_random(2);
        (adding ? range_set_add : range_set_remove)(&record.ram, base, end);
        for (uint64_t unit = base; unit < end; unit++)
            expected[unit] = adding;

        bool found[UNITS] = {false};
        for (unsigned i = 0; i < record.ram.count; i++) {
            struct address_range range = record.ram.ranges[i];
            assert_true(range.base < range.end &&
                        (i == 0 || record.ram.ranges[i - 1].end < range.base));
            memset(found + range.base, true, range.end - range.base);
        }
        assert_memory_equal(found, expected, sizeof found);
    }
}

TEST(full_range_sets_only_lose)
{
    range_set_add(&record.ram, 0, GIB);
    for (uint64_t hole = 1; hole <= 2 * RANGE_SET_MAX; hole++)
        range_set_remove(&record.ram, hole * 10, hole * 10 + 1);
    assert_int_equal(record.ram.count, RANGE_SET_MAX);
    assert_int_equal(record.ram.ranges[RANGE_SET_MAX - 1].end, GIB);
    for (unsigned i = 0; i + 1 < record.ram.count; i++)
        assert_int_equal(record.ram.ranges[i].base / 10, (record.ram.ranges[i].end - 1) / 10);
}

/* Unsorted, unaligned, overlapping, and partly beyond any processor's reach. */
static const struct {
    uint64_t base, length, type;
} map[] = {
    {8 * MIB + 10, 20, 2}, {4 * GIB, GIB + 100, 1}, {MIB + 1, 63 * MIB, 1},
    {0, 0x9fc00, 1},       {32 * MIB, 64 * MIB, 1}, {1UL << 60, UINT64_MAX, 1},
};

static void check_map(void)
{
    const struct address_range expected[] = {
        {0, 0x9f000}, {MIB + 4096, 8 * MIB}, {8 * MIB + 4096, 96 * MIB}, {4 * GIB, 5 * GIB}};
    assert_null(record.error);
    assert_int_equal(record.ram.count, ARRAY_LENGTH(expected));
    assert_memory_equal(record.ram.ranges, expected, sizeof expected);
    assert_int_equal(record.archive.base, 2 * MIB);
    assert_int_equal(record.archive.end, 3 * MIB);
    assert_int_equal(record.options, BOOT_OPTION_BROADCAST);
}

static genpaddr_t add_entry(genpaddr_t at, size_t index)
{
    return poke(poke(poke(at, map[index].base, 8), map[index].length, 8), map[index].type, 4);
}

static void read_version1(void)
{
    genpaddr_t at = MAP;
    for (size_t i = 0; i < ARRAY_LENGTH(map); i++)
        at = add_entry(poke(at, 20 + i, 4), i) + i;
    poke(INFORMATION, 0x4c, 4);
    poke(poke(poke(INFORMATION + 16, 0x30000, 4), 1, 4), 0x40000, 4);
    poke(poke(INFORMATION + 44, at - MAP, 4), MAP, 4);
    memcpy(memory + 0x30000, "cpu  revoke=broadcast", 22);
    poke(poke(0x40000, 2 * MIB, 4), 3 * MIB, 4);
    multiboot_read(&record, MULTIBOOT1_LOADER_MAGIC, INFORMATION);
}

TEST(memory_maps_round_inwards)
{
    read_version1();
    check_map();
}

TEST(both_multiboots_agree)
{
    genpaddr_t at = poke(poke(INFORMATION + 8, 1, 4), 8 + 17, 4);
    memcpy(memory + at, "revoke=broadcast", 17);
    at = poke(poke(poke(poke(at + 24, 3, 4), 17, 4), 2 * MIB, 4), 3 * MIB, 4) + 8;
    genpaddr_t xsdp = poke(poke(at, 15, 4), 44, 4);
    at = poke(poke(xsdp + 40, 14, 4), 28, 4) + 24;
    /* The entries are longer than today's. */
    at = poke(poke(poke(at, 6, 4), 16 + 40 * ARRAY_LENGTH(map), 4), 40, 8);
    for (size_t i = 0; i < ARRAY_LENGTH(map); i++, at += 40)
        add_entry(at, i);
    poke(INFORMATION, poke(at, 8UL << 32, 8) - INFORMATION, 4);
    multiboot_read(&record, MULTIBOOT2_LOADER_MAGIC, INFORMATION);
    check_map();
    assert_int_equal(record.acpi_rsdp, xsdp);
}

TEST(homes_divide_all_memory)
{
    static struct boot_info info = {
        .core_count = 4, .node_count = 2, .cores = {[2].node = 1, [3].node = 1}};
    read_version1();
    record.node_range_count = 1;
    record.node_ranges[0].range = (struct address_range){4 * GIB + GIB / 2, 5 * GIB};
    record.node_ranges[0].node = 1;
    struct range_set free = record.ram;
    assert_true(homes_assign(&info, &record, &free, MIB));

    genpaddr_t end = 0;
    unsigned slices = 0;
    for (const struct home_range *range = info.home_ranges;
         range < info.home_ranges + info.home_range_count; range++) {
        assert_int_equal(range->base, end);
        end += range->bytes;
        if (range->is_slice)
            assert_true(range->core == slices++ && range->bytes == 16 * MIB &&
                        range->node == info.cores[range->core].node);
    }
    assert_int_equal(slices, 4);
    assert_int_equal(info.ram_bytes, 0x9f000 + 95 * MIB - 2 * 4096 + GIB);

    info.home_range_count = 0;
    free = record.ram;
    assert_false(homes_assign(&info, &record, &free, 600 * MIB));
}

TEST(a_nodes_memory_is_dealt_evenly_to_its_own_cores)
{
    static struct {
        struct boot_info info;
        uint16_t blocks[2 * GIB / HOME_BLOCK_BYTES + HOME_RANGES_MAX];
    } area = {.info = {.core_count = 6,
                       .node_count = 2,
                       .cores = {[1].node = 1, [3].node = 1, [5].node = 1},
                       .home_blocks_offset = sizeof area.info}};
    struct boot_info *info = &area.info;
    range_set_add(&record.ram, MIB, 2 * GIB);
    record.node_range_count = 1;
    record.node_ranges[0].range = (struct address_range){GIB, 2 * GIB};
    record.node_ranges[0].node = 1;
    struct range_set free = record.ram;
    assert_true(homes_assign(info, &record, &free, MIB));
    homes_deal(info);

    const struct home_map homes = home_map_of(info);
    gensize_t shares[6] = {0};
    for (genpaddr_t page = MIB; page < 2 * GIB; page += BASE_PAGE_SIZE) {
        const struct home_range *range = home_map_range_from(&homes, page);
        unsigned core = home_map_entry(&homes, range, page);
        assert_int_equal(info->cores[core].node, page >= GIB);
        assert_true(!range->is_slice || core == range->core);
        shares[core] += BASE_PAGE_SIZE;
    }
    for (unsigned core = 0; core < info->core_count; core++)
        assert_in_range(shares[core], GIB / 3 - info->piece_bytes, GIB / 3 + info->piece_bytes);
}

static bool is_device_page(const struct boot_info *info, genpaddr_t page)
{
    for (const struct home_range *range = info->home_ranges;
         range < info->home_ranges + info->home_range_count; range++) {
        if (range->is_device && page - range->base < range->bytes)
            return true;
    }
    return false;
}

/* Two sockets with 254 threads. The second node begins beyond 256 GiB. */
TEST(a_terabyte_in_hundreds_of_ranges_keeps_the_largest)
{
    static struct boot_info info = {
        .core_count = MAX_CPUS, .node_count = 2, .ram_limit = 1028 * GIB, .page_entries = 1 << 24};
    for (unsigned core = MAX_CPUS / 2; core < MAX_CPUS; core++)
        info.cores[core].node = 1;
    record.node_range_count = 1;
    record.node_ranges[0].range = (struct address_range){516 * GIB, 1028 * GIB};
    record.node_ranges[0].node = 1;
    range_set_add(&record.ram, 0, 0x9f000);
    for (uint64_t i = 1; i <= 900; i++)
        range_set_add(&record.ram, i * 2 * MIB, i * 2 * MIB + MIB);
    for (uint64_t i = 1; i <= 128; i++)
        range_set_add(&record.ram, i * 8 * GIB - 4 * GIB, i * 8 * GIB + 4 * GIB - MIB);
    const genpaddr_t table = 1000 * GIB + 12345;
    boot_keep(&record, table, 100);
    assert_int_equal(record.ram.ranges[0].end, 0x9f000); /* the other cores start from there */

    static struct range_set free;
    free = record.ram;
    assert_true(homes_assign(&info, &record, &free, 2 * MIB));
    assert_int_equal(info.home_range_count, HOME_RANGES_MAX);
    assert_in_range(info.ram_bytes, 1024 * GIB - 128 * MIB, 1025 * GIB);
    assert_true(is_device_page(&info, table) && is_device_page(&info, 0xfee00000));
    unsigned slices = 0;
    for (const struct home_range *range = info.home_ranges;
         range < info.home_ranges + info.home_range_count; range++) {
        assert_true(range == info.home_ranges || range[-1].base + range[-1].bytes <= range->base);
        if (range->is_slice) {
            assert_int_equal(range->node, info.cores[range->core].node);
            assert_in_range(range->base - homes_object_base(&info, range->core), 1,
                            OBJECT_REACH_BYTES - range->bytes);
            assert_int_equal(range->entry_count, range->bytes / BASE_PAGE_SIZE);
        }
        assert_true(range->first_entry + range->entry_count <= info.page_entries);
        assert_true(range->is_device || range->node == (range->base >= 516 * GIB));
        slices += range->is_slice;
    }
    assert_int_equal(slices, MAX_CPUS);
}

TEST(slices_shrink_to_fit_the_pieces)
{
    static struct boot_info info = {.core_count = 2, .node_count = 1};
    for (uint64_t i = 1; i <= 200; i++)
        range_set_add(&record.ram, i * 4 * MIB, i * 4 * MIB + 3 * MIB);
    struct range_set free = record.ram;
    assert_true(homes_assign(&info, &record, &free, 2 * MIB + 4096));
    assert_int_equal(info.ram_bytes, 600 * MIB);
}

TEST(a_node_without_memory_takes_the_nearest)
{
    range_set_add(&record.ram, 0, 3 * GIB);
    for (nodeid_t node = 0; node < 3; node++) {
        record.node_ranges[node].range = (struct address_range){node * GIB, (node + 1) * GIB};
        record.node_ranges[node].node = node;
        record.node_distance[3][node] = node == 1 ? 12 : 21;
    }
    record.node_range_count = 3;
    struct home_range wanted = {.bytes = MIB, .node = 3};
    assert_true(homes_take(&record, &record.ram, &wanted));
    assert_true(wanted.base == GIB && wanted.node == 1);
}
