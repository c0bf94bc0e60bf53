/* The free map has a bit for each page, which is set if no core holds it.
 *
 * Only a page's home writes its bit. It clears bits when it grants a retype from a root, and sets
 * them after a round that found no holder. The bits of one block of the home map are one cache
 * line. To a memory server they are advice: its retype fails with SYS_ERR_REVOKE_FIRST if another
 * came first. */
#ifndef BARRELFISH_KPI_FREE_MAP_H
#define BARRELFISH_KPI_FREE_MAP_H

#include <barrelfish_kpi/bootinfo.h>

DRIFTFISH_BEGIN_DECLS

/* Of the word of a bitmap that has bit `first`, the bits from there up to `end`. */
static inline uint64_t bitmap_bits_from(uint64_t first, uint64_t end)
{
    return ~0UL << first % 64 & (end - ROUND_DOWN(first, 64) < 64 ? MASK(end % 64) : ~0UL);
}

/* As the home of some pages, set or clear their bits. Returns how many that changed. */
uint64_t free_map_set(struct boot_info *boot, struct address_range pages, bool is_free);

/* How many of some pages are free. */
uint64_t free_map_count(const struct boot_info *boot, struct address_range pages);

/* Advance `within->base` to the first run of free pages in it that has this size and alignment,
 * both multiples of a page. False if there is none. */
bool free_map_find(const struct boot_info *boot, struct address_range *within, gensize_t bytes,
                   gensize_t alignment);

DRIFTFISH_END_DECLS

#endif
