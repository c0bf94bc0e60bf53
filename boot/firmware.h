/* Filling in the boot record from what the loader and the firmware left in memory. All of that is
 * checked before use, and the first problem found becomes the record's `error`. */
#ifndef BOOT_FIRMWARE_H
#define BOOT_FIRMWARE_H

#include <barrelfish_kpi/boot_record.h>

#define MULTIBOOT1_LOADER_MAGIC 0x2badb002
#define MULTIBOOT2_LOADER_MAGIC 0x36d76289

/* These bytes of physical memory, or NULL if they cannot be reached. Host tests have their own. */
const void *boot_memory(genpaddr_t address, size_t bytes);

/* Set `ram`, `archive`, `options` and, if the loader knows it, `acpi_rsdp`. */
void multiboot_read(struct boot_record *record, uint32_t magic, genpaddr_t information);

/* Set the cores, nodes, timer and local APIC, searching for the RSDP if the loader gave none. */
void acpi_read(struct boot_record *record, uint32_t boot_apic_id);

/* A little-endian number at any alignment. */
static inline uint64_t boot_field(const void *structure, size_t offset, size_t bytes)
{
    uint64_t value = 0;
    __builtin_memcpy(&value, (const char *)structure + offset, bytes);
    return value;
}

static inline void boot_fail(struct boot_record *record, const char *error)
{
    if (record->error == NULL)
        record->error = error;
}

#endif
