/* UEFI firmware that does what the specification allows, and fails a test that does not. */
#ifndef TESTS_EFI_MOCK_H
#define TESTS_EFI_MOCK_H

#include "efi/loader.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* Descriptor n of the map covers the nth piece. Even ones are RAM. */
#define PIECE_BYTES (1UL << 20)

struct mock {
    /* Set by the test. */
    size_t stride, descriptors;
    unsigned refusals; /* how often an event changes the map just before ExitBootServices() */
    size_t growth;     /* the descriptors that each such event adds */
    bool has_no_memory;
    EFI_GRAPHICS_OUTPUT_MODE_INFORMATION screens[2];
    unsigned screen_count;
    const char *keys; /* one for each poll; a space is none */

    unsigned exit_calls, allocations;
    bool has_exited, has_printed;
    uint64_t stalled_us;
};

extern struct mock mock;
extern EFI_SYSTEM_TABLE mock_system;

#define MOCK_FRAMEBUFFER (64UL << 30)

int mock_reset(void **state);

#endif
