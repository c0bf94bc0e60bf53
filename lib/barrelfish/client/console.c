/* Text for the console server. What cannot reach it goes to the kernel log. */
#include "../cap/slots.h"
#include "client.h"

#include <driftfish/console.h>
#include <if/sys_console_defs.h>

#define WRITE_MAX 1024

/* Enough for the binding and its mapping, in a program whose first words are that it has run out.
 */
#define RESERVED_SLOTS 8

static PER_CORE BINDING_STORAGE(struct sys_console_binding) storage;
static PER_CORE struct {
    struct thread_mutex lock;
    struct sys_console_binding *server;
    bool is_binding, has_unfinished_line;
    struct capref reserved[RESERVED_SLOTS];
    size_t reserved_count;
} console;

/* Binding maps memory, and whatever that prints must not start another binding. */
static bool connect_to_server(void)
{
    if (console.server || console.is_binding)
        return console.server != NULL;
    void *head;
    console.is_binding = true;
    while (console.reserved_count > 0)
        libos_slot_release(console.reserved[--console.reserved_count]);
    if (err_is_ok(libos_bind_for_calls(&sys_console_flounder_interface,
                                       system_service_iref(0, SERVICE_CONSOLE), &storage, &head))) {
        sys_console_rpc_client_init(head);
        console.server = head;
    }
    console.is_binding = false;
    return console.server != NULL;
}

static void write_to_log(const char *text, size_t length)
{
    for (size_t done = 0; done < length; done += SYSCALL_LOG_MAX)
        kpi_syscall2(SYSCALL_LOG, (uintptr_t)text + done, MIN(length - done, SYSCALL_LOG_MAX));
}

static void write_text(const char *text, size_t length)
{
    thread_mutex_lock_nested(&console.lock);
    for (size_t done = 0; done < length; done += WRITE_MAX) {
        /* Reading the text can fault into a handler that prints, so do it before the call. */
        char piece[WRITE_MAX];
        size_t size = MIN(length - done, WRITE_MAX);
        memcpy(piece, text + done, size);
        if (connect_to_server() &&
            err_is_ok(console.server->rpc_tx_vtbl.write(console.server, piece, size)))
            console.has_unfinished_line = piece[size - 1] != '\n';
        else
            write_to_log(piece, size);
    }
    thread_mutex_unlock(&console.lock);
}

/* The server would notice our end too, but perhaps after the text of whoever waited for it. */
static void flush_line(void)
{
    if (console.has_unfinished_line)
        console.server->rpc_tx_vtbl.flush(console.server, false);
}

void libos_console_client_start(void)
{
    driftfish_services.console_write = write_text;
    driftfish_services.console_flush = flush_line;
    while (console.reserved_count < RESERVED_SLOTS &&
           err_is_ok(slot_alloc(&console.reserved[console.reserved_count])))
        console.reserved_count++;
}

/* For the calls that may wait, during which other threads must be able to print. */
static bool is_connected(void)
{
    thread_mutex_lock_nested(&console.lock);
    bool connected = connect_to_server();
    thread_mutex_unlock(&console.lock);
    return connected;
}

#define CALL_SERVER(call, ...)                                                        \
    (is_connected() ? console.server->rpc_tx_vtbl.call(console.server, ##__VA_ARGS__) \
                    : FLOUNDER_ERR_BIND_REFUSED)

errval_t driftfish_console_drain(void)
{
    return CALL_SERVER(flush, true);
}

errval_t driftfish_console_read(char *text, size_t *length, bool raw)
{
    char piece[WRITE_MAX];
    errval_t err =
        *length == 0 ? SYS_ERR_OK : CALL_SERVER(read, raw, MIN(*length, WRITE_MAX), piece, length);
    if (err_is_ok(err))
        memcpy(text, piece, *length);
    return err;
}

bool driftfish_console_is_terminal(void)
{
    bool answer;
    return err_is_ok(CALL_SERVER(is_terminal, &answer)) && answer;
}

errval_t driftfish_console_await_interrupt(void)
{
    return CALL_SERVER(await_interrupt);
}

errval_t driftfish_console_review(bool repeat)
{
    return CALL_SERVER(review, repeat);
}
