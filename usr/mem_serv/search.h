/* A search for free memory, and the pages of each range that it may choose from. */
#ifndef MEM_SERV_SEARCH_H
#define MEM_SERV_SEARCH_H

#include <barrelfish/barrelfish.h>
#include <barrelfish_kpi/free_map.h>
#include <barrelfish_kpi/home_map.h>

#define BOOT_INFO ((struct boot_info *)SYSTEM_AREA_ADDRESS)

struct search {
    gensize_t bytes, alignment; /* whole pages */
    struct address_range bounds;
    bool is_charged;  /* only pages that the ledger covers will do */
    bool is_complete; /* it takes no short cuts */
    bool met_rival;   /* another core came first somewhere */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared */
#define FOR_EACH_RANGE(range, of_node)                                          \
    for (const struct home_range *range = BOOT_INFO->home_ranges;               \
         range < BOOT_INFO->home_ranges + BOOT_INFO->home_range_count; range++) \
        if (!range->is_device && range->node == (of_node))
/* NOLINTEND(bugprone-macro-parentheses) */

/* The pages of a range that a search may choose from. */
static inline struct address_range search_within(const struct search *search,
                                                 const struct home_range *range)
{
    gensize_t bytes = search->is_charged ? range->entry_count * BASE_PAGE_SIZE : range->bytes;
    /* Retyping a whole range would yield a copy of its root. */
    if (search->bytes >= range->bytes)
        bytes = 0;
    return ranges_intersect(search->bounds,
                            (struct address_range){range->base, range->base + bytes});
}

/* The authority to retype from a range. */
static inline struct capref root_of(const struct home_range *range)
{
    const cslot_t index = (cslot_t)(range - BOOT_INFO->home_ranges);
    return (struct capref)CAPREF_INIT(ROOTCN_SLOT_ROOTS + index / L2_CNODE_SLOTS,
                                      index % L2_CNODE_SLOTS);
}

#endif
