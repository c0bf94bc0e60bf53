/* What the memory experiments share. Each is a program that checks its own results. */
#ifndef BENCH_EXPERIMENT_H
#define BENCH_EXPERIMENT_H

#include "../harness.h"

#define KIB (1UL << 10)
#define MIB (1UL << 20)
#define GIB (1UL << 30)

#define FEW_SAMPLES 3 /* of what takes long */

/* Stop the experiment unless its result is right. */
#define VERIFY(condition)                               \
    do {                                                \
        if (!(condition))                               \
            USER_PANIC("wrong result: %s", #condition); \
    } while (0)

struct page_size {
    const char *name;
    size_t bytes;
    vregion_flags_t flags;
};

#define PAGE_SIZE_COUNT 3
extern const struct page_size page_sizes[PAGE_SIZE_COUNT];

/* A program's one optional argument. */
struct parameter {
    const char *name;
    unsigned long least, most, usual;
};

/* Its value. Anything but a number in range ends the program with a usage message. */
unsigned long read_parameter(int argc, char *argv[], struct parameter parameter);

/* Print a result line whose name is formatted. */
__attribute__((format(printf, 3, 4))) void report_samples(struct samples *samples, const char *unit,
                                                          const char *name, ...);
__attribute__((format(printf, 3, 4))) void report_value(uint64_t value, const char *unit,
                                                        const char *name, ...);

/* Such as "256k" or "8g", for a whole number of KiB. */
struct size_name {
    char text[24];
};
struct size_name name_of_size(size_t bytes);

/* Whether the processor has pages of this size. */
bool processor_has(const struct page_size *size);

/* Memory with this page size could not be had. Say so for 1 GiB pages, and otherwise stop. */
void leave_out(const struct page_size *size);

#endif
