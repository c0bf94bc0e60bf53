/* Slices come from the lowest addresses, so that what is left of each node stays contiguous. */
#include "start/homes.h"

#include <barrelfish_kpi/capref.h>

#define SLICE_MAX (16UL << 20)
#define SLICE_ALIGN (256UL << 10)
#define SLICES_SHARE 4 /* together they take a quarter, unless the system's domains need more */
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

static uint16_t first_core_of(const struct boot_info *info, nodeid_t node)
{
    for (unsigned core = 0; core < info->core_count; core++) {
        if (info->cores[core].node == node)
            return (uint16_t)core;
    }
    return 0;
}

static void add_home(struct boot_info *info, struct boot_home home)
{
    unsigned i = info->home_count++;
    for (; i > 0 && info->homes[i - 1].base > home.base; i--)
        info->homes[i] = info->homes[i - 1];
    info->homes[i] = home;
    info->ram_bytes += home.is_device ? 0 : home.bytes;
}

static void add_devices(struct boot_info *info, const struct range_set *ram)
{
    genpaddr_t base = 0;
    for (unsigned i = 0, added = 0; i <= ram->count && added < DEVICE_RANGES_MAX; i++) {
        genpaddr_t end = i < ram->count ? ram->ranges[i].base : DEVICE_LIMIT;
        if (base < end) {
            add_home(info,
                     (struct boot_home){.base = base, .bytes = end - base, .is_device = true});
            added++;
        }
        base = i < ram->count ? ram->ranges[i].end : end;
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

    add_devices(info, &record->ram);
    unsigned sliced = 0;
    while (free->count > 0) {
        struct address_range range = free->ranges[0];
        struct boot_home home = {.base = range.base, .node = cut_to_node(record, &range)};
        home.is_slice = sliced < info->core_count && range.end - range.base >= slice;
        home.bytes = home.is_slice ? slice : range.end - range.base;
        home.core = home.is_slice ? (uint16_t)sliced++ : first_core_of(info, home.node);
        /* In a map with too many pieces, the slices come first. */
        if (home.is_slice || info->home_count + (info->core_count - sliced) < BOOT_HOMES_MAX)
            add_home(info, home);
        range_set_remove(free, home.base, home.base + home.bytes);
    }
    return sliced == info->core_count;
}
