/* The EFI application. It holds the CPU driver, the boot archive and a menu, and starts the CPU
 * driver as a Multiboot2 loader would. `driftfish image` builds it, with gnu-efi. */
#ifndef BOOT_EFI_LOADER_H
#define BOOT_EFI_LOADER_H

#include <efi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COMMAND_LINE_BYTES 2048
#define LAST_LOW_ADDRESS 0xffffffffUL /* the CPU driver starts in 32-bit mode */

struct menu {
    const CHAR16 *text;
    const char *entries; /* for each, a name and a command line, both NUL-terminated */
    uint32_t count, usual, seconds;
};

/* Let the load options' start=NAME choose an entry, or else a key, or else the time running out.
 * Writes the entry's command line, followed by the load options. Returns NULL, or what is wrong. */
const CHAR16 *menu_choose(EFI_SYSTEM_TABLE *system, const struct menu *menu, const CHAR16 *options,
                          size_t option_bytes, char command_line[COMMAND_LINE_BYTES]);

struct departure {
    const char *command_line;
    uint64_t archive_base, archive_end;
    uint64_t information; /* out: the Multiboot2 information's address */
    bool has_begun;       /* out: ExitBootServices() was called, so the console may be gone */
};

/* Describe the machine for the CPU driver, and end the firmware's boot services. */
EFI_STATUS leave_firmware(EFI_HANDLE image, EFI_SYSTEM_TABLE *system, struct departure *departure);

#endif
