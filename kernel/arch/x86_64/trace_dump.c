/* At the end of a run, every core's trace goes to QEMU's debug console: "DRIFTTRC", a version, the
 * ticks per millisecond and the cores, then for each core its count and its records, oldest first.
 */
#include "arch/x86_64/arch.h"

#define DEBUG_CONSOLE_PORT 0xe9
#define DUMP_VERSION 1

static void send(const void *bytes, size_t count)
{
    __asm__ volatile("rep outsb" : "+S"(bytes), "+c"(count) : "d"(DEBUG_CONSOLE_PORT) : "memory");
}

void trace_dump(void)
{
    const struct boot_info *info = cpu.machine.info;
    if (!(info->options & BOOT_OPTION_TRACE))
        return;
    const uint64_t header[] = {DUMP_VERSION, info->tsc_per_ms, info->core_count};
    send("DRIFTTRC", 8);
    send(header, sizeof header);
    for (unsigned core = 0; core < info->core_count; core++) {
        const struct trace_buffer *buffer = phys_to_virt(cpu.machine.traces + core * TRACE_BYTES);
        uint64_t count = __atomic_load_n(&buffer->count, __ATOMIC_ACQUIRE);
        size_t next = count % TRACE_RECORDS;
        send(&count, sizeof count);
        if (count >= TRACE_RECORDS)
            send(buffer->records + next, (TRACE_RECORDS - next) * sizeof *buffer->records);
        send(buffer->records, next * sizeof *buffer->records);
    }
}
