/* Puts the processor's exceptions into words. */
#include "report.h"

#include "servers.h"

#include <barrelfish/barrelfish.h>
#include <driftfish/spawn.h>
#include <driftfish/system/runtime.h>

#define VECTOR_PAGE_FAULT 14
#define FAULT_PRESENT BIT(0)
#define FAULT_WRITE BIT(1)
#define FAULT_FETCH BIT(4)

static const char *exception_name(uint32_t vector)
{
    static const char *const names[] = {
        [0] = "division by zero or overflow",
        [1] = "debug trap",
        [3] = "breakpoint",
        [4] = "overflow trap",
        [6] = "invalid instruction",
        [12] = "stack segment fault",
        [13] = "general protection fault (bad address or privileged instruction)",
        [16] = "floating-point exception",
        [17] = "unaligned access",
        [19] = "vector floating-point exception",
    };
    return vector < ARRAY_LENGTH(names) && names[vector] ? names[vector] : "processor exception";
}

/* What the domain's library has found out about a page fault. */
static const char *reason_of(uint64_t code)
{
    const bool is_stack = code & STOP_CODE_STACK_GROWTH;
    if (code & STOP_CODE_NO_QUOTA)
        return is_stack ? "out of memory for the stack to grow (its quota is used up), "
                        : "out of memory (its quota is used up), ";
    if (code & STOP_CODE_NO_MEMORY)
        return is_stack ? "out of memory for the stack to grow, " : "out of memory, ";
    return code & STOP_CODE_STACK_OVERFLOW ? "stack overflow, " : "";
}

static void describe_fault(char *text, size_t size, const struct dispatcher_stop *stop)
{
    if (stop->vector != VECTOR_PAGE_FAULT) {
        snprintf(text, size, "%s, vector %" PRIu32, exception_name(stop->vector), stop->vector);
        return;
    }
    const char *access = stop->code & FAULT_WRITE ? "write to" : "read of";
    snprintf(text, size, "%spage fault, %s %s address 0x%" PRIx64, reason_of(stop->code),
             stop->code & FAULT_FETCH ? "execution of" : access,
             stop->code & FAULT_PRESENT ? "protected" : "unmapped", stop->address);
}

uint8_t report_stop(const char *name, const struct dispatcher_stop *stop)
{
    if (stop->cause == STOP_EXITED)
        return (uint8_t)stop->code;
    if (stop->cause == STOP_KILLED)
        return SPAWN_STATUS_KILLED;

    char cause[160], text[256];
    if (stop->cause == STOP_FAULTED) {
        describe_fault(cause, sizeof(cause), stop);
        snprintf(text, sizeof(text),
                 "%s on core %u stopped: %s, instruction pointer 0x%" PRIx64 "\n", name,
                 disp_get_core_id(), cause, stop->rip);
    } else {
        snprintf(text, sizeof(text),
                 "%s on core %u stopped: its root CNode, root page table or dispatcher frame was "
                 "revoked\n",
                 name, disp_get_core_id());
    }
    servers_reach_console();
    sys_print(text, sizeof(text));
    return SPAWN_STATUS_FAULTED;
}
