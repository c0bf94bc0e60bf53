/* A 16550 UART, which may be absent or stuck. */
#ifndef CONSOLE_UART_H
#define CONSOLE_UART_H

#include <barrelfish/capabilities.h>

/* Use the UART whose eight ports the IO capability covers, as the CPU driver has set it up. Until
 * then, the other functions do nothing. */
errval_t uart_start(struct capref ports, bool is_emulated);

/* Let a further core, the caller's, use it too. */
errval_t uart_share(void);

/* Write bytes as they are. While the device is stuck they are dropped. */
void uart_write(const char *text, size_t length);

bool uart_exists(void);

/* Interrupt when bytes arrive, and with `also_now` once the transmitter has room. */
void uart_enable_interrupt(bool also_now);

/* Take a byte that has arrived; false if none has. */
bool uart_read(char *byte);

/* Wait until all bytes have left, unless the device is stuck. */
void uart_drain(void);

#endif
