/* The first C code on the boot processor. */
#include "firmware.h"

#include <cpuid.h>

static struct boot_record the_record BOOT_ONLY;

const void *boot_memory(genpaddr_t address, size_t bytes)
{
    if (address > BOOT_MAPPED_BYTES || bytes > BOOT_MAPPED_BYTES - address)
        return NULL;
    return (const void *)(BOOT_MAPPED_MEMORY + address);
}

__attribute__((used)) _Noreturn void boot_main(uint32_t magic, uint32_t information)
{
    uint32_t eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    multiboot_read(&the_record, magic, information);
    acpi_read(&the_record, ebx >> 24);
    kernel_start(&the_record);
}
