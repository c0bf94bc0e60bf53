/* The x86-64 side of a CPU driver.
 *
 * Every core maps its own copy of the CPU driver's variables at the same addresses. So they are
 * plain globals, entry code needs no GS base, and no interrupt can find the wrong one. */
#ifndef KERNEL_ARCH_ARCH_H
#define KERNEL_ARCH_ARCH_H

/* Offsets for entry.S. */
#define CORE_ATTENTION 8
#define CPU_REGISTERS 0
#define CPU_HAS_SMAP 8
#define REGISTERS_END 160
#define CPU_DIRECT_SYSCALLS 16
#define APIC_ADDRESS 0xffffffff80001000
#define KERNEL_STACK_BYTES 16384 /* as kernel.lds has it */

#define VECTOR_DEBUG 1
#define VECTOR_NMI 2
#define VECTOR_BREAKPOINT 3
#define VECTOR_DOUBLE_FAULT 8
#define VECTOR_PROTECTION 13
#define VECTOR_PAGE_FAULT 14
#define VECTOR_MACHINE_CHECK 18
#define VECTOR_FIRST_INTERRUPT 32
#define VECTOR_TIMER 32
#define VECTOR_WAKE_MONITOR 33
#define VECTOR_MAILBOX 34
#define VECTOR_REPORT 35
#define VECTOR_SPURIOUS 47
#define VECTOR_FIRST_IRQ 48
#define VECTOR_COUNT 112
#define TRAP_STUB_BYTES 32

#ifndef __ASSEMBLER__

#include "arch/x86_64/x86.h"
#include "cap/dispatcher.h"
#include <barrelfish_kpi/boot_record.h>
#include <barrelfish_kpi/trace.h>

#define MAILBOX_CELLS 16
#define TRACE_BYTES ROUND_UP(sizeof(struct trace_buffer), BASE_PAGE_SIZE)

/* The only memory that two CPU drivers both write, and like the monitors' rings it only carries
 * messages: names of endpoints to notify. */
struct mailbox {
    _Alignas(CACHE_LINE_SIZE) uint64_t cells[MAILBOX_CELLS];
};

/* Set up by the first core, for all. */
struct machine {
    struct boot_info *info;
    struct mailbox *mailboxes;
    uint32_t *log_owner; /* of the serial port: 0, or a core + 1 */
    uint32_t *cores_up;
    genpaddr_t traces;      /* TRACE_BYTES for each core, or 0 */
    uint64_t timer_per_tsc; /* local APIC ticks, in units of 2^-32 */
};

struct __attribute__((packed)) task_state {
    uint32_t reserved;
    uint64_t ring0_stack, unused[3], special_stacks[7], unused2;
    uint16_t unused3, io_bitmap;
};

struct cpu {
    struct user_registers *registers; /* of the dispatcher that ran last */
    bool has_smap;
    uint16_t id;
    uint64_t direct_syscalls; /* numbers from here on go through diagnose_syscall() */
    uint64_t fpu_features;
    genpaddr_t own_root, loaded_root;
    genpaddr_t scratch_page; /* for the slots that boot code keeps */
    struct machine machine;
    _Alignas(8) struct task_state task_state;
};

extern struct cpu cpu;
extern struct core this_core;

/* cpu.c: the name of a feature that the processor lacks, or NULL. */
const char *cpu_missing_feature(void);
bool cpu_has_huge_pages(void);

/* Load this core's descriptor tables and turn on its protections. */
void cpu_init(void);

/* From now on, take every system call by the general path, which alone has trace points. */
void cpu_avoid_fast_paths(void);

/* trap.c: run whoever the scheduler picks, or halt until an interrupt. */
_Noreturn void cpu_resume(void);

/* paging.c: zeroed, permanent memory from the first core's allocator. */
typedef genpaddr_t boot_allocator(gensize_t bytes);

/* Map all memory, and the first 4 GiB. Keeps the first core's early mappings. */
void paging_map_memory(genpaddr_t limit, boot_allocator *allocate);

/* Build a core's root table and its copy of the variables; returns its `cpu`, to be filled in. */
struct cpu *paging_create_core(genpaddr_t local_apic, boot_allocator *allocate);

/* Let user mode on that core reach its trace buffer. */
void paging_share_trace(const struct cpu *other, genpaddr_t buffer, boot_allocator *allocate);

/* trace_dump.c: hand the traces, if any, to the emulator. */
void trace_dump(void);

/* apic.c: until paging_create_core()'s tables are loaded, the registers are at `registers`. */
void apic_init(volatile void *registers);
void apic_end_interrupt(void);

/* Send INIT and two start-up IPIs to every other core. The code is at the start of `page`. */
void apic_start_cores(const struct boot_info *info, genpaddr_t page);

/* Notify the endpoints that other cores have put in this core's mailbox. */
void apic_drain_mailbox(void);

/* Let the timer count down from its maximum, without interrupt; and read it. */
void apic_start_counting(void);
uint32_t apic_count(void);

/* diagnose.c: log what every domain here is doing, or the CPU driver's stack at a fault. */
void diagnose_core(void);
void diagnose_own_fault(const struct user_registers *registers);

/* Run any system call, and log why if it is refused. */
struct syscall;
struct sysret diagnose_syscall(struct core *core, struct syscall *call);

/* clock.c: measure the time stamp counter and the local APIC's timer against the PM timer. */
void clock_calibrate(uint16_t pm_timer_port, uint64_t *tsc_per_ms, uint64_t *timer_per_tsc);

/* log.c: choose and set up the serial ports and the screen; then move that choice to its place. */
void log_open(struct boot_record *record);
void log_move(struct boot_console *place);

/* One line, after "driftfish: ". The format knows %s, %u, %lu and %lx. If it starts with "error: ",
 * the line is also put on the screen, and kept for the console. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void panic(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
#endif
