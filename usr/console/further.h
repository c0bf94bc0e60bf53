/* The console on its further cores.
 *
 * There a writer's own core drives the devices, so that its text waits for nothing but other text.
 * Such an instance keeps nothing: it takes only `write`, and prints at once. Clients send it whole
 * lines, and leave unfinished ones and input to the first instance. */
#ifndef CONSOLE_FURTHER_H
#define CONSOLE_FURTHER_H

#include <errors/errno.h>

/* Export the service on the caller's core. */
errval_t further_start(void);

#endif
