/* This core's page tables below the root. A table is built, with any that are missing above it, for
 * its first user. It lasts while a run or a lower table is in it, and a few empty ones are kept for
 * reuse. owners.h explains claimed and foreign tables. Everything here runs under the memory lock.
 */
#ifndef VM_TABLES_H
#define VM_TABLES_H

#include <driftfish/system/tree.h>

#include <barrelfish/capabilities.h>
#include <sys/queue.h>

/* A table's level: what one of its entries maps. */
enum { LEVEL_SMALL, LEVEL_LARGE, LEVEL_HUGE, LEVEL_ROOT };

struct table {
    tree_node_t node;     /* keyed by its first address plus its level */
    struct table *parent; /* NULL under the root, and if it is claimed */
    LIST_ENTRY(table) among_empty;
    capaddr_t cap, mapping;
    uint32_t users; /* runs and tables in it, and one more if it is claimed */
    bool is_claimed;
    coreid_t other_core; /* that links a claimed table, or that owns a foreign one */
};

static inline unsigned libos_entry_bits(unsigned level)
{
    return BASE_PAGE_BITS + level * PTABLE_BITS;
}

static inline capaddr_t libos_entry_index(unsigned level, lvaddr_t address)
{
    return (address >> libos_entry_bits(level)) % PTABLE_SIZE;
}

/* How far a core's own tables reach from an address that they cover. */
struct extent {
    lvaddr_t end;
    unsigned lowest_level, top_level; /* of those above the address */
};

/* The owner of the lowest table that this core knows above the address, or MAX_CPUS if it knows
 * none. The extent is filled in if that is this core. */
unsigned libos_tables_owner(lvaddr_t address, struct extent *extent);

/* This core's table of that level which covers the address, or NULL. */
struct table *libos_table_find(unsigned level, lvaddr_t address);

/* Become a user of that table, building what is missing. */
errval_t libos_table_acquire(unsigned level, lvaddr_t address, struct table **ret);

/* Stop using it. A few empty tables stay, and the others are given back. */
void libos_table_release(struct table *table);

/* Within a step: make a table with one user. It takes over the caller's use of `parent`, and
 * libos_table_attach() then enters it there. */
errval_t libos_table_create(unsigned level, lvaddr_t address, struct table *parent,
                            struct table **ret);
errval_t libos_table_attach(const struct table *table);

/* Within a step: record, for ever, a table that the loader made. */
errval_t libos_table_adopt(unsigned level, lvaddr_t address, capaddr_t cap, capaddr_t mapping);

/* Make a table that another core is to link, and that cannot be found until it is entered. One that
 * is not entered, or has been taken, can be discarded. */
errval_t libos_table_create_claimed(unsigned level, lvaddr_t address, coreid_t linker,
                                    struct table **ret);
void libos_table_enter(struct table *table);
void libos_table_discard(struct table *table);

/* Take a claimed leaf that is empty and overlaps the range, so that it cannot be found; or NULL. */
struct table *libos_table_take_claimed(lvaddr_t start, lvaddr_t end);

/* Link another core's table, given its key. The slot of its capability is taken over even on
 * failure. LIB_ERR_PMAP_OTHER_CORE unless its place is free, and below this core's tables. */
errval_t libos_table_link_foreign(uint64_t key, struct capref cap, coreid_t owner);
void libos_table_unlink_foreign(uint64_t key);

/* Give back all empty tables, and return whether there were any. */
bool libos_tables_trim(void);

#endif
