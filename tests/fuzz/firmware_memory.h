/* Physical memory for boot code to read, and what must hold of the record that it fills in. */
#ifndef TESTS_FUZZ_FIRMWARE_MEMORY_H
#define TESTS_FUZZ_FIRMWARE_MEMORY_H

#include "firmware.h"
#include "fuzz.h"

/* The BIOS data area, so that an input can say where the EBDA is. */
#define INPUT_ADDRESS 0x400

#define PHYSICAL_LIMIT (1UL << 46)
#define MAP_ENTRIES_MAX 200 /* too few to fill a set of ranges */

/* As in Multiboot2. */
struct map_entry {
    uint64_t base, length;
    uint32_t type, reserved;
};

/* Put the input at INPUT_ADDRESS among zeroes, and return an empty record. Reading a byte that
 * boot_memory() was not asked for is then an error. */
struct boot_record *firmware_load(const void *data, size_t size);

/* Around each edge of each entry, a page is RAM exactly if some entry of RAM has all of it and no
 * other entry has any. */
void firmware_check_pages(const struct range_set *ram, const struct map_entry *map, size_t count);

/* A UART could be there, at that speed. */
void firmware_check_serial(struct boot_serial serial);

/* The RAM is whole pages in order, without the firmware's, and the homes made of it give each byte
 * to one core at most. */
void firmware_check_homes(const struct boot_record *record);

#endif
