/* The CPU driver's trace points. */
#ifndef KERNEL_TRACE_H
#define KERNEL_TRACE_H

#include "core.h"
#include <barrelfish_kpi/trace.h>

ALWAYS_INLINE void trace_point(struct core *core, enum trace_system_event event, uint32_t argument)
{
    if (unlikely(core->config.trace))
        trace_buffer_add(core->config.trace, TRACE_SUBSYS_SYSTEM, event, argument);
}

/* The same about a dispatcher, or none. */
ALWAYS_INLINE void trace_dispatcher(struct core *core, enum trace_system_event event,
                                    const struct dcb *dcb)
{
    if (unlikely(core->config.trace))
        trace_point(core, event, dcb ? (uint32_t)(virt_to_phys(dcb) / OBJSIZE_DISPATCHER) : 0);
}

/* `core->sched.current` has changed. */
ALWAYS_INLINE void trace_switch(struct core *core)
{
    if (likely(!core->config.trace))
        return;
    const struct dcb *dcb = core->sched.current;
    trace_dispatcher(core, dcb == core->sched.monitor ? TRACE_SYSTEM_MONITOR : TRACE_SYSTEM_RUN,
                     dcb);
}

#endif
