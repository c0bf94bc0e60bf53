/* A block's pages are filled in before it is shown as divided, so a reader needs no lock. A divided
 * block becomes whole again when a core that is the home of all of it moves all of it. */
#include <barrelfish_kpi/home_map.h>

#define DIVIDED 0xffffU

#define LOAD(entry) __atomic_load_n(entry, __ATOMIC_ACQUIRE)
#define STORE(entry, value) __atomic_store_n(entry, (uint16_t)(value), __ATOMIC_RELEASE)

static uint16_t *block_entry(const struct home_map *map, const struct home_range *range,
                             genpaddr_t address)
{
    return &map->blocks[range->first_block + (address >> HOME_BLOCK_BITS) -
                        (range->base >> HOME_BLOCK_BITS)];
}

static uint16_t *page_entry(const struct home_map *map, const struct home_range *range,
                            genpaddr_t address)
{
    return &map->pages[range->first_entry + ((address - range->base) >> BASE_PAGE_BITS)];
}

/* The part of an address's block that is in the range. */
static struct address_range block_around(const struct home_range *range, genpaddr_t address)
{
    genpaddr_t base = ROUND_DOWN(address, HOME_BLOCK_BYTES);
    return ranges_intersect(home_range_extent(range),
                            (struct address_range){base, base + HOME_BLOCK_BYTES});
}

const struct home_range *home_map_range_from(const struct home_map *map, genpaddr_t address)
{
    unsigned low = 0;
    for (unsigned high = map->range_count; low < high;) {
        unsigned middle = (low + high) / 2;
        if (map->ranges[middle].base + map->ranges[middle].bytes <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < map->range_count ? &map->ranges[low] : NULL;
}

unsigned home_map_entry(const struct home_map *map, const struct home_range *range,
                        genpaddr_t address)
{
    if (range->is_device)
        return range->core;
    unsigned entry = LOAD(block_entry(map, range, address));
    return entry == DIVIDED ? LOAD(page_entry(map, range, address)) : entry;
}

unsigned home_map_first_stretch(const struct home_map *map, const struct home_range *range,
                                struct address_range *pages)
{
    const unsigned core = home_map_entry(map, range, pages->base) & ~HOME_MOVING;
    for (genpaddr_t at = pages->base + BASE_PAGE_SIZE; !range->is_device && at < pages->end;) {
        unsigned entry = LOAD(block_entry(map, range, at));
        genpaddr_t next = ROUND_DOWN(at, HOME_BLOCK_BYTES) + HOME_BLOCK_BYTES;
        if (entry == DIVIDED) {
            entry = LOAD(page_entry(map, range, at));
            next = at + BASE_PAGE_SIZE;
        }
        if ((entry & ~HOME_MOVING) != core)
            pages->end = at;
        at = next;
    }
    return core;
}

struct address_range home_map_round_out(const struct home_range *range, struct address_range pages)
{
    const genpaddr_t entries_end = range->base + ((gensize_t)range->entry_count << BASE_PAGE_BITS);
    const struct address_range first = block_around(range, pages.base);
    const struct address_range last = block_around(range, pages.end - 1);
    return (struct address_range){first.end <= entries_end ? pages.base : first.base,
                                  last.end <= entries_end ? pages.end : last.end};
}

static void set_pages(const struct home_map *map, const struct home_range *range,
                      struct address_range pages, unsigned entry)
{
    for (genpaddr_t at = pages.base; at < pages.end; at += BASE_PAGE_SIZE)
        STORE(page_entry(map, range, at), entry);
}

void home_map_set(const struct home_map *map, const struct home_range *range,
                  struct address_range pages, unsigned entry)
{
    for (struct address_range block; pages.base < pages.end; pages.base = block.end) {
        block = block_around(range, pages.base);
        uint16_t *whole = block_entry(map, range, pages.base);
        if (pages.base == block.base && pages.end >= block.end) {
            STORE(whole, entry);
            continue;
        }
        if (LOAD(whole) != DIVIDED) {
            set_pages(map, range, block, LOAD(whole));
            STORE(whole, DIVIDED);
        }
        set_pages(map, range, ranges_intersect(pages, block), entry);
    }
}
