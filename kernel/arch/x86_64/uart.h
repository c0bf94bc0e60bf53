/* A 16550 UART for the log. It may be absent or stuck, and port 0 stands for none. */
#ifndef KERNEL_ARCH_UART_H
#define KERNEL_ARCH_UART_H

#include <stdbool.h>
#include <stdint.h>

/* Set it to 8N1 without interrupts, and to a speed unless that is 0. False if it is not there. */
bool uart_open(uint16_t port, uint32_t speed);

/* Send a byte. A port that has been stuck is not waited for again until it takes one. */
void uart_put(uint16_t port, char byte);

/* Wait until all bytes have left, unless it is stuck. */
void uart_finish(uint16_t port);

#endif
