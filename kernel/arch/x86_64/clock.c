/* Finding out how fast the time stamp counter and the local APIC's timer run. */
#include "arch/x86_64/arch.h"

#define PM_TIMER_HZ 3579545UL
#define PM_TIMER_MASK 0xffffffU
#define MEASURED_TICKS (PM_TIMER_HZ / 200)
#define SAMPLE_TRIES 8
#define DELAY_SPINS 2000

struct sample {
    uint64_t tsc;
    uint32_t pm_timer, apic;
};

/* The three clocks at one moment: the tightest of a few tries, because firmware or a host can take
 * the processor away at any time. */
static struct sample take_sample(uint16_t port)
{
    struct sample best = {0};
    uint64_t best_width = UINT64_MAX;
    for (unsigned i = 0; i < SAMPLE_TRIES; i++) {
        struct sample sample = {.tsc = x86_rdtsc()};
        sample.pm_timer = platform_io_read(port, 4);
        sample.apic = apic_count();
        uint64_t width = x86_rdtsc() - sample.tsc;
        if (width < best_width) {
            best = sample;
            best_width = width;
        }
    }
    return best;
}

void clock_calibrate(uint16_t pm_timer_port, uint64_t *tsc_per_ms, uint64_t *timer_per_tsc)
{
    /* The PM timer wraps, and the APIC's runs out, after some seconds: measure again then. */
    struct sample first, last;
    uint64_t ticks;
    do {
        apic_start_counting();
        first = take_sample(pm_timer_port);
        do {
            for (unsigned i = 0; i < DELAY_SPINS; i++)
                __asm__ volatile("");
            last = take_sample(pm_timer_port);
            ticks = (last.pm_timer - first.pm_timer) & PM_TIMER_MASK;
        } while (ticks < MEASURED_TICKS && last.apic != 0);
        if (ticks == 0)
            panic("the ACPI PM timer does not run");
    } while (last.apic == 0);

    uint64_t tsc = last.tsc - first.tsc;
    *tsc_per_ms = (tsc * PM_TIMER_HZ + ticks * 500) / (ticks * 1000);
    *timer_per_tsc = ((uint64_t)(first.apic - last.apic) << 32) / tsc;
}
