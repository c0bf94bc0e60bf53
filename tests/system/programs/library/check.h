/* Checks for programs that test the library OS. The first failure ends the program. */
#ifndef LIBRARY_CHECK_H
#define LIBRARY_CHECK_H

#include <barrelfish/barrelfish.h>
#include <barrelfish/except.h>
#include <setjmp.h>

#define PAGE BASE_PAGE_SIZE
#define MIB (1UL << 20)
#define GIB (1UL << 30)
#define FREE_ADDRESSES (8UL << 39) /* PML4 entries 8 to 12 are the program's */

#define CHECK(condition)                  \
    do {                                  \
        if (!(condition))                 \
            USER_PANIC("%s", #condition); \
    } while (0)

#define CHECK_ERROR(call, code)                             \
    do {                                                    \
        errval_t result_ = (call);                          \
        if (err_no(result_) != (code)) {                    \
            err_print_calltrace(result_);                   \
            USER_PANIC("%s did not give %s", #call, #code); \
        }                                                   \
    } while (0)

#define CHECK_OK(call) CHECK_ERROR(call, SYS_ERR_OK)

#define RUN(test)                 \
    do {                          \
        test();                   \
        printf("ok %s\n", #test); \
    } while (0)

static inline int all_passed(void)
{
    printf("all passed\n");
    return EXIT_SUCCESS;
}

static inline bool stack_has(errval_t err, enum err_code code)
{
    while (err != 0 && err_no(err) != code)
        err = err_pop(err);
    return err != 0;
}

static inline genpaddr_t free_memory(void)
{
    genpaddr_t available;
    genpaddr_t total;
    CHECK_OK(ram_available(&available, &total));
    return available;
}

static inline struct capref new_frame(size_t bytes)
{
    struct capref frame;
    CHECK_OK(frame_alloc(&frame, bytes, NULL));
    return frame;
}

/* The physical address behind a mapped virtual one. */
static inline genpaddr_t physical_address(const volatile void *pointer)
{
    struct pmap *pmap = get_current_pmap();
    struct pmap_mapping_info info;
    struct frame_identity frame;
    CHECK_OK(pmap->f.lookup(pmap, (genvaddr_t)pointer, &info));
    CHECK_OK(frame_identify(info.cap, &frame));
    return frame.base + info.offset + ((genvaddr_t)pointer - info.vaddr);
}

/* Apart from a run's start, size and flags, what the pmap knows is rarely of interest. */
static inline struct pmap_mapping_info run_at(const volatile void *pointer)
{
    struct pmap_mapping_info info;
    CHECK_OK(get_current_pmap()->f.lookup(get_current_pmap(), (genvaddr_t)pointer, &info));
    return info;
}

static inline jmp_buf *probe_escape(void)
{
    static __thread jmp_buf escape;
    return &escape;
}

static inline void end_probe(enum exception_type type, int subtype, void *address,
                             arch_registers_state_t *registers)
{
    (void)subtype, (void)address, (void)registers;
    CHECK(type == EXCEPT_PAGEFAULT);
    longjmp(*probe_escape(), 1);
}

/* Whether the byte can be read, or written back as it is. */
static inline bool probe(volatile void *address, bool write)
{
    exception_handler_fn old;
    volatile bool survived = false;
    CHECK_OK(thread_set_exception_handler(end_probe, &old, NULL, NULL, NULL, NULL));
    if (setjmp(*probe_escape()) == 0) {
        if (write)
            __asm__ volatile("lock orb $0, (%0)" : : "r"(address) : "memory", "cc");
        else
            (void)*(volatile char *)address;
        survived = true;
    }
    CHECK_OK(thread_set_exception_handler(old, NULL, NULL, NULL, NULL, NULL));
    return survived;
}

#define readable(address) probe(address, false)
#define writable(address) probe(address, true)

/* The same numbers in every run. */
static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (uint32_t)(*state >> 33);
}

#endif
