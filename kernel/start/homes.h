/* Divides physical addresses into ranges, and gives them their first homes.
 *
 * Every core is home to one slice of RAM on its own NUMA node, so that it can make objects without
 * asking another core. The rest of a node's RAM is dealt to that node's cores, a piece to each in
 * turn, so that no core has to hand all of it over later. Addresses that are not RAM are homed on
 * core 0 for good, so that drivers can be lent their registers. The ranges never overlap, and no
 * capability ever spans two. */
#ifndef KERNEL_START_HOMES_H
#define KERNEL_START_HOMES_H

#include <barrelfish_kpi/boot_record.h>

/* Take `wanted->bytes` out of `free`: the lowest on `wanted->node`, or else on the nearest node
 * that has them. Sets the base and the node; false if there is no room. */
bool homes_take(const struct boot_record *record, struct range_set *free,
                struct home_range *wanted);

/* Fill in `home_ranges`, `home_range_count` and `ram_bytes` of a record that has its cores. `free`
 * is the RAM that is left, and is used up. Each core gets one slice of at least `least_slice`
 * bytes; false if there is too little memory for that. */
bool homes_assign(struct boot_info *info, const struct boot_record *record, struct range_set *free,
                  gensize_t least_slice);

/* How many of a machine's pages the ledger and the home map need room for. */
uint64_t homes_page_entries(const struct boot_record *record);

/* After homes_assign(): fill in the home map, and `piece_bytes`. */
void homes_deal(struct boot_info *info);

/* And where the memory begins in which a core can keep objects: it surrounds the slice. */
genpaddr_t homes_object_base(const struct boot_info *info, unsigned core);

#endif
