/* Dividing physical addresses among the cores. */
#ifndef KERNEL_START_HOMES_H
#define KERNEL_START_HOMES_H

#include <barrelfish_kpi/boot_record.h>

/* Fill in `homes`, `home_count` and `ram_bytes` of a record that has its cores. `free` is the RAM
 * that is left, and is used up. Each core gets one slice of at least `least_slice` bytes; false if
 * there is too little memory for that. */
bool homes_assign(struct boot_info *info, const struct boot_record *record, struct range_set *free,
                  gensize_t least_slice);

#endif
