/* The tour's domain on another core. */
#ifndef TOUR_GUEST_H
#define TOUR_GUEST_H

#include <barrelfish/barrelfish.h>

/* What a core writes, at its own index in the frame. */
#define SIGNATURE(core) (0xd21f7000U + (core))

/* Serve tour.if under this name, for ever. */
void guest_main(char *name);

/* Stop the program if a call fails. */
#define MUST(call)                                 \
    do {                                           \
        errval_t must_err = (call);                \
        if (err_is_fail(must_err))                 \
            USER_PANIC_ERR(must_err, "%s", #call); \
    } while (0)

#endif
