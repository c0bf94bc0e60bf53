/* Processor features, descriptor tables and control registers. */
#include "arch/x86_64/arch.h"

#include <cpuid.h>

enum { KERNEL_CODE = 0x08, KERNEL_DATA = 0x10, TASK_STATE = 0x28, GDT_ENTRIES = 7 };
enum { STACK_DEBUG = 1, STACK_NMI, STACK_FATAL };

#define MSR_SYSENTER_CS 0x174
#define MSR_EFER 0xc0000080
#define MSR_STAR 0xc0000081
#define MSR_LSTAR 0xc0000082
#define MSR_FMASK 0xc0000084
#define EFER_SYSCALL BIT(0)
#define RFLAGS_CLEARED_ON_ENTRY 0x44700 /* alignment check, nested task, direction, IF, trap */

#define CR0_SETTINGS 0x80010033UL /* paging, write protection, native FPU errors, protection */
#define CR4_SETTINGS 0x506e0UL    /* XSAVE, FSGSBASE, SSE, global pages, machine checks, PAE */
#define CR4_SMEP BIT(20)
#define CR4_SMAP BIT(21)

#define CPUID_APIC BIT(9)
#define CPUID_SMEP BIT(7)
#define CPUID_SMAP BIT(20)
#define CPUID_HUGE_PAGES BIT(26)

/* x87, SSE, AVX and AVX-512: 2,696 bytes at most, which the dispatcher frame has room for. */
#define FPU_FEATURES 0xe7

struct gate {
    uint16_t offset_low, selector;
    uint8_t stack, type;
    uint16_t offset_middle;
    uint64_t offset_high;
};

struct __attribute__((packed)) table_pointer {
    uint16_t limit;
    const void *base;
};

extern const char trap_stubs[], syscall_entry[], table_entry[];

__attribute__((used)) struct cpu cpu;
static uint64_t gdt[GDT_ENTRIES];
static struct gate idt[VECTOR_COUNT];
static _Alignas(16) char small_stacks[2][128];
static _Alignas(16) char fatal_stack[2048];

struct leaf {
    uint32_t eax, ebx, ecx, edx;
};

static struct leaf read_leaf(uint32_t number)
{
    struct leaf leaf = {0};
    __get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

const char *cpu_missing_feature(void)
{
    if (!(read_leaf(1).edx & CPUID_APIC))
        return "a local APIC";
    if (!(read_leaf(1).ecx & bit_XSAVE))
        return "XSAVE";
    if (!(read_leaf(7).ebx & bit_FSGSBASE))
        return "FSGSBASE";
    return NULL;
}

bool cpu_has_huge_pages(void)
{
    return read_leaf(0x80000001).edx & CPUID_HUGE_PAGES;
}

static void load_segments(void)
{
    uint64_t task = (uint64_t)&cpu.task_state;
    cpu.task_state.special_stacks[STACK_DEBUG - 1] =
        (uint64_t)small_stacks[0] + sizeof *small_stacks;
    cpu.task_state.special_stacks[STACK_NMI - 1] = (uint64_t)small_stacks[1] + sizeof *small_stacks;
    cpu.task_state.special_stacks[STACK_FATAL - 1] = (uint64_t)fatal_stack + sizeof fatal_stack;
    cpu.task_state.io_bitmap = sizeof cpu.task_state; /* past the end: no port is open */

    /* There is no 32-bit code segment, so user mode cannot leave long mode. */
    gdt[KERNEL_CODE / 8] = 0x00af9b000000ffff;
    gdt[KERNEL_DATA / 8] = 0x00cf93000000ffff;
    gdt[USER_DATA_SELECTOR / 8] = 0x00cff3000000ffff;
    gdt[USER_CODE_SELECTOR / 8] = 0x00affb000000ffff;
    gdt[TASK_STATE / 8] = (sizeof cpu.task_state - 1) | (task & MASK(24)) << 16 | 0x89UL << 40 |
                          (task >> 24 & MASK(8)) << 56;
    gdt[TASK_STATE / 8 + 1] = task >> 32;

    const struct table_pointer pointer = {sizeof gdt - 1, gdt};
    __asm__ volatile("lgdt %0; pushq %1; pushq $1f; lretq; 1:"
                     "mov %w2, %%ss; mov %w3, %%ds; mov %w3, %%es; mov %w3, %%fs; mov %w3, %%gs;"
                     "lldt %w3; ltr %w4"
                     :
                     : "m"(pointer), "i"(KERNEL_CODE), "r"(KERNEL_DATA), "r"(0), "r"(TASK_STATE)
                     : "memory");
}

static void load_gates(void)
{
    enum { INTERRUPT_GATE = 0x8e, OPEN_TO_USER = 0x60 };
    for (unsigned vector = 0; vector < VECTOR_COUNT; vector++) {
        uint64_t stub = (uint64_t)trap_stubs + vector * TRAP_STUB_BYTES;
        idt[vector] = (struct gate){(uint16_t)stub,         KERNEL_CODE, 0, INTERRUPT_GATE,
                                    (uint16_t)(stub >> 16), stub >> 32};
    }
    idt[VECTOR_BREAKPOINT].type |= OPEN_TO_USER;
    idt[VECTOR_DEBUG].stack = STACK_DEBUG;
    idt[VECTOR_NMI].stack = STACK_NMI;
    idt[VECTOR_DOUBLE_FAULT].stack = idt[VECTOR_MACHINE_CHECK].stack = STACK_FATAL;
    const struct table_pointer pointer = {sizeof idt - 1, idt};
    __asm__ volatile("lidt %0" : : "m"(pointer) : "memory");
}

void cpu_init(void)
{
    load_segments();
    load_gates();

    uint32_t features = read_leaf(7).ebx;
    cpu.has_smap = features & CPUID_SMAP;
    uint64_t cr4 =
        CR4_SETTINGS | (features & CPUID_SMEP ? CR4_SMEP : 0) | (cpu.has_smap ? CR4_SMAP : 0);
    __asm__ volatile("mov %0, %%cr0; mov %1, %%cr4" : : "r"(CR0_SETTINGS), "r"(cr4) : "memory");
    cpu.fpu_features = read_leaf(0xd).eax & FPU_FEATURES;
    __asm__ volatile("xsetbv" : : "c"(0), "a"((uint32_t)cpu.fpu_features), "d"(0));

    /* sysret takes its selectors from 8 and 16 past this base. */
    x86_write_msr(MSR_STAR, (uint64_t)(USER_DATA_SELECTOR - 8) << 48 | (uint64_t)KERNEL_CODE << 32);
    x86_write_msr(MSR_LSTAR, (uint64_t)syscall_entry);
    x86_write_msr(MSR_FMASK, RFLAGS_CLEARED_ON_ENTRY);
    x86_write_msr(MSR_SYSENTER_CS, 0);
    x86_write_msr(MSR_EFER, x86_read_msr(MSR_EFER) | EFER_SYSCALL);
}

void cpu_avoid_fast_paths(void)
{
    x86_write_msr(MSR_LSTAR, (uint64_t)table_entry);
}

uint32_t platform_io_read(uint16_t port, unsigned bytes)
{
    uint32_t value = 0;
    if (bytes == 1)
        value = x86_in8(port);
    else if (bytes == 2)
        __asm__ volatile("inw %1, %w0" : "+a"(value) : "Nd"(port));
    else
        __asm__ volatile("inl %1, %0" : "=a"(value) : "Nd"(port));
    return value;
}

void platform_io_write(uint16_t port, unsigned bytes, uint32_t value)
{
    if (bytes == 1)
        x86_out8(port, (uint8_t)value);
    else if (bytes == 2)
        __asm__ volatile("outw %w0, %1" : : "a"(value), "Nd"(port));
    else
        __asm__ volatile("outl %0, %1" : : "a"(value), "Nd"(port));
}
