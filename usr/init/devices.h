/* Starting the device server, and the authority to claim devices from it. */
#ifndef INIT_DEVICES_H
#define INIT_DEVICES_H

#include <barrelfish/barrelfish.h>

/* Start it with every interrupt and every address that is not RAM. */
errval_t devices_start(void);

/* A new CNode for a driver's cap_inheritcn, which holds the authority. */
errval_t devices_grant_authority(struct capref *inheritcn);

/* Claim an ISA interrupt for ever, and put its IRQ capability for core 0 into the empty slot. */
errval_t devices_give_line(struct capref dest, unsigned line);

#endif
