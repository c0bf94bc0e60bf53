/* A 16550 UART, polled. */
#include "arch/x86_64/uart.h"

#include "arch/x86_64/x86.h"

enum { DATA, INTERRUPTS, FIFO, LINE, MODEM, STATUS };
enum { DIVISOR_LOW = DATA, DIVISOR_HIGH = INTERRUPTS };

#define FULL_SPEED 115200
#define LINE_8N1 0x03
#define LINE_DIVISOR_ACCESS 0x80
#define FIFO_ENABLE 0xc1
#define MODEM_READY 0x03
#define STATUS_ROOM 0x20
#define STATUS_ALL_SENT 0x40
#define STATUS_ABSENT 0xff

/* A poll takes about a microsecond. A port that needs more than these is stuck. */
#define POLLS 2000000U

static uint16_t stuck_port;

static bool await_status(uint16_t port, uint8_t status)
{
    for (unsigned polls = port == stuck_port ? 1 : POLLS; polls > 0; polls--) {
        if (x86_in8(port + STATUS) & status) {
            stuck_port = port == stuck_port ? 0 : stuck_port;
            return true;
        }
        x86_pause();
    }
    stuck_port = port;
    return false;
}

bool uart_open(uint16_t port, uint32_t speed)
{
    if (port == 0 || x86_in8(port + STATUS) == STATUS_ABSENT)
        return false;
    uart_finish(port); /* the firmware's last words */
    if (speed != 0) {
        uint32_t divisor = (FULL_SPEED + speed / 2) / speed;
        x86_out8(port + LINE, LINE_DIVISOR_ACCESS);
        x86_out8(port + DIVISOR_LOW, (uint8_t)divisor);
        x86_out8(port + DIVISOR_HIGH, (uint8_t)(divisor >> 8));
    }
    x86_out8(port + LINE, LINE_8N1);
    x86_out8(port + INTERRUPTS, 0);
    x86_out8(port + FIFO, FIFO_ENABLE);
    x86_out8(port + MODEM, MODEM_READY);
    return true;
}

void uart_put(uint16_t port, char byte)
{
    if (port != 0 && await_status(port, STATUS_ROOM))
        x86_out8(port + DATA, (uint8_t)byte);
}

void uart_finish(uint16_t port)
{
    if (port != 0)
        await_status(port, STATUS_ALL_SENT);
}
