/* A home's directory says which other cores may hold a capability to each address, so that a round
 * need not ask every core.
 *
 * It may list a core that holds nothing, which costs a needless question, but it never omits one
 * that holds something. That lets it have a fixed size. Its entries divide the whole address space,
 * and when there would be too many, two neighbours merge and list the cores of both. An operation
 * visits only the entries of its own range and a few more, which it finds through a tree. */
#ifndef MONITOR_CAPOPS_DIRECTORY_H
#define MONITOR_CAPOPS_DIRECTORY_H

#include "capops/coreset.h"
#include <driftfish/system/tree.h>

#define DIRECTORY_ENTRIES_MAX 512

/* An update splits two entries before it merges any. */
#define DIRECTORY_SPARE_ENTRIES 2

struct directory_entry {
    union {
        tree_node_t node; /* its key is its start, and it ends where the next one starts */
        struct directory_entry *next_free;
    };
    struct coreset cores;
};

struct directory {
    unsigned count, limit;
    tree_t tree;
    genpaddr_t merged_at; /* where the search for two to merge goes on */
    struct directory_entry *free;
    struct directory_entry *unused; /* entries from here on have never been used */
    struct directory_entry entries[DIRECTORY_ENTRIES_MAX + DIRECTORY_SPARE_ENTRIES];
};

/* The entry that contains an address. */
static inline struct directory_entry *directory_entry_at(const struct directory *directory,
                                                         genpaddr_t address)
{
    return (struct directory_entry *)libos_tree_floor(&directory->tree, address);
}

/* The entry after one, or NULL. */
static inline struct directory_entry *directory_next(struct directory_entry *entry)
{
    return (struct directory_entry *)libos_tree_next(&entry->node);
}

/* An empty directory of 1 to DIRECTORY_ENTRIES_MAX entries. */
void directory_init(struct directory *directory, unsigned limit);

/* List a core for a range that is not empty; or stop listing it, as far as the limit allows. */
void directory_update(struct directory *directory, struct address_range range, unsigned core,
                      bool listed);

/* List exactly these cores for a range, as far as the limit allows. */
void directory_assign(struct directory *directory, struct address_range range,
                      const struct coreset *cores);

/* Add every core that is listed for any of the range. */
void directory_collect(const struct directory *directory, struct address_range range,
                       struct coreset *cores);

#endif
