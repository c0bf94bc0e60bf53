/* Giving the console server the devices that boot code chose, and the end of a run there. */
#ifndef INIT_CONSOLE_H
#define INIT_CONSOLE_H

#include <barrelfish/barrelfish.h>

/* Fill its argument CNode, with interrupts for that core, and choose its argument. */
errval_t console_equip(coreid_t core, struct cnoderef slots, const char **argument);

/* Print the errors that the CPU driver put on the screen before the console took it. */
void console_repeat_errors(void);

/* Keep the results in view until somebody asks for the machine to be turned off. */
void console_stay(uint8_t status);

#endif
