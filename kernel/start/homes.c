/* Slices come from the lowest addresses of each core's node, so that what is left stays contiguous.
 * Where a map has more pieces than there can be ranges, the smallest go unused. */
#include "start/homes.h"

#include <barrelfish_kpi/capref.h>
#include <barrelfish_kpi/dispatcher.h>
#include <barrelfish_kpi/home_map.h>

#define SLICE_MAX (16UL << 20)
#define SLICE_ALIGN (256UL << 10)
#define SLICES_SHARE 4 /* together they take a quarter, unless the system's domains need more */
#define PIECE_MAX (64UL << 20)
#define PIECES_PER_CORE 8
#define BLOCK_PAGES (HOME_BLOCK_BYTES / BASE_PAGE_SIZE)
#define DEVICE_RANGES_MAX (TASKCN_SLOTS_USER - TASKCN_SLOT_DEVICES)
#define DEVICE_LIMIT (1UL << 46)

/* The node of a range's start; the range is cut where that node's memory ends. */
static nodeid_t cut_to_node(const struct boot_record *record, struct address_range *range)
{
    nodeid_t node = 0;
    for (unsigned i = 0; i < record->node_range_count; i++) {
        struct address_range theirs =
            range_of_pages(record->node_ranges[i].range.base, record->node_ranges[i].range.end);
        bool contains = theirs.base <= range->base && range->base < theirs.end;
        genpaddr_t edge = contains ? theirs.end : theirs.base;
        if (contains)
            node = record->node_ranges[i].node;
        if (edge > range->base && edge < range->end)
            range->end = edge;
    }
    return node;
}

/* How much a range is worth keeping when there are too many. A slice is never dropped, and a device
 * range with firmware's data is the last of its kind to go. */
static gensize_t worth_of(const struct boot_record *record, const struct home_range *home_range)
{
    const struct address_range range = {home_range->base, home_range->base + home_range->bytes};
    for (unsigned i = 0; home_range->is_device && i < record->firmware.count; i++) {
        if (ranges_overlap(range, record->firmware.ranges[i]))
            return DEVICE_LIMIT + home_range->bytes;
    }
    return home_range->is_slice ? UINT64_MAX : home_range->bytes;
}

/* Add a range. If there are `most` already, the one of least worth is dropped: this one, or another
 * of its kind. */
static void add_range(struct boot_info *info, const struct boot_record *record,
                      struct home_range range, unsigned most)
{
    if (info->home_range_count == most) {
        unsigned least = most;
        gensize_t least_worth = worth_of(record, &range);
        for (unsigned i = 0; i < most; i++) {
            const struct home_range *other = &info->home_ranges[i];
            if (other->is_device == range.is_device && worth_of(record, other) < least_worth)
                least = i, least_worth = worth_of(record, other);
        }
        if (least == most)
            return;
        for (info->home_range_count--; least < info->home_range_count; least++)
            info->home_ranges[least] = info->home_ranges[least + 1];
    }
    unsigned i = info->home_range_count++;
    for (; i > 0 && info->home_ranges[i - 1].base > range.base; i--)
        info->home_ranges[i] = info->home_ranges[i - 1];
    info->home_ranges[i] = range;
}

static void add_devices(struct boot_info *info, const struct boot_record *record)
{
    const struct range_set *ram = &record->ram;
    for (unsigned i = 0; i <= ram->count; i++) {
        genpaddr_t base = i > 0 ? ram->ranges[i - 1].end : 0;
        genpaddr_t end = i < ram->count ? ram->ranges[i].base : DEVICE_LIMIT;
        struct home_range range = {.base = base, .bytes = end - base, .is_device = true};
        if (base < end)
            add_range(info, record, range, DEVICE_RANGES_MAX);
    }
}

bool homes_take(const struct boot_record *record, struct range_set *free, struct home_range *wanted)
{
    const nodeid_t near = wanted->node;
    unsigned best = UINT32_MAX;
    for (unsigned i = 0; i < free->count && best > 0; i++) {
        for (genpaddr_t base = free->ranges[i].base; base + wanted->bytes <= free->ranges[i].end;) {
            struct address_range piece = {base, free->ranges[i].end};
            nodeid_t node = cut_to_node(record, &piece);
            unsigned distance = node == near ? 0 : 1U + record->node_distance[near][node];
            if (piece.end - base >= wanted->bytes && distance < best) {
                best = distance;
                wanted->base = base;
                wanted->node = node;
            }
            base = piece.end;
        }
    }
    if (best != UINT32_MAX)
        range_set_remove(free, wanted->base, wanted->base + wanted->bytes);
    return best != UINT32_MAX;
}

static bool add_slices(struct boot_info *info, const struct boot_record *record,
                       struct range_set *free, gensize_t bytes, gensize_t least_bytes)
{
    for (unsigned core = 0; core < info->core_count; core++) {
        struct home_range slice = {.bytes = bytes,
                                   .core = (uint16_t)core,
                                   .node = info->cores[core].node,
                                   .is_slice = true};
        /* Memory may come in pieces that are all smaller than a slice would like. */
        while (!homes_take(record, free, &slice)) {
            if (bytes == least_bytes)
                return false;
            bytes = ROUND_DOWN(bytes / 2, BASE_PAGE_SIZE);
            slice.bytes = bytes = bytes < least_bytes ? least_bytes : bytes;
        }
        add_range(info, record, slice, HOME_RANGES_MAX);
    }
    return true;
}

/* Where there are too few entries for all pages, the lowest of each node get them. Pages and their
 * entries are aligned alike, so that two blocks have no cache line of the ledger in common. */
static void share_entries(struct boot_info *info)
{
    const bool has_all = info->page_entries < PAGE_ENTRIES_MAX;
    const uint64_t share = has_all ? info->page_entries : info->page_entries / info->node_count;
    uint64_t next = 0, taken[BOOT_NODES_MAX] = {0};
    for (struct home_range *range = info->home_ranges;
         range < info->home_ranges + info->home_range_count; range++) {
        uint64_t *used = &taken[has_all ? 0 : range->node];
        uint64_t padding = ((range->base >> BASE_PAGE_BITS) - next) % BLOCK_PAGES;
        if (range->is_device || *used + padding >= share)
            continue;
        uint64_t pages = range->bytes >> BASE_PAGE_BITS, left = share - *used - padding;
        range->first_entry = (uint32_t)(next + padding);
        range->entry_count = (uint32_t)(pages < left ? pages : left);
        *used += padding + range->entry_count;
        next += padding + range->entry_count;
    }
}

bool homes_assign(struct boot_info *info, const struct boot_record *record, struct range_set *free,
                  gensize_t least_slice)
{
    gensize_t total = 0;
    for (unsigned i = 0; i < free->count; i++)
        total += free->ranges[i].end - free->ranges[i].base;
    gensize_t slice = ROUND_DOWN(total / SLICES_SHARE / info->core_count, SLICE_ALIGN);
    slice = slice > SLICE_MAX ? SLICE_MAX : slice;
    slice = slice < least_slice ? least_slice : slice;

    add_devices(info, record);
    if (!add_slices(info, record, free, slice, least_slice))
        return false;
    while (free->count > 0) {
        struct address_range range = free->ranges[0];
        struct home_range home_range = {.base = range.base, .node = cut_to_node(record, &range)};
        home_range.bytes = range.end - range.base;
        add_range(info, record, home_range, HOME_RANGES_MAX);
        range_set_remove(free, range.base, range.end);
    }
    info->ram_bytes = 0;
    for (unsigned i = 0; i < info->home_range_count; i++)
        info->ram_bytes += info->home_ranges[i].is_device ? 0 : info->home_ranges[i].bytes;
    share_entries(info);
    return true;
}

uint64_t homes_page_entries(const struct boot_record *record)
{
    uint64_t entries = 0;
    for (unsigned i = 0; i < record->ram.count; i++)
        entries += ((record->ram.ranges[i].end - record->ram.ranges[i].base) >> BASE_PAGE_BITS) +
                   BLOCK_PAGES;
    return entries < PAGE_ENTRIES_MAX ? entries : PAGE_ENTRIES_MAX;
}

/* The core after `core` on a node, in a circle; on a node without cores, the next of all. */
static unsigned next_core_on(const struct boot_info *info, nodeid_t node, unsigned core)
{
    for (unsigned step = 1; step <= info->core_count; step++) {
        if (info->cores[(core + step) % info->core_count].node == node)
            return (core + step) % info->core_count;
    }
    return (core + 1) % info->core_count;
}

void homes_deal(struct boot_info *info)
{
    const struct home_map map = home_map_of(info);
    const gensize_t share = info->ram_bytes / info->core_count / PIECES_PER_CORE;
    info->piece_bytes = HOME_BLOCK_BYTES;
    while (info->piece_bytes < PIECE_MAX && 2 * info->piece_bytes <= share)
        info->piece_bytes *= 2;

    uint32_t blocks = 0;
    unsigned core = info->core_count - 1;
    for (struct home_range *range = info->home_ranges;
         range < info->home_ranges + info->home_range_count; range++) {
        if (range->is_device)
            continue;
        range->first_block = blocks;
        blocks += home_range_blocks(range);
        const struct address_range whole = home_range_extent(range);
        struct address_range piece = {whole.base, ROUND_UP(whole.base, HOME_BLOCK_BYTES)};
        for (; piece.base < whole.end; piece.base = piece.end) {
            piece.end += info->piece_bytes;
            core = range->is_slice ? core : next_core_on(info, range->node, core);
            home_map_set(&map, range, ranges_intersect(piece, whole),
                         range->is_slice ? range->core : core);
        }
    }
}

genpaddr_t homes_object_base(const struct boot_info *info, unsigned core)
{
    genpaddr_t end = boot_slice_of(info, core)->base + OBJECT_REACH_BYTES / 2;
    end = end < info->ram_limit ? end : info->ram_limit;
    return end > OBJECT_REACH_BYTES ? end - OBJECT_REACH_BYTES : 0;
}
