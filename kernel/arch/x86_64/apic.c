/* The local APIC: its timer, and interrupts to other cores. */
#include "arch/x86_64/arch.h"
#include "ipc/lmp.h"

enum {
    REGISTER_PRIORITY = 0x80,
    REGISTER_END_OF_INTERRUPT = 0xb0,
    REGISTER_SPURIOUS = 0xf0,
    REGISTER_COMMAND = 0x300,
    REGISTER_DESTINATION = 0x310,
    REGISTER_TIMER = 0x320,
    REGISTER_LINT0 = 0x350,
    REGISTER_LINT1 = 0x360,
    REGISTER_INITIAL_COUNT = 0x380,
    REGISTER_CURRENT_COUNT = 0x390,
    REGISTER_DIVIDER = 0x3e0,
};

#define APIC_ENABLE 0x100
#define MASKED 0x10000
#define DELIVER_AS_NMI 0x400
#define DIVIDE_BY_1 0xb
#define COMMAND_INIT 0x4500
#define COMMAND_STARTUP 0x4600
#define COMMAND_PENDING 0x1000
#define PIC_MASK_PORTS \
    {                  \
        0x21, 0xa1     \
    }
#define STARTUP_PAUSES_PER_MS 5

static volatile char *registers;

static inline volatile uint32_t *apic_register(unsigned offset)
{
    return (volatile uint32_t *)(registers + offset);
}

void apic_init(volatile void *address)
{
    static const uint16_t pic_masks[] = PIC_MASK_PORTS;
    for (unsigned i = 0; cpu.id == 0 && i < ARRAY_LENGTH(pic_masks); i++)
        x86_out8(pic_masks[i], 0xff);
    registers = address;
    *apic_register(REGISTER_SPURIOUS) = APIC_ENABLE | VECTOR_SPURIOUS;
    *apic_register(REGISTER_PRIORITY) = 0;
    *apic_register(REGISTER_LINT0) = MASKED;
    *apic_register(REGISTER_LINT1) = address == (void *)APIC_ADDRESS ? DELIVER_AS_NMI : MASKED;
    *apic_register(REGISTER_DIVIDER) = DIVIDE_BY_1;
    *apic_register(REGISTER_INITIAL_COUNT) = 0;
    *apic_register(REGISTER_TIMER) = VECTOR_TIMER;
}

void apic_end_interrupt(void)
{
    *apic_register(REGISTER_END_OF_INTERRUPT) = 0;
}

void apic_start_counting(void)
{
    *apic_register(REGISTER_TIMER) = MASKED | VECTOR_TIMER;
    *apic_register(REGISTER_INITIAL_COUNT) = UINT32_MAX;
}

uint32_t apic_count(void)
{
    return *apic_register(REGISTER_CURRENT_COUNT);
}

uint64_t platform_now(struct core *core)
{
    (void)core;
    return x86_rdtsc();
}

/* A time beyond the counter's reach fires early, and the scheduler sets it again. */
void platform_set_timer(struct core *core, uint64_t time)
{
    uint64_t now = platform_now(core);
    unsigned __int128 ticks =
        (unsigned __int128)(time > now ? time - now : 0) * cpu.machine.timer_per_tsc >> 32;
    uint32_t count = ticks < UINT32_MAX ? (uint32_t)ticks + 1 : UINT32_MAX;
    *apic_register(REGISTER_INITIAL_COUNT) = time != 0 ? count : 0;
}

/* The registers are uncached, so every earlier store is visible before the interrupt is. */
static void send(uint32_t apic_id, uint32_t command)
{
    __asm__ volatile("" ::: "memory");
    while (*apic_register(REGISTER_COMMAND) & COMMAND_PENDING)
        x86_pause();
    *apic_register(REGISTER_DESTINATION) = apic_id << 24;
    *apic_register(REGISTER_COMMAND) = command;
}

void apic_start_cores(const struct boot_info *info, genpaddr_t page)
{
    const uint32_t startup = COMMAND_STARTUP | (uint32_t)(page >> BASE_PAGE_BITS);
    const uint32_t commands[] = {COMMAND_INIT, startup, startup};
    for (unsigned step = 0; step < ARRAY_LENGTH(commands) && info->core_count > 1; step++) {
        uint64_t until = x86_rdtsc() + info->tsc_per_ms / STARTUP_PAUSES_PER_MS;
        while (step > 0 && x86_rdtsc() < until)
            x86_pause();
        for (unsigned core = 1; core < info->core_count; core++)
            send(info->cores[core].apic_id, commands[step]);
    }
}

void platform_wake_monitor(struct core *core, unsigned target)
{
    (void)core;
    send(cpu.machine.info->cores[target].apic_id, VECTOR_WAKE_MONITOR);
}

bool platform_notify(struct core *core, unsigned target, uint64_t endpoint)
{
    uint64_t *cells = cpu.machine.mailboxes[target].cells;
    for (unsigned i = 0; i < MAILBOX_CELLS; i++) {
        uint64_t empty = 0;
        if (__atomic_compare_exchange_n(&cells[(core->config.id + i) % MAILBOX_CELLS], &empty,
                                        endpoint, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
            send(cpu.machine.info->cores[target].apic_id, VECTOR_MAILBOX);
            return true;
        }
    }
    return false;
}

void apic_drain_mailbox(void)
{
    uint64_t *cells = cpu.machine.mailboxes[cpu.id].cells;
#pragma GCC unroll 16
    for (unsigned i = 0; i < MAILBOX_CELLS; i++) {
        if (__atomic_load_n(&cells[i], __ATOMIC_RELAXED) != 0)
            lmp_signal_name(&this_core, __atomic_exchange_n(&cells[i], 0, __ATOMIC_ACQUIRE));
    }
}

unsigned platform_irq_vector(unsigned irq)
{
    return VECTOR_FIRST_IRQ + irq;
}
