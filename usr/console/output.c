/* The launcher takes bytes as they are. A terminal needs a carriage return before each newline. */
#include "output.h"

#include "display.h"
#include "keyboard.h"
#include "setup.h"
#include "uart.h"
#include <barrelfish/barrelfish.h>

#define TRANSCRIPT_BYTES (1UL << 20)

static bool is_launched;
static struct thread_mutex lock;

/* The latest text, for whoever attaches to the serial port after the run. */
static char *transcript;
static uint64_t transcript_end;

errval_t output_start(void)
{
    struct boot_console *setup;
    errval_t err = vspace_map_one_frame((void **)&setup, ROUND_UP(sizeof *setup, BASE_PAGE_SIZE),
                                        CONSOLE_CAP(CONSOLE_SLOT_SETUP), NULL, NULL);
    if (err_is_ok(err) && setup->port != 0)
        err = uart_start(CONSOLE_CAP(CONSOLE_SLOT_UART), setup->is_launched);
    if (err_is_fail(err))
        return err;
    is_launched = setup->is_launched;
    if (setup->port != 0 && !setup->turns_off)
        transcript = malloc(TRANSCRIPT_BYTES);
    if (setup->screen.base == 0)
        return SYS_ERR_OK;
    keyboard_start();
    err = display_start(&setup->screen, CONSOLE_CAP(CONSOLE_SLOT_SCREEN));
    return setup->port != 0 ? SYS_ERR_OK : err;
}

bool output_is_launched(void)
{
    return is_launched;
}

void output_lock(void)
{
    thread_mutex_lock_nested(&lock);
}

void output_unlock(void)
{
    thread_mutex_unlock(&lock);
}

static void send(const char *text, size_t length)
{
    for (const char *newline; !is_launched && (newline = memchr(text, '\n', length));) {
        size_t before = (size_t)(newline - text);
        uart_write(text, before);
        uart_write("\r\n", 2);
        text += before + 1;
        length -= before + 1;
    }
    uart_write(text, length);
}

void output_write(const char *text, size_t length)
{
    display_write(text, length);
    for (size_t i = 0; transcript && i < length; i++)
        transcript[transcript_end++ % TRANSCRIPT_BYTES] = text[i];
    send(text, length);
}

void output_review(bool repeat)
{
    output_lock();
    if (!repeat) {
        display_review();
    } else if (transcript) {
        size_t next = transcript_end % TRANSCRIPT_BYTES;
        if (transcript_end >= TRANSCRIPT_BYTES)
            send(transcript + next, TRANSCRIPT_BYTES - next);
        send(transcript, next);
    }
    output_unlock();
}
