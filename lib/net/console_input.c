/* The console cannot be asked whether it has input, so for poll() a thread reads ahead. */
#include "socket.h"

#include <driftfish/console.h>

#define AHEAD_BYTES 1024

static struct {
    enum { AHEAD_NO_READER, AHEAD_IDLE, AHEAD_READING, AHEAD_READY } state;
    struct thread_sem wanted;
    struct thread_cond arrived;
    size_t first, end; /* equal at the end of the input */
    char text[AHEAD_BYTES];
} ahead;

static int read_ahead(void *unused)
{
    (void)unused;
    for (;;) {
        thread_sem_wait(&ahead.wanted);
        size_t length = sizeof ahead.text;
        errval_t err = driftfish_console_read(ahead.text, &length, false);
        files_enter();
        ahead.first = 0;
        ahead.end = err_is_ok(err) ? length : 0;
        ahead.state = AHEAD_READY;
        thread_cond_broadcast(&ahead.arrived);
        libnet_wake(&libnet_pollers);
        files_leave(0);
    }
    return 0;
}

static int take_what_was_read(void *buffer, size_t bytes)
{
    while (ahead.state == AHEAD_READING)
        thread_cond_wait(&ahead.arrived, &libos_files_lock);
    if (ahead.state != AHEAD_READY)
        return -EAGAIN;
    bytes = MIN(bytes, ahead.end - ahead.first);
    memcpy(buffer, ahead.text + ahead.first, bytes);
    ahead.first += bytes;
    if (ahead.first == ahead.end)
        ahead.state = AHEAD_IDLE;
    return (int)bytes;
}

bool libnet_console_has_input(void)
{
    /* Where nothing can wake the poller, it had better block in read(). */
    if (!libnet_claim_core())
        return true;
    if (ahead.state == AHEAD_NO_READER) {
        if (!libnet_start_helper(read_ahead))
            return true;
        libos_read_ahead = take_what_was_read;
        ahead.state = AHEAD_IDLE;
    }
    if (ahead.state == AHEAD_IDLE) {
        ahead.state = AHEAD_READING;
        thread_sem_post(&ahead.wanted);
    }
    return ahead.state == AHEAD_READY;
}
