/* Arguments and result lines for the memory experiments. */
#include "experiment.h"

#include <cpuid.h>
#include <stdarg.h>

#define NAME_BYTES 64
#define USAGE_STATUS 2
#define CPUID_EXTENDED_FEATURES 0x80000001
#define FEATURE_HUGE_PAGES (1U << 26)

const struct page_size page_sizes[PAGE_SIZE_COUNT] = {
    {"4k", BASE_PAGE_SIZE, VREGION_FLAGS_READ_WRITE},
    {"2m", LARGE_PAGE_SIZE, VREGION_FLAGS_READ_WRITE | VREGION_FLAGS_LARGE},
    {"1g", HUGE_PAGE_SIZE, VREGION_FLAGS_READ_WRITE | VREGION_FLAGS_HUGE},
};

unsigned long read_parameter(int argc, char *argv[], struct parameter parameter)
{
    if (argc < 2)
        return parameter.usual;
    char *end;
    unsigned long value = strtoul(argv[1], &end, 10);
    if (argc == 2 && *end == '\0' && value >= parameter.least && value <= parameter.most)
        return value;
    printf("usage: %s [%s], from %lu to %lu; the default is %lu\n", argv[0], parameter.name,
           parameter.least, parameter.most, parameter.usual);
    exit(USAGE_STATUS);
}

static void report_formatted(struct samples *samples, const char *unit, const char *format,
                             va_list arguments)
{
    char name[NAME_BYTES];
    vsnprintf(name, sizeof name, format, arguments);
    report(name, samples, unit);
}

void report_samples(struct samples *samples, const char *unit, const char *name, ...)
{
    va_list arguments;
    va_start(arguments, name);
    report_formatted(samples, unit, name, arguments);
    va_end(arguments);
}

void report_value(uint64_t value, const char *unit, const char *name, ...)
{
    va_list arguments;
    va_start(arguments, name);
    report_formatted(&(struct samples){.count = 1, .values = {value}}, unit, name, arguments);
    va_end(arguments);
}

struct size_name name_of_size(size_t bytes)
{
    const char *unit = "kmg";
    for (bytes /= KIB; bytes % KIB == 0 && unit[1]; unit++)
        bytes /= KIB;
    struct size_name name;
    snprintf(name.text, sizeof name.text, "%zu%c", bytes, *unit);
    return name;
}

bool processor_has(const struct page_size *size)
{
    unsigned eax, ebx, ecx, edx = 0;
    __get_cpuid(CPUID_EXTENDED_FEATURES, &eax, &ebx, &ecx, &edx);
    return size->bytes < HUGE_PAGE_SIZE || (edx & FEATURE_HUGE_PAGES);
}

void leave_out(const struct page_size *size)
{
    if (size->bytes != HUGE_PAGE_SIZE)
        USER_PANIC("there is too little memory for this size on %s pages", size->name);
    report_note("%s pages are left out: the machine has too few of them free", size->name);
}
