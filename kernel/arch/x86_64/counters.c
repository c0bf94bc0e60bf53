/* The architectural performance counters. They run freely, for the whole core, and user mode reads
 * them itself: so they are off unless the system is booted with the option `counters`. */
#include "arch/x86_64/arch.h"
#include "arch/x86_64/fixup.h"

#define MSR_FIRST_EVENT_SELECT 0x186
#define MSR_GLOBAL_CONTROL 0x38f
#define COUNT_IN_BOTH_MODES (BIT(16) | BIT(17) | BIT(22))

bool counters_start(void)
{
    static const uint16_t events[DRIFTFISH_COUNTERS] = {
        [DRIFTFISH_COUNTER_INSTRUCTIONS] = 0x00c0,
        [DRIFTFISH_COUNTER_CYCLES] = 0x003c,
        [DRIFTFISH_COUNTER_LLC_MISSES] = 0x412e,
        [DRIFTFISH_COUNTER_BRANCH_MISSES] = 0x00c5,
    };
    uint64_t running = 0;
    for (unsigned event = 0; event < DRIFTFISH_COUNTERS; event++) {
        struct driftfish_counter_source source = cpu.machine.features.counters[event];
        if (source.bits == 0)
            continue;
        if (!x86_try_write_msr(MSR_FIRST_EVENT_SELECT + source.selector,
                               events[event] | COUNT_IN_BOTH_MODES))
            return false;
        running |= BIT(source.selector);
    }
    /* The first version has no such register, and needs none. */
    x86_try_write_msr(MSR_GLOBAL_CONTROL, running);
    return true;
}
