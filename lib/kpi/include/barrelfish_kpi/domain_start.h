/* What a new domain finds. It starts disabled at its ELF entry point, with rdi pointing to a
 * struct domain_start and rsp 16-byte aligned at the top of its stack. */
#ifndef BARRELFISH_KPI_DOMAIN_START_H
#define BARRELFISH_KPI_DOMAIN_START_H

#include <barrelfish_kpi/capref.h>
#include <barrelfish_kpi/monitor_call.h>

DRIFTFISH_BEGIN_DECLS

/* Each core of a domain has the 2 MiB around its dispatcher's frame for itself, so nothing else
 * lies there but the segment of per-core data. The first stack grows down from just below the
 * image, and starts in the same page table. */
#define DOMAIN_PER_CORE_START 0x300000UL
#define DOMAIN_IMAGE_START 0xe80000UL  /* all other segments are linked here or above */
#define DOMAIN_IMAGE_LIMIT (1UL << 32) /* and end below this */

/* A first stack that may grow has this much memory at the end of its region, above the record, on
 * which the library grows it. */
#define DOMAIN_STACK_REGION_END (DOMAIN_IMAGE_START - 4096)
#define DOMAIN_REFUGE_BYTES (12UL * 1024)

/* What the root CNode of a domain's further dispatcher starts with. */
#define SIBLING_FIRST_FREE_ROOT_SLOT (ROOTCN_SLOT_PAGECN + 1)

/* One Mapping that the loader made: a table in its parent, or pages in a leaf table. Parents come
 * first. Slots are addresses in the domain's own CSpace. */
struct start_mapping {
    genvaddr_t address;
    gensize_t bytes;
    gensize_t offset;  /* in the source */
    uint64_t attr;     /* PTABLE_ bits */
    enum objtype type; /* of the source: a page table type or ObjType_Frame */
    capaddr_t source;  /* 0 if the domain does not hold it, as for its code */
    capaddr_t mapping;
};

/* Writable, like all that it points to, and valid for the domain's life. */
struct domain_start {
    int argc;
    char **argv, **envp; /* NULL-terminated */
    char name[DISP_NAME_LEN + 1];
    domainid_t domain_id;
    coreid_t core_id;
    bool stack_grows;
    uint32_t core_count;
    struct service_cores servers;
    uint64_t tsc_per_ms;
    lvaddr_t stack_base, stack_top; /* the page below the base is unmapped */
    cslot_t first_free_root_slot;
    cslot_t root_slots;
    gensize_t ram_bytes; /* of the private RAM in slot 0 of ROOTCN_SLOT_BASECN */
    size_t mapping_count;
    struct start_mapping *mappings;
    void *descriptors; /* what its spawner's C library has to say to its own */
    size_t descriptor_bytes;
};

DRIFTFISH_END_DECLS

#endif
