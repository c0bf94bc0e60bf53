/* Checks that end the program with their place, and a look at what the page tables allow. */
#ifndef BULK_CHECK_H
#define BULK_CHECK_H

#include <barrelfish/spawn_client.h>
#include <driftfish/bulk.h>
#include <driftfish/bulk_aggregate.h>
#include <driftfish/inspect.h>

/* What a failure's message says about the case in hand. */
extern char check_context[80];

#define CHECK(condition) \
    ((condition) ? (void)0 : USER_PANIC("%s: not true: %s", check_context, #condition))
#define CHECK_ERROR(call, code) check_error(call, code, #call, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_ERROR(call, SYS_ERR_OK)
void check_error(errval_t err, enum err_code code, const char *call, const char *file, int line);

#define AWAIT(condition) \
    while (!(condition)) \
    event_dispatch(get_default_waitset())

enum access { NO_ACCESS, CAN_READ, CAN_WRITE };

/* Try to read a byte and to write it back, surviving the faults. */
enum access probe(void *address);

/* The outcome of an asynchronous call. */
struct outcome {
    unsigned runs;
    errval_t err;
};

void note_outcome(void *outcome, errval_t err, struct bulk_channel *channel);

/* Make a call whose last argument, a continuation, is left out, and wait for the result. */
#define COMPLETE(function, ...)                                                       \
    ({                                                                                \
        struct outcome outcome = {0, SYS_ERR_OK};                                     \
        errval_t early = function(__VA_ARGS__, MK_BULK_CONT(note_outcome, &outcome)); \
        CHECK(outcome.runs == 0);                                                     \
        AWAIT(err_is_fail(early) || outcome.runs > 0);                                \
        err_is_fail(early) ? early : outcome.err;                                     \
    })

/* A seeded generator. */
uint64_t random_below(uint64_t *state, uint64_t limit);

genpaddr_t free_bytes(void);

#endif
