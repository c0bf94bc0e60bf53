/* Checks that end the program with their place, and a runner that names each test that passes. */
#ifndef CHAN_CHECK_H
#define CHAN_CHECK_H

#include <barrelfish/barrelfish.h>

#define CHECK(condition) ((condition) ? (void)0 : USER_PANIC("not true: %s", #condition))
#define CHECK_ERROR(call, code) check_error(call, code, #call, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_ERROR(call, SYS_ERR_OK)
#define RUN(test) (test(), (void)printf("ok %s\n", #test))

static inline void check_error(errval_t err, enum err_code code, const char *call, const char *file,
                               int line)
{
    if (err_no(err) != code) {
        err_print_calltrace(err);
        USER_PANIC("%s:%d: %s: expected %s", file, line, call, err_getcode(code));
    }
}

static inline genpaddr_t base_of(struct capref cap)
{
    struct capability identity;
    CHECK_OK(cap_direct_identify(cap, &identity));
    return get_address(&identity);
}

static inline bool is_empty(struct capref cap)
{
    struct capability identity;
    return err_no(cap_direct_identify(cap, &identity)) == SYS_ERR_CAP_NOT_FOUND;
}

static inline struct capref new_frame(void)
{
    struct capref frame;
    CHECK_OK(frame_alloc(&frame, BASE_PAGE_SIZE, NULL));
    return frame;
}

static inline genpaddr_t free_bytes(void)
{
    genpaddr_t available, total;
    CHECK_OK(ram_available(&available, &total));
    return available;
}

#endif
