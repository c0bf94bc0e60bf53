/* Trace points compile, and record nothing. CONFIG_TRACE stays undefined. */
#ifndef TRACE_TRACE_H
#define TRACE_TRACE_H

#include <errors/errno.h>

/* The first two arguments are bare suffixes of names, so none is evaluated. */
#define TRACE(subsystem, event, argument) ((void)0)

/* Does nothing, and succeeds. */
static inline errval_t trace_event(uint16_t subsystem, uint16_t event, uint32_t argument)
{
    (void)subsystem, (void)event, (void)argument;
    return SYS_ERR_OK;
}

#endif
