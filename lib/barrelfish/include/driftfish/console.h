/* The console, beyond writing to it. */
#ifndef DRIFTFISH_CONSOLE_H
#define DRIFTFISH_CONSOLE_H

#include <errors/errno.h>

/* Have every writer's unfinished line printed, and return once all text has left the device. */
errval_t driftfish_console_drain(void);

#endif
