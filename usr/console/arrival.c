/* Firmware does not always say where an interrupt goes, so a device is polled until its interrupt
 * has been seen once. The UART is made to raise one at the start. */
#include "arrival.h"

#include "keyboard.h"
#include "output.h"
#include "setup.h"
#include "uart.h"
#include <barrelfish/barrelfish.h>
#include <barrelfish/deferred.h>
#include <driftfish/device.h>

#define POLL_MIN_US 20
#define POLL_MAX_US 10000

static struct source {
    struct device_interrupt *interrupt;
    bool is_polled;
} serial, keys;

static void (*waiting)(void);
static struct deferred_event poll_event;
static delayus_t poll_delay;

static void run_waiting(void *unused)
{
    (void)unused;
    void (*look)(void) = waiting;
    waiting = NULL;
    deferred_event_cancel(&poll_event);
    if (look)
        look();
}

static void take_interrupt(void *arg)
{
    struct source *source = arg;
    if (source == &serial && source->is_polled)
        uart_enable_interrupt(false);
    source->is_polled = false;
    device_interrupt_register(source->interrupt, get_default_waitset(),
                              MKCLOSURE(take_interrupt, source));
    run_waiting(NULL);
}

static void start_source(struct source *source, enum console_slot irq)
{
    source->is_polled = true;
    if (err_is_ok(device_interrupt_connect(CONSOLE_CAP(irq), &source->interrupt))) {
        device_interrupt_register(source->interrupt, get_default_waitset(),
                                  MKCLOSURE(take_interrupt, source));
    }
}

static void start_once(void)
{
    static bool has_started;
    if (has_started)
        return;
    has_started = true;
    if (uart_exists())
        start_source(&serial, CONSOLE_SLOT_UART_IRQ);
    if (serial.interrupt)
        uart_enable_interrupt(true);
    /* The launcher's machine has a keyboard that nobody can type on. */
    if (keyboard_exists() && !output_is_launched())
        start_source(&keys, CONSOLE_SLOT_KEYBOARD_IRQ);
}

static void poll_after(delayus_t delay)
{
    deferred_event_cancel(&poll_event);
    deferred_event_register(&poll_event, get_default_waitset(), delay,
                            MKCLOSURE(run_waiting, NULL));
}

void arrival_look_now(void (*look)(void))
{
    start_once();
    waiting = look;
    poll_delay = POLL_MIN_US;
    poll_after(0);
}

void arrival_await(void (*look)(void), bool had_bytes)
{
    waiting = look;
    poll_delay = had_bytes ? POLL_MIN_US : MIN(2 * poll_delay, POLL_MAX_US);
    if (serial.is_polled || keys.is_polled)
        poll_after(poll_delay);
}
