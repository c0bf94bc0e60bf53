/* RAM that the console sets aside, so that a program can still say that memory has run out. */
#ifndef CONSOLE_RESERVE_H
#define CONSOLE_RESERVE_H

#include <errors/errno.h>

/* Take the reserve, and give it up when this server allocates and finds memory short. */
errval_t reserve_start(void);

/* Take it again if it has been given up and there is memory. */
void reserve_refill(void);

#endif
