/* From a Multiboot loader, or from a start-up IPI, to long mode. */
#include <barrelfish_kpi/boot_record.h>

#define PHYSICAL(symbol) (symbol - KERNEL_VIRTUAL_OFFSET)

#define MULTIBOOT1_MAGIC 0x1badb002
#define MULTIBOOT1_FLAGS 0x10003 /* align modules, give a memory map, use the addresses below */
#define MULTIBOOT2_MAGIC 0xe85250d6

#define CODE32 0x08
#define DATA 0x10
#define CODE64 0x18
#define TABLE 0x003      /* present, writable */
#define LARGE_PAGE 0x083 /* the same, and 2 MiB */
#define MSR_EFER 0xc0000080
#define EFER_LONG_MODE_AND_NX 0x900
#define CPUID_LONG_MODE_AND_NX 0x20100000
#define CR4_PAE 0x20
#define CR0_PAGING_AND_PROTECTION 0x80000031
#define LOG_PORT 0x2f8
#define EXIT_PORT 0xf4

    .section .text.headers, "ax"
    .balign 8
multiboot1_header:
    .long MULTIBOOT1_MAGIC, MULTIBOOT1_FLAGS, -(MULTIBOOT1_MAGIC + MULTIBOOT1_FLAGS)
    .long PHYSICAL(multiboot1_header), KERNEL_LOAD_ADDRESS
    .long PHYSICAL(image_loaded_end), PHYSICAL(image_end), PHYSICAL(boot_entry)

    .balign 8
multiboot2_header:
    .long MULTIBOOT2_MAGIC, 0, 2f - multiboot2_header
    .long 0x100000000 - (MULTIBOOT2_MAGIC + (2f - multiboot2_header))
    .short 2, 0 /* addresses */
    .long 24, PHYSICAL(multiboot2_header), KERNEL_LOAD_ADDRESS
    .long PHYSICAL(image_loaded_end), PHYSICAL(image_end)
    .short 3, 0 /* entry point */
    .long 12, PHYSICAL(boot_entry), 0
    .short 6, 0 /* align modules */
    .long 8
    .short 0, 0
    .long 8
2:

    .code32
    .globl boot_entry
boot_entry:
    cli
    cld
    mov %eax, %edi /* the loader's magic number and its information: boot_main()'s arguments */
    mov %ebx, %esi
    mov $0x80000001, %eax
    cpuid
    and $CPUID_LONG_MODE_AND_NX, %edx
    cmp $CPUID_LONG_MODE_AND_NX, %edx
    jne unsuitable

    /* The first 4 GiB at 0 and at BOOT_MAPPED_MEMORY, and the first 1 GiB under the image. */
    xor %ecx, %ecx
1:  mov %ecx, %eax
    shl $21, %eax
    or $LARGE_PAGE, %eax
    mov %eax, PHYSICAL(early_directories)(, %ecx, 8)
    inc %ecx
    cmp $4 * 512, %ecx
    jb 1b
    .irp gib, 0, 1, 2, 3
    movl $PHYSICAL(early_directories) + \gib * 4096 + TABLE, PHYSICAL(early_pointers) + \gib * 8
    .endr
    movl $PHYSICAL(early_directories) + TABLE, PHYSICAL(early_pointers) + 510 * 8
    .irp entry, 0, 256, 511
    movl $PHYSICAL(early_pointers) + TABLE, PHYSICAL(early_root) + \entry * 8
    .endr
    lgdt PHYSICAL(gdt_pointer)
    mov $PHYSICAL(first_core), %ebp

/* Continue in long mode at the physical address in ebp. */
enable_long_mode:
    mov $DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $CR4_PAE, %eax
    mov %eax, %cr4
    mov $PHYSICAL(early_root), %eax
    mov %eax, %cr3
    mov $MSR_EFER, %ecx
    rdmsr
    or $EFER_LONG_MODE_AND_NX, %eax
    wrmsr
    mov $CR0_PAGING_AND_PROTECTION, %eax
    mov %eax, %cr0
    ljmp $CODE64, $PHYSICAL(long_mode)

unsuitable:
    mov $PHYSICAL(unsuitable_text), %esi
    mov $LOG_PORT, %dx
    mov $unsuitable_text_end - unsuitable_text, %ecx
    rep outsb
    mov $0x10, %al
    out %al, $EXIT_PORT
1:  hlt
    jmp 1b

other_core32:
    mov $PHYSICAL(other_core), %ebp
    jmp enable_long_mode

    .code64
long_mode:
    mov %ebp, %ebp
    add $KERNEL_VIRTUAL_OFFSET, %rbp
    jmp *%rbp

first_core:
    mov $early_stack_top, %rsp
    xor %ebp, %ebp
    call boot_main

other_core:
    mov $1, %eax
    cpuid
    shr $24, %ebx
    mov boot_core_roots(, %rbx, 8), %rdi

    .globl boot_enter_core
boot_enter_core:
    mov %rdi, %cr3
    mov $kernel_stack_top, %rsp
    xor %ebp, %ebp
    call kernel_run_core

    .code16
    .globl boot_trampoline, boot_trampoline_end
boot_trampoline:
    cli
    cld
    lgdtl %cs:gdt_pointer - boot_trampoline
    mov %cr0, %eax
    or $1, %eax
    mov %eax, %cr0
    ljmpl $CODE32, $PHYSICAL(other_core32)
gdt_pointer:
    .short gdt_end - gdt - 1
    .long PHYSICAL(gdt)
boot_trampoline_end:

    .section .rodata
    .balign 8
gdt:
    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff, 0x00af9b000000ffff
gdt_end:
unsuitable_text:
    .ascii "driftfish: panic: the processor lacks long mode or NX\n"
unsuitable_text_end:

    .section .bss.boot, "aw", @nobits
    .balign 4096
early_root:
    .skip 4096
early_pointers:
    .skip 4096
early_directories:
    .skip 4 * 4096
    .skip 16384
early_stack_top:
    .globl boot_core_roots
boot_core_roots:
    .skip 256 * 8

    .section .note.GNU-stack, "", @progbits
