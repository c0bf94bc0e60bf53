/* A 16550 UART. A writer sleeps while the transmitter is busy. */
#include "uart.h"

#include <barrelfish/barrelfish.h>
#include <barrelfish/deferred.h>
#include <driftfish/system/library.h>

enum { DATA, INTERRUPT_ENABLE, FIFO_CONTROL, LINE_CONTROL, MODEM_CONTROL, LINE_STATUS };
enum { INTERRUPT_ID = FIFO_CONTROL };

#define FIFO_WORKS 0xc0
#define FIFO_BYTES 16
#define INTERRUPT_ON_DATA 0x01
#define INTERRUPT_ON_ROOM 0x02
#define MODEM_PASS_INTERRUPT 0x08
#define STATUS_HAS_DATA 0x01
#define STATUS_ABSENT 0xff
#define STATUS_HAS_ROOM 0x20
#define STATUS_IDLE 0x40

#define POLL_MIN_US 50
#define POLL_MAX_US 10000

/* Enough for a FIFO to empty at 50 baud. An emulator's UART also stops while its reader does. */
#define STUCK_AFTER_US 4000000
#define EMULATOR_STUCK_AFTER_US 20000000

static PER_CORE struct capref own_ports;

static struct {
    struct capref ports; /* the first core's */
    uint64_t first_port;
    size_t burst; /* 0 if there is no device */
    delayus_t patience;
    bool is_stuck;
} uart;

static void write_register(unsigned index, uint8_t value)
{
    invoke_io_write(own_ports, uart.first_port + index, 1, value);
}

static uint8_t read_register(unsigned index)
{
    uint64_t value;
    return err_is_ok(invoke_io_read(own_ports, uart.first_port + index, 1, &value)) ? value : 0;
}

static bool await_status(uint8_t bit)
{
    delayus_t waited = 0;
    while (!(read_register(LINE_STATUS) & bit)) {
        uart.is_stuck |= waited >= uart.patience;
        if (uart.is_stuck)
            return false;
        delayus_t delay = MIN(MAX(waited / 2, POLL_MIN_US), POLL_MAX_US);
        barrelfish_usleep(delay);
        waited += delay;
    }
    uart.is_stuck = false;
    return true;
}

errval_t uart_start(struct capref ports, bool is_emulated)
{
    struct capability identity;
    errval_t err = cap_direct_identify(ports, &identity);
    if (err_is_fail(err))
        return err;
    if (identity.type != ObjType_IO)
        return SYS_ERR_IO_PORT_INVALID;
    uart.ports = own_ports = ports;
    uart.patience = is_emulated ? EMULATOR_STUCK_AFTER_US : STUCK_AFTER_US;
    uart.first_port = get_address(&identity) / SYNTHETIC_UNIT % SYNTHETIC_IO_PORTS;

    uart.burst = (read_register(INTERRUPT_ID) & FIFO_WORKS) == FIFO_WORKS ? FIFO_BYTES : 1;
    return SYS_ERR_OK;
}

errval_t uart_share(void)
{
    return uart_exists() ? libos_cap_to_core(uart.ports, disp_get_core_id(), false, &own_ports)
                         : SYS_ERR_OK;
}

void uart_write(const char *text, size_t length)
{
    for (size_t i = 0; i < length && uart.burst != 0; i++) {
        if (i % uart.burst == 0 && !await_status(STATUS_HAS_ROOM))
            return;
        write_register(DATA, text[i]);
    }
}

bool uart_exists(void)
{
    return uart.burst != 0;
}

void uart_enable_interrupt(bool also_now)
{
    write_register(MODEM_CONTROL, read_register(MODEM_CONTROL) | MODEM_PASS_INTERRUPT);
    write_register(INTERRUPT_ENABLE, INTERRUPT_ON_DATA | (also_now ? INTERRUPT_ON_ROOM : 0));
}

bool uart_read(char *byte)
{
    uint8_t status = uart.burst != 0 ? read_register(LINE_STATUS) : STATUS_ABSENT;
    if (!(status & STATUS_HAS_DATA) || status == STATUS_ABSENT)
        return false;
    *byte = (char)read_register(DATA);
    return true;
}

void uart_drain(void)
{
    if (uart.burst != 0)
        await_status(STATUS_IDLE);
}
