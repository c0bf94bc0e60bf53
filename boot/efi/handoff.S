/* From UEFI's long mode to the state in which Multiboot2 enters a kernel: 32-bit, flat, no paging.
 * It runs anywhere below 4 GiB, with the entry point in rdi and the information in rsi. */
#include "../multiboot.h"

#define CODE32 0x08
#define DATA 0x10
#define CR0_PAGING_BIT 31
#define CR4_PCID_BIT 17
#define MSR_EFER 0xc0000080
#define EFER_LONG_MODE_BIT 8

    .text
    .balign 8
    .globl handoff, handoff_end
    .hidden handoff, handoff_end
handoff:
    cli
    lea gdt(%rip), %rax
    push %rax
    pushw $handoff_end - gdt - 1
    lgdt (%rsp)
    mov %cr4, %rax /* paging cannot end while PCIDs are on */
    btr $CR4_PCID_BIT, %rax
    mov %rax, %cr4
    lea 1f(%rip), %rax
    push $CODE32
    push %rax
    lretq

    .code32
1:  mov $DATA, %eax
    .irp segment, ds, es, fs, gs, ss
    mov %eax, %\segment
    .endr
    mov %cr0, %eax
    btr $CR0_PAGING_BIT, %eax
    mov %eax, %cr0
    mov $MSR_EFER, %ecx
    rdmsr
    btr $EFER_LONG_MODE_BIT, %eax
    wrmsr
    mov $MULTIBOOT2_LOADER_MAGIC, %eax
    mov %esi, %ebx
    jmp *%edi

    .balign 8
gdt:
    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff
handoff_end:

    .section .note.GNU-stack, "", @progbits
