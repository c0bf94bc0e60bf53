/* Surviving a fault on memory that another domain has taken away. */
#include "pool.h"

#include <barrelfish/except.h>

struct guard {
    uintptr_t base;
    size_t bytes;
    struct guard *outer;
    exception_handler_fn outer_handler;
    void *landing[5]; /* as __builtin_setjmp() wants it */
};

static __thread struct guard *innermost;

static __attribute__((noreturn, noinline)) void escape(struct guard *guard)
{
    __builtin_longjmp(guard->landing, 1);
}

static void on_exception(enum exception_type type, int subtype, void *address,
                         arch_registers_state_t *registers)
{
    exception_handler_fn programs = NULL;
    for (struct guard *guard = innermost; guard; guard = guard->outer) {
        if (type == EXCEPT_PAGEFAULT && (uintptr_t)address - guard->base < guard->bytes) {
            registers->rip = (uintptr_t)escape;
            registers->rdi = (uintptr_t)guard;
            return;
        }
        programs = guard->outer_handler;
    }
    if (programs)
        programs(type, subtype, address, registers);
    else /* the instruction faults again, and that stops the program as usual */
        thread_set_exception_handler(NULL, NULL, NULL, NULL, NULL, NULL);
}

static bool leave(const struct guard *guard, bool has_finished)
{
    innermost = guard->outer;
    thread_set_exception_handler(guard->outer_handler, NULL, NULL, NULL, NULL, NULL);
    return has_finished;
}

bool libbulk_guard(const void *base, size_t bytes, void (*access)(void *arg), void *arg)
{
    struct guard guard = {.base = (uintptr_t)base, .bytes = bytes, .outer = innermost};
    thread_set_exception_handler(on_exception, &guard.outer_handler, NULL, NULL, NULL, NULL);
    innermost = &guard;
    if (__builtin_setjmp(guard.landing))
        return leave(&guard, false);
    access(arg);
    return leave(&guard, true);
}
