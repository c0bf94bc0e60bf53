/* The mapping database, used as the CPU driver uses it. */
#include "index.h"

static struct mdb mdb;

static void clear(void)
{
    mdb = (struct mdb){0};
}

static uint64_t insert(const struct item *item)
{
    slot_fill(item->memory, item->type, 0, item->base, item->end);
    if (item->twin && item->twin->is_present)
        mdb_insert_copy(&mdb, item->twin->memory, item->memory);
    else
        mdb_insert(&mdb, item->memory);
    return 0;
}

static uint64_t remove_item(const struct item *item)
{
    struct slot *slot = item->memory;
    if (slot->copies.next)
        mdb_remove_copy(&mdb, slot);
    else
        mdb_remove_last(&mdb, slot);
    return 0;
}

static const struct slot *next_other(struct slot *slot)
{
    return mdb_next(slot->level != 0 ? slot : mdb_node_of(&mdb, slot));
}

static uint64_t successor(const struct item *item)
{
    const struct slot *next = next_other(item->memory);
    return next ? next->base : 0;
}

static uint64_t has_copies(const struct item *item)
{
    return ((const struct slot *)item->memory)->copies.next != 0;
}

static uint64_t has_ancestor(const struct item *item)
{
    const struct cap_key key = slot_key(item->memory);
    return mdb_find_parent(&mdb, &key) != NULL;
}

static uint64_t has_descendants(const struct item *item)
{
    const struct slot *next = next_other(item->memory);
    return next && next->base < item->end;
}

static uint64_t range_query(const struct item *item)
{
    return mdb_find_overlap(&mdb, item->base, item->base + RANGE_QUERY_BYTES)->base;
}

const struct index mdb_index = {
    "mdb",
    false,
    clear,
    {insert, remove_item, successor, has_copies, has_ancestor, has_descendants, range_query}};
