/* The kernel log, on the second serial port or else the first, and the ways in which a run ends.
 * The launcher reads the "exit" and "panic" lines. */
#include "arch/x86_64/arch.h"

#include <stdarg.h>

#define CONSOLE_PORT 0x3f8
#define LOG_PORT 0x2f8
#define EXIT_PORT 0xf4
#define EXIT_VALUE 0x10

enum {
    UART_DATA,
    UART_INTERRUPTS,
    UART_FIFO,
    UART_LINE,
    UART_MODEM,
    UART_STATUS,
    UART_SCRATCH = 7
};
#define STATUS_ROOM 0x20
#define STATUS_ALL_SENT 0x40

/* A poll takes about a microsecond. A port that needs more than these is stuck. */
#define UART_POLLS 2000000U
#define LOG_TURN_POLLS 20000000U

static uint16_t port;
static bool is_stuck;

static void open_port(void)
{
    x86_out8(LOG_PORT + UART_SCRATCH, 0x5a);
    port = x86_in8(LOG_PORT + UART_SCRATCH) == 0x5a ? LOG_PORT : CONSOLE_PORT;
    if (cpu.machine.info)
        return;
    /* The first core, before the others start: 115200 baud, 8N1, no interrupts. */
    static const uint8_t settings[][2] = {{UART_LINE, 0x80},    {UART_DATA, 1},
                                          {UART_INTERRUPTS, 0}, {UART_LINE, 3},
                                          {UART_INTERRUPTS, 0}, {UART_MODEM, 3}};
    for (unsigned i = 0; i < ARRAY_LENGTH(settings); i++)
        x86_out8(port + settings[i][0], settings[i][1]);
}

static bool await_status(uint16_t uart, uint8_t status)
{
    for (unsigned polls = 0; polls < UART_POLLS; polls++) {
        if (x86_in8(uart + UART_STATUS) & status)
            return true;
        x86_pause();
    }
    return false;
}

static void put(char character)
{
    is_stuck = is_stuck || !await_status(port, STATUS_ROOM);
    x86_out8(port + UART_DATA, (uint8_t)character);
}

static void put_text(const char *text)
{
    while (*text != '\0')
        put(*text++);
}

static void put_number(uint64_t value, unsigned base)
{
    char digits[20];
    unsigned count = 0;
    do
        digits[count++] = "0123456789abcdef"[value % base];
    while ((value /= base) != 0);
    put_text(base == 16 ? "0x" : "");
    while (count > 0)
        put(digits[--count]);
}

/* Cores take turns at the one port, but never wait for ever: its owner may have crashed. */
static void begin_line(void)
{
    uint32_t *owner = cpu.machine.log_owner;
    for (unsigned polls = 0; owner && polls < LOG_TURN_POLLS; polls++) {
        uint32_t seen = 0;
        if (__atomic_compare_exchange_n(owner, &seen, cpu.id + 1U, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED) ||
            seen == cpu.id + 1U)
            break;
        x86_pause();
    }
    if (port == 0)
        open_port();
}

static void end_line(void)
{
    put('\n');
    if (cpu.machine.log_owner)
        __atomic_store_n(cpu.machine.log_owner, 0, __ATOMIC_RELEASE);
}

static void put_line(const char *prefix, const char *format, va_list arguments)
{
    begin_line();
    put_text(prefix);
    for (; *format != '\0'; format++) {
        if (*format != '%')
            put(*format);
        else if (*++format == 's')
            put_text(va_arg(arguments, const char *));
        else if (*format == 'u')
            put_number(va_arg(arguments, unsigned), 10);
        else
            put_number(va_arg(arguments, uint64_t), *++format == 'x' ? 16 : 10);
    }
    end_line();
}

void log_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_line("driftfish: ", format, arguments);
    va_end(arguments);
}

void platform_log(struct core *core, const char *text, size_t length)
{
    begin_line();
    put_text("core ");
    put_number(core->config.id, 10);
    put_text(": ");
    length -= length > 0 && text[length - 1] == '\n';
    for (size_t i = 0; i < length; i++)
        put((unsigned char)text[i] < ' ' ? ' ' : text[i]);
    end_line();
}

static _Noreturn void halt(void)
{
    await_status(port, STATUS_ALL_SENT);
    x86_out8(EXIT_PORT, EXIT_VALUE);
    for (;;)
        __asm__ volatile("cli; hlt");
}

void panic(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_line("driftfish: panic: ", format, arguments);
    va_end(arguments);
    halt();
}

void platform_power_off(unsigned status)
{
    await_status(CONSOLE_PORT, STATUS_ALL_SENT);
    trace_dump();
    log_line("exit %u", status);
    halt();
}

void platform_system_domain_stopped(struct core *core, const char *name,
                                    const struct dispatcher_stop *stop)
{
    if (stop->cause == STOP_FAULTED) {
        panic("%s on core %u: exception %u, code %lx, at ip %lx, address %lx", name,
              core->config.id, stop->vector, stop->code, stop->rip, stop->address);
    }
    panic("%s on core %u stopped, with status %lu; --verbose may say why", name, core->config.id,
          stop->code);
}
