/* Diagnostics that take no stdio lock and keep each message in one piece. */
#include "../vm/pages.h"

#include <barrelfish/barrelfish.h>
#include <barrelfish/sys_debug.h>
#include <stdarg.h>

#define MESSAGE_MAX 1024
#define FLUSH_BYTES (64UL * 1024 * 1024)

struct message {
    size_t length;
    char text[MESSAGE_MAX];
};

static void append_list(struct message *message, const char *format, va_list arguments)
{
    size_t room = sizeof message->text - message->length;
    int length = vsnprintf(message->text + message->length, room, format, arguments);
    if (length < 0)
        return;
    message->length += MIN((size_t)length, room - 1);
    /* What was cut off probably ended the line. */
    if ((size_t)length >= room)
        message->text[message->length - 1] = '\n';
}

static __attribute__((format(printf, 2, 3))) void append(struct message *message,
                                                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_list(message, format, arguments);
    va_end(arguments);
}

void debug_printf(const char *format, ...)
{
    struct message message;
    message.length = 0;
    append(&message, "%s.%u.%lu: ", disp_name(), disp_get_core_id(), thread_id());
    va_list arguments;
    va_start(arguments, format);
    append_list(&message, format, arguments);
    va_end(arguments);
    terminal_write(message.text, message.length);
}

void err_print_calltrace(errval_t err)
{
    struct message message;
    message.length = 0;
    do {
        append(&message, "  %s: %s\n", err_getcode(err), err_getstring(err));
        err = err_pop(err);
    } while (err != 0);
    terminal_write(message.text, message.length);
}

static void report(const char *kind, const char *file, const char *function, int line,
                   const char *format, va_list arguments)
{
    struct message message;
    message.length = 0;
    append(&message, "%s.%u: %s in %s() at %s:%d", disp_name(), disp_get_core_id(), kind, function,
           file, line);
    if (format) {
        append(&message, ": ");
        append_list(&message, format, arguments);
    }
    if (message.text[message.length - 1] != '\n')
        append(&message, "\n");
    terminal_write(message.text, message.length);
}

void debug_err(const char *file, const char *function, int line, errval_t err, const char *format,
               ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(err_is_ok(err) ? "success" : "error", file, function, line, format, arguments);
    va_end(arguments);
    if (err_is_fail(err))
        err_print_calltrace(err);
}

void user_panic_fn(const char *file, const char *function, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report("panic", file, function, line, format, arguments);
    va_end(arguments);
    abort();
}

/* Only the kernel could run wbinvd, which would let any program stall every core. */
errval_t sys_debug_flush_cache(void)
{
    for (size_t bytes = FLUSH_BYTES; bytes >= LARGE_PAGE_SIZE; bytes /= 2) {
        char *buffer = libos_block_pages(bytes, 0);
        if (!buffer)
            continue;
        for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_SIZE)
            (void)((volatile char *)buffer)[offset];
        libos_pages_free(buffer);
        return SYS_ERR_OK;
    }
    return LIB_ERR_MALLOC_FAIL;
}

errval_t sys_debug_get_tsc_per_ms(cycles_t *ret)
{
    *ret = libos_start.tsc_per_ms;
    return SYS_ERR_OK;
}

errval_t sys_debug_get_mdb_size(size_t *ret)
{
    struct sysret count = kpi_syscall1(SYSCALL_COUNT_CAPS, 0);
    *ret = count.value;
    return count.error;
}
