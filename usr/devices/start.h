/* What init gives the device server: the ACPI root pointer's address, in hexadecimal, as its
 * argument, and these slots of cap_argcn. */
#ifndef DEVICES_START_H
#define DEVICES_START_H

enum {
    DEVICES_SLOT_AUTHORITY,
    DEVICES_SLOT_IRQS,
    DEVICES_SLOT_RANGES, /* and on: a PhysAddr for each range that is not RAM */
};

#endif
