/* Reading a static x86-64 ELF program, which is untrusted input. */
#ifndef KPI_ELF_H
#define KPI_ELF_H

#include <barrelfish_kpi/types.h>
#include <errors/errno.h>

#define ELF_SEGMENTS_MAX 16

struct elf_segment {
    genvaddr_t address;
    uint64_t offset, file_bytes, memory_bytes;
    bool writable, executable;
};

struct elf_program {
    genvaddr_t entry;
    unsigned segment_count;
    struct elf_segment segments[ELF_SEGMENTS_MAX]; /* ascending, on pages of their own */
};

/* Every segment of the result lies within the file and the domain's image range, and the
 * entry point within an executable one. SPAWN_ERR_ELF_INVALID or SPAWN_ERR_ELF_LAYOUT otherwise. */
errval_t kpi_elf_read(const void *image, size_t bytes, struct elf_program *program);

#endif
