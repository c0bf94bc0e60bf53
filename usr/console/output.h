/* Where text goes: the serial port and the screen, whichever of them there are. */
#ifndef CONSOLE_OUTPUT_H
#define CONSOLE_OUTPUT_H

#include <errors/errno.h>
#include <stdbool.h>
#include <stddef.h>

/* Take over the devices of setup.h. */
errval_t output_start(void);

/* Whether the launcher is at the serial port, and not a person. */
bool output_is_launched(void);

/* Whoever writes, or changes what the screen shows, holds this lock. Pairs nest. */
void output_lock(void);
void output_unlock(void);

void output_write(const char *text, size_t length);

/* Have the screen page through what has scrolled away, and with `repeat` send it all to the serial
 * port again. */
void output_review(bool repeat);

#endif
