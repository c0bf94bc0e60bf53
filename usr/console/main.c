/* The console server: prints all domains' text, and never puts two writers on one line.
 *
 * An unfinished line is held until its newline, its writer's end or a second of silence. If another
 * writer prints after it has come out, a newline goes in between. */
#include "input.h"
#include "output.h"
#include "reserve.h"
#include "uart.h"

#include <driftfish/binding.h>
#include <driftfish/runtime.h>
#include <if/sys_console_defs.h>
#include <sys/queue.h>

#define SILENCE_US 1000000
#define HELD_BYTES_MAX (64UL * 1024)

struct writer {
    LIST_ENTRY(writer) link;
    struct sys_console_binding *binding;
    uint64_t number;
    char *held;
    size_t held_bytes;
    struct deferred_event silence;
    struct input_client input;
};

static LIST_HEAD(, writer) writers;
static uint64_t last_writer_number;
static uint64_t line_owner; /* the number of whoever printed part of the current line, or 0 */

static void print(const struct writer *writer, const char *text, size_t length)
{
    if (length == 0)
        return;
    if (line_owner != 0 && line_owner != writer->number)
        output_write("\n", 1);
    output_write(text, length);
    line_owner = text[length - 1] == '\n' ? 0 : writer->number;
}

static void print_held(void *arg)
{
    struct writer *writer = arg;
    if (writer->held == NULL)
        return;
    deferred_event_cancel(&writer->silence);
    print(writer, writer->held, writer->held_bytes);
    free(writer->held);
    flounder_refund(writer->binding, writer->held_bytes);
    writer->held = NULL;
    writer->held_bytes = 0;
}

static void hold(struct writer *writer, const char *text, size_t length)
{
    size_t bytes = writer->held_bytes + length;
    bool may_hold = bytes <= HELD_BYTES_MAX && err_is_ok(flounder_charge(writer->binding, length));
    char *held = may_hold ? realloc(writer->held, bytes) : NULL;
    if (held == NULL) {
        flounder_refund(writer->binding, may_hold ? length : 0);
        print_held(writer);
        print(writer, text, length);
        return;
    }
    memcpy(held + writer->held_bytes, text, length);
    writer->held = held;
    writer->held_bytes = bytes;
    deferred_event_cancel(&writer->silence);
    deferred_event_register(&writer->silence, get_default_waitset(), SILENCE_US,
                            MKCLOSURE(print_held, writer));
}

static errval_t handle_write(struct sys_console_binding *b, const char *text, size_t length)
{
    size_t whole_lines = length;
    while (whole_lines > 0 && text[whole_lines - 1] != '\n')
        whole_lines--;
    if (whole_lines > 0) {
        print_held(b->st);
        print(b->st, text, whole_lines);
    }
    if (whole_lines < length)
        hold(b->st, text + whole_lines, length - whole_lines);
    return SYS_ERR_OK;
}

static errval_t handle_flush(struct sys_console_binding *b, bool everyone)
{
    print_held(b->st);
    if (everyone) {
        for (struct writer *writer = LIST_FIRST(&writers); writer; writer = LIST_NEXT(writer, link))
            print_held(writer);
        uart_drain();
    }
    return SYS_ERR_OK;
}

void console_echo(const char *text, size_t length)
{
    output_write(text, length);
    if (text[length - 1] == '\n')
        line_owner = 0;
}

static errval_t handle_read(struct sys_console_binding *b, bool raw, uint32_t most, char *text,
                            size_t *length)
{
    (void)text, (void)length;
    struct writer *writer = b->st;
    print_held(writer); /* its prompt */
    return input_defer_read(&writer->input, raw, most);
}

static errval_t handle_await_interrupt(struct sys_console_binding *b)
{
    return input_defer_interrupt(&((struct writer *)b->st)->input);
}

static errval_t handle_is_terminal(struct sys_console_binding *b, bool *answer)
{
    (void)b;
    *answer = input_is_terminal();
    return SYS_ERR_OK;
}

static errval_t handle_review(struct sys_console_binding *b, bool repeat)
{
    print_held(b->st);
    output_review(repeat);
    return SYS_ERR_OK;
}

static void drop_writer(struct sys_console_binding *b, errval_t reason)
{
    (void)reason;
    struct writer *writer = b->st;
    print_held(writer);
    input_forget(&writer->input);
    LIST_REMOVE(writer, link);
    free(writer);
    b->control(b, IDC_CONTROL_TEARDOWN);
    reserve_refill();
}

static errval_t admit_writer(void *st, struct sys_console_binding *b)
{
    (void)st;
    struct writer *writer = calloc(1, sizeof(*writer));
    if (writer == NULL)
        return LIB_ERR_MALLOC_FAIL;
    writer->binding = writer->input.binding = b;
    writer->number = ++last_writer_number;
    deferred_event_init(&writer->silence);
    LIST_INSERT_HEAD(&writers, writer, link);
    b->st = writer;
    b->rpc_rx_vtbl =
        (struct sys_console_rpc_rx_vtbl){handle_write,       handle_flush,           handle_read,
                                         handle_is_terminal, handle_await_interrupt, handle_review};
    b->error_handler = drop_writer;
    return SYS_ERR_OK;
}

/* The devices come as setup.h says. The argument "pipe" says that no terminal is behind them. */
int main(int argc, char *argv[])
{
    input_start(argc < 2 || strcmp(argv[1], "pipe") != 0);
    ram_stop_caching();
    driftfish_services.console_write = NULL; /* its own text goes to the kernel log */
    errval_t err = output_start();
    if (err_is_ok(err))
        err = reserve_start();
    if (err_is_ok(err))
        err = sys_console_export(NULL, NULL, admit_writer, get_default_waitset(),
                                 IDC_EXPORT_FLAG_SERVICE(SERVICE_CONSOLE));
    if (err_is_fail(err))
        USER_PANIC_ERR(err, "cannot start the console");
    messages_handler_loop();
}
