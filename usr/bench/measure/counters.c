/* The architectural performance counters, as the timer's source of events. */
#include "collector.h"

#include "../harness.h"
#include <driftfish/processor.h>

static const enum driftfish_counter counters[EVENTS] = {
    [EVENT_INSTRUCTIONS] = DRIFTFISH_COUNTER_INSTRUCTIONS,
    [EVENT_CYCLES] = DRIFTFISH_COUNTER_CYCLES,
    [EVENT_LLC_MISSES] = DRIFTFISH_COUNTER_LLC_MISSES,
    [EVENT_BRANCH_MISSES] = DRIFTFISH_COUNTER_BRANCH_MISSES,
};

static struct driftfish_cpu cpu;
static unsigned counted;
static uint64_t at_start[EVENTS];

/* In reverse, so that instructions and cycles include the least of the reading. */
static void start(void)
{
    for (int event = EVENTS - 1; event >= 0; event--)
        at_start[event] = driftfish_counter_read(&cpu, counters[event]);
}

static void stop(struct event_counts *counts)
{
    for (int event = 0; event < EVENTS; event++) {
        counts->hundredths[event] =
            100 * driftfish_counter_since(&cpu, counters[event], at_start[event]);
    }
    counts->counted = counted;
}

void counters_start(void)
{
    static const struct event_source source = {start, stop};
    MUST(driftfish_cpu_describe(disp_get_core_id(), &cpu));
    for (int event = 0; event < EVENTS; event++)
        counted |= (unsigned)driftfish_counter_exists(&cpu, counters[event]) << event;
    if (counted)
        event_source = &source;
}
