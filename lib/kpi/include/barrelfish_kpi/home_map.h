/* The home map says which core is the home of each page of RAM. It lies in the system area, where
 * every monitor and memory server reads it.
 *
 * Only a page's present home writes its entry, and only to move it; docs/protocol.md has the rule.
 * So a core that finds itself in the map can rely on that, and to any other an entry is news that
 * may be old.
 *
 * There is an entry for each block of 2 MiB, whose free bits fill one cache line. A block with
 * several homes is divided, and then its pages' entries count. Blocks whose pages have no entries
 * move only whole. */
#ifndef BARRELFISH_KPI_HOME_MAP_H
#define BARRELFISH_KPI_HOME_MAP_H

#include <barrelfish_kpi/bootinfo.h>

DRIFTFISH_BEGIN_DECLS

/* The simulator lowers it. */
#ifndef HOME_BLOCK_BITS
#define HOME_BLOCK_BITS 21
#endif
#define HOME_BLOCK_BYTES BIT(HOME_BLOCK_BITS)

/* An entry is a core, with this mark while that core is handing the page over. */
#define HOME_MOVING 0x4000U

struct home_map {
    const struct home_range *ranges; /* ascending and disjoint */
    unsigned range_count;
    uint16_t *blocks, *pages;
};

/* The machine's map. */
static inline struct home_map home_map_of(const struct boot_info *boot)
{
    return (struct home_map){boot->home_ranges, boot->home_range_count,
                             (uint16_t *)((uintptr_t)boot + boot->home_blocks_offset),
                             (uint16_t *)((uintptr_t)boot + boot->home_pages_offset)};
}

/* The addresses of a range. */
static inline struct address_range home_range_extent(const struct home_range *range)
{
    return (struct address_range){range->base, range->base + range->bytes};
}

/* How many entries for blocks a range of RAM needs. */
static inline uint32_t home_range_blocks(const struct home_range *range)
{
    return (uint32_t)(((range->base + range->bytes - 1) >> HOME_BLOCK_BITS) -
                      (range->base >> HOME_BLOCK_BITS) + 1);
}

/* The first range that ends above an address, or NULL. */
const struct home_range *home_map_range_from(const struct home_map *map, genpaddr_t address);

/* The entry for an address in a range. */
unsigned home_map_entry(const struct home_map *map, const struct home_range *range,
                        genpaddr_t address);

/* Cut pages of a range down to the first stretch that has one home, and return that core. */
unsigned home_map_first_stretch(const struct home_map *map, const struct home_range *range,
                                struct address_range *pages);

/* The least that can move with these pages of a range of RAM. */
struct address_range home_map_round_out(const struct home_range *range, struct address_range pages);

/* As their home, or at boot, give an entry to pages that can move by themselves. */
void home_map_set(const struct home_map *map, const struct home_range *range,
                  struct address_range pages, unsigned entry);

DRIFTFISH_END_DECLS

#endif
