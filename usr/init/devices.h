/* The device server's capabilities, and the authority to claim devices from it. */
#ifndef INIT_DEVICES_H
#define INIT_DEVICES_H

#include "plan.h"

/* Fill its argument CNode with every interrupt and every address that is not RAM, and choose its
 * argument. */
errval_t devices_equip(coreid_t core, struct cnoderef slots, const char **argument);

/* A new CNode for an instance's cap_inheritcn, with what the plan grants it; else NULL_CAP. */
errval_t devices_grant(const struct instance *instance, struct capref *inheritcn);

/* Claim an ISA interrupt for ever, and put its IRQ capability for a core into the empty slot. */
errval_t devices_give_line(struct capref dest, unsigned line, coreid_t core);

#endif
