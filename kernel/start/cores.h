/* Starting the other cores. */
#ifndef KERNEL_START_CORES_H
#define KERNEL_START_CORES_H

#include <barrelfish_kpi/boot_record.h>

/* Find out which of the record's cores run, and leave only those in it, and in boot_roll. The
 * trampoline is at the start of `page`. */
void cores_call_roll(struct boot_record *record, genpaddr_t page);

/* Start them for good, now that boot_roll has their root tables. */
void cores_start(const struct boot_record *record, genpaddr_t page);

#endif
