/* What the contestants have in common: capabilities of 64 bytes each, in the same order. */
#ifndef TESTS_MDB_SPEED_INDEX_H
#define TESTS_MDB_SPEED_INDEX_H

#include "mdb/mdb.h"

/* The low-level operations in tables 4.2 and 4.3 of Gerber's thesis. */
enum operation {
    INSERT,
    REMOVE,
    SUCCESSOR,
    HAS_COPIES,
    HAS_ANCESTOR,
    HAS_DESCENDANTS,
    RANGE_QUERY,
    OPERATIONS
};

struct item {
    void *memory; /* 64 bytes for the contestant */
    genpaddr_t base, end;
    uint8_t type;
    bool is_present;
    const struct item *twin; /* its copy, if it has one */
};

/* An operation returns what does not depend on the order among copies, so that all must agree:
 * whether there is such a capability, or the base of the next other one. A range query asks for
 * the base of the last capability that overlaps the item's first page and the one after. */
struct index {
    const char *name;
    bool is_linear;
    void (*clear)(void);
    uint64_t (*run[OPERATIONS])(const struct item *item);
};

extern const struct index mdb_index, red_black_index, list_index;

#define RANGE_QUERY_BYTES (2 * BASE_PAGE_SIZE)

/* The key of the contestants that keep each copy as a node. */
struct plain_key {
    genpaddr_t base, end;
    uint8_t type;
};

static inline int plain_compare(const struct plain_key *a, const struct plain_key *b)
{
    if (a->base != b->base)
        return a->base < b->base ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return a->type - b->type;
}

#endif
