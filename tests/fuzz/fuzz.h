/* What every libFuzzer target uses. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline _Noreturn void property_fails(const char *property, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
    abort();
}

#define REQUIRE(property) ((property) ? (void)0 : property_fails(#property, __FILE__, __LINE__))

/* Says that the input got this far. The tests demand that of the seeds, so that a change of format
 * cannot leave a target exercising nothing but its first refusal. */
#define REACHED(what)                                   \
    do {                                                \
        static int is_said;                             \
        if (!is_said)                                   \
            (void)fputs("reached: " what "\n", stderr); \
        is_said = 1;                                    \
    } while (0)

struct input {
    const uint8_t *data;
    size_t size;
};

/* The next little-endian number of up to 8 bytes. Zeroes follow the input's end. */
static inline uint64_t take(struct input *input, size_t bytes)
{
    uint64_t value = 0;
    bytes = bytes < input->size ? bytes : input->size;
    memcpy(&value, input->data, bytes);
    input->data += bytes;
    input->size -= bytes;
    return value;
}

#endif
