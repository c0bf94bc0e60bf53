/* Every core is started twice. The first time it only answers and halts, so that memory is divided
 * among the cores that really run, and their numbers have no gaps. */
#include "start/cores.h"

#include "arch/x86_64/arch.h"

#define XAPIC_BROADCAST_ID 255
#define STARTUP_PAUSE_US 200
#define POLL_US 100
/* Without a further answer. A real core takes a millisecond, an emulated one its host's time. */
#define SILENCE_LIMIT_US 4000000

__attribute__((used)) volatile struct boot_roll_entry boot_roll[BOOT_ROLL_ENTRIES] BOOT_ONLY;
_Static_assert(BOOT_ROLL_ENTRIES == MAX_CPUS, "every core has an entry");

void cores_start(const struct boot_record *record, genpaddr_t page)
{
    for (unsigned core = 1; core < record->core_count; core++)
        apic_send_init(record->cores[core].apic_id);
    for (unsigned round = 0; round < 2 && record->core_count > 1; round++) {
        clock_delay_us(STARTUP_PAUSE_US);
        for (unsigned core = 1; core < record->core_count; core++)
            apic_send_startup(record->cores[core].apic_id, page);
    }
}

static void write_roll(const struct boot_record *record)
{
    for (unsigned core = 0; core < MAX_CPUS; core++) {
        boot_roll[core].apic_id = core < record->core_count ? record->cores[core].apic_id : ~0U;
        boot_roll[core].has_answered = core == 0;
    }
}

static void drop_unreachable(struct boot_record *record)
{
    unsigned kept = 1;
    for (unsigned core = 1; core < record->core_count; core++) {
        if (cpu_uses(DRIFTFISH_CPU_X2APIC) || record->cores[core].apic_id < XAPIC_BROADCAST_ID)
            record->cores[kept++] = record->cores[core];
    }
    if (kept < record->core_count) {
        log_line("error: %u cores have APIC ids that need x2APIC, and are not used",
                 record->core_count - kept);
    }
    record->core_count = kept;
}

static void await_answers(const struct boot_record *record)
{
    unsigned awaited = 0;
    for (unsigned silence = 0; awaited < record->core_count && silence < SILENCE_LIMIT_US;) {
        if (boot_roll[awaited].has_answered) {
            awaited++;
            silence = 0;
        } else {
            clock_delay_us(POLL_US);
            silence += POLL_US;
        }
    }
}

/* One that answers later finds no entry, or no root table, and halts. */
static void drop_silent(struct boot_record *record)
{
    unsigned kept = 0;
    for (unsigned core = 0; core < record->core_count; core++) {
        if (boot_roll[core].has_answered) {
            record->cores[kept++] = record->cores[core];
        } else {
            log_line("error: the core with APIC id %u does not start; going on without it",
                     record->cores[core].apic_id);
        }
    }
    record->core_count = kept;
}

void cores_call_roll(struct boot_record *record, genpaddr_t page)
{
    if (record->cores_ignored != 0) {
        log_line("error: the machine has %u hardware threads; only the first %u are used",
                 record->core_count + record->cores_ignored, record->core_count);
    }
    drop_unreachable(record);
    write_roll(record);
    cores_start(record, page);
    await_answers(record);
    drop_silent(record);
    write_roll(record);
}
