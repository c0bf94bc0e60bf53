/* What the test programs share: checks, and a few calls that are expected to succeed.
 *
 * The first check that fails prints its place and ends the program. RUN() names each test that
 * passes, so that the host can tell how far a program came. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <barrelfish/barrelfish.h>
#include <barrelfish/spawn_client.h>
#include <driftfish/ram.h>
#include <errno.h>

#define KIB 1024L
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)
#define PAGE BASE_PAGE_SIZE

/* A test that loops over cases writes here which one it is at, for a failure's message. Weak, so
 * that the files of one program share it. */
__attribute__((weak)) char check_context[80];

#define CHECK(condition)   \
    ((condition) ? (void)0 \
                 : USER_PANIC("not true: %s (errno %d) %s", #condition, errno, check_context))

/* For calls that return an errval_t. */
#define CHECK_ERROR(call, code) check_error(call, code, #call, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_ERROR(call, SYS_ERR_OK)

/* For POSIX calls that are to return -1. */
#define CHECK_ERRNO(call, code) CHECK((errno = 0, (long)(call) == -1 && errno == (code)))

#define RUN(test) (test(), (void)printf("ok %s\n", #test))

#define AWAIT(condition) \
    while (!(condition)) \
    event_dispatch(get_default_waitset())

static inline void check_error(errval_t err, enum err_code code, const char *call, const char *file,
                               int line)
{
    if (err_no(err) != code) {
        err_print_calltrace(err);
        USER_PANIC("%s:%d: %s: expected %s %s", file, line, call, err_getcode(code), check_context);
    }
}

static inline int all_passed(void)
{
    printf("all passed\n");
    return EXIT_SUCCESS;
}

/* Whether `code` is among the causes of an error. */
static inline bool stack_has(errval_t err, enum err_code code)
{
    while (err != 0 && err_no(err) != code)
        err = err_pop(err);
    return err != 0;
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

static inline struct capref new_slot(void)
{
    struct capref slot;
    CHECK_OK(slot_alloc(&slot));
    return slot;
}

static inline struct capref new_ram(gensize_t bytes)
{
    struct capref ram;
    CHECK_OK(ram_alloc_exact(&ram, bytes, 0));
    return ram;
}

static inline struct capref new_frame(size_t bytes)
{
    struct capref frame;
    CHECK_OK(frame_alloc(&frame, bytes, NULL));
    return frame;
}

static inline genpaddr_t free_bytes(void)
{
    genpaddr_t available, total;
    CHECK_OK(ram_available(&available, &total));
    return available;
}

/* Wait for a child to end, and drop its capability. */
static inline uint8_t status_of(struct capref domain)
{
    uint8_t status;
    CHECK_OK(spawn_wait(domain, &status, false));
    CHECK_OK(cap_destroy(domain));
    return status;
}

/* The same numbers in every run. */
static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (uint32_t)(*state >> 33);
}

#endif
