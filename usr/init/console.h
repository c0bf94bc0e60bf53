/* Starting the console server on the devices that boot code chose, and the end of a run there. */
#ifndef INIT_CONSOLE_H
#define INIT_CONSOLE_H

#include <errors/errno.h>
#include <stdint.h>

errval_t console_spawn(void);

/* Print the errors that the CPU driver put on the screen before the console took it. */
void console_repeat_errors(void);

/* Keep the results in view until somebody asks for the machine to be turned off. */
void console_stay(uint8_t status);

#endif
