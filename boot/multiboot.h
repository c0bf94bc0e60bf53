/* The numbers of Multiboot, for the code that reads its information and for the EFI loader, which
 * writes it. */
#ifndef BOOT_MULTIBOOT_H
#define BOOT_MULTIBOOT_H

#define MULTIBOOT1_LOADER_MAGIC 0x2badb002
#define MULTIBOOT2_LOADER_MAGIC 0x36d76289

#define MULTIBOOT_RAM 1
#define MULTIBOOT_RESERVED 2
#define MULTIBOOT_FRAMEBUFFER_RGB 1

#define TAG_END 0
#define TAG_COMMAND_LINE 1
#define TAG_MODULE 3
#define TAG_MEMORY_MAP 6
#define TAG_FRAMEBUFFER 8
#define TAG_EFI_SYSTEM_TABLE 12
#define TAG_RSDP 14
#define TAG_XSDP 15
#define TAG_WIDE_MODULE 0x44460003 /* ours: a module whose two addresses have 64 bits */

#endif
