/* What all bulk transfer tests share. */
#include "check.h"

#include <barrelfish/except.h>
#include <setjmp.h>

char check_context[80];
static jmp_buf after_fault;

void check_error(errval_t err, enum err_code code, const char *call, const char *file, int line)
{
    if (err_no(err) != code) {
        err_print_calltrace(err);
        USER_PANIC("%s:%d: %s: %s: expected %s", file, line, check_context, call,
                   err_getcode(code));
    }
}

static void leave_fault(void)
{
    longjmp(after_fault, 1);
}

static void on_fault(enum exception_type type, int subtype, void *address,
                     arch_registers_state_t *registers)
{
    (void)subtype, (void)address;
    CHECK(type == EXCEPT_PAGEFAULT);
    registers->rip = (uintptr_t)leave_fault;
}

enum access probe(void *address)
{
    volatile enum access access = NO_ACCESS;
    CHECK_OK(thread_set_exception_handler(on_fault, NULL, NULL, NULL, NULL, NULL));
    if (setjmp(after_fault) == 0) {
        char byte = *(volatile char *)address;
        access = CAN_READ;
        *(volatile char *)address = byte;
        access = CAN_WRITE;
    }
    CHECK_OK(thread_set_exception_handler(NULL, NULL, NULL, NULL, NULL, NULL));
    return access;
}

void note_outcome(void *arg, errval_t err, struct bulk_channel *channel)
{
    struct outcome *outcome = arg;
    CHECK(channel != NULL);
    outcome->runs++;
    outcome->err = err;
}

uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (*state >> 33) % limit;
}

genpaddr_t free_bytes(void)
{
    genpaddr_t available, total;
    CHECK_OK(ram_available(&available, &total));
    return available;
}
