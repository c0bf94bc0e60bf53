/* The mapping database against a plain list, with its invariants derived here afresh. */
#include "fixture.h"

#include <string.h>

#define SLOTS 96
#define ADDRESSES 64
#define SEEDS 30
#define OPERATIONS 1500

static struct mdb mdb;
static struct slot *slots;
static uint64_t seed;

static int order(const struct cap_key *a, const struct slot *slot)
{
    const struct cap_key b = slot_key(slot);
    const uint64_t left[] = {a->base, b.end, a->type, a->serial};
    const uint64_t right[] = {b.base, a->end, b.type, b.serial};
    for (unsigned i = 0; i < ARRAY_LENGTH(left); i++) {
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    }
    return 0;
}

static bool sorts_before(const struct slot *a, const struct slot *b)
{
    const struct cap_key key = slot_key(a);
    return order(&key, b) < 0;
}

static struct cap_key random_key(void)
{
    static const uint8_t types[] = {ObjType_RAM, ObjType_EndPointLMP, ObjType_Frame};
    struct cap_key key = {.base = host_random(&seed, ADDRESSES),
                          .type = types[host_random(&seed, 3)]};
    key.end = key.base + 1 + host_random(&seed, host_random(&seed, 8) ? 2 : ADDRESSES);
    key.serial = key.type == ObjType_EndPointLMP ? (uint32_t)host_random(&seed, 2) : 0;
    return key;
}

static struct slot *listed_node(const struct cap_key *key)
{
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        if (slot->level != 0 && order(key, slot) == 0)
            return slot;
    }
    return NULL;
}

static void insert(struct slot *slot)
{
    const struct slot *model = &slots[host_random(&seed, SLOTS)];
    const struct cap_key key =
        model->header && host_random(&seed, 2) ? slot_key(model) : random_key();
    struct slot *original = listed_node(&key);
    slot_fill(slot, key.type, 0, key.base, key.end);
    slot_set_variant(slot, &key);
    if (original)
        mdb_insert_copy(&mdb, original, slot);
    else
        mdb_insert(&mdb, slot);
}

static unsigned level_of(slot_ref ref)
{
    return ref ? slot_at(ref)->level : 0;
}

/* Returns the number of slots in the subtree, copies included. */
static size_t check_subtree(slot_ref ref, slot_ref parent, const struct slot **previous)
{
    if (!ref)
        return 0;
    const struct slot *node = slot_at(ref);
    assert_int_equal(node->parent, parent);
    assert_int_equal(level_of(node->left), node->level - 1);
    assert_in_range(level_of(node->right), node->level - 1, node->level);
    assert_true(!node->right || level_of(slot_at(node->right)->right) < node->level);

    size_t count = 1 + check_subtree(node->left, ref, previous);
    assert_true(*previous == NULL ||
                (sorts_before(*previous, node) && mdb_next(*previous) == node));
    *previous = node;
    count += check_subtree(node->right, ref, previous);

    genpaddr_t end = node->end;
    if (node->left && slot_at(node->left)->max_end > end)
        end = slot_at(node->left)->max_end;
    if (node->right && slot_at(node->right)->max_end > end)
        end = slot_at(node->right)->max_end;
    assert_int_equal(node->max_end, end);

    const struct cap_key key = slot_key(node);
    for (slot_ref copy = node->copies.next; copy && copy != ref; count++) {
        assert_int_equal(order(&key, slot_at(copy)), 0);
        assert_ptr_equal(mdb_node_of(&mdb, slot_at(copy)), node);
        assert_int_equal(slot_at(slot_at(copy)->copies.next)->copies.prev, copy);
        copy = slot_at(copy)->copies.next;
    }
    return count;
}

static void check_tree(void)
{
    size_t occupied = 0;
    for (unsigned i = 0; i < SLOTS; i++)
        occupied += slots[i].header != 0;
    const struct slot *last = NULL;
    assert_int_equal(check_subtree(mdb.root, 0, &last), occupied);
    assert_int_equal(mdb.count, occupied);
    assert_true(last == NULL || mdb_next(last) == NULL);
}

static void keep_last(struct slot **best, struct slot *slot, bool qualifies)
{
    if (qualifies && (*best == NULL || sorts_before(*best, slot)))
        *best = slot;
}

static void check_queries(void)
{
    const struct cap_key key = random_key();
    const struct cap_key family = {.base = key.base, .end = key.end, .type = key.type};
    genpaddr_t address = host_random(&seed, ADDRESSES);
    struct slot *from = NULL, *before = NULL, *overlap = NULL, *parent = NULL;
    genpaddr_t reach = 0, next_base = UINT64_MAX;
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        if (slot->level == 0)
            continue;
        if (order(&key, slot) <= 0 && (from == NULL || sorts_before(slot, from)))
            from = slot;
        keep_last(&before, slot, order(&key, slot) > 0 && slot->end > address);
        keep_last(&overlap, slot, slot->base < key.end && slot->end > key.base);
        keep_last(&parent, slot, order(&family, slot) > 0 && slot->end > key.base);
        if (slot->base < address && slot->end > reach)
            reach = slot->end;
        if (slot->base >= address && slot->base < next_base)
            next_base = slot->base;
    }
    assert_ptr_equal(mdb_find(&mdb, &key), listed_node(&key));
    assert_ptr_equal(mdb_find_from(&mdb, &key), from);
    assert_ptr_equal(mdb_find_before(&mdb, &key, address), before);
    assert_ptr_equal(mdb_find_overlap(&mdb, key.base, key.end), overlap);
    assert_ptr_equal(mdb_find_parent(&mdb, &key), parent);
    genpaddr_t found_base;
    assert_int_equal(mdb_reach(&mdb, address, &found_base), reach);
    assert_int_equal(found_base, next_base);
}

TEST(mdb_agrees_with_a_plain_list)
{
    slots = phys_to_virt(RAM_BASE);
    for (unsigned run = 0; run < SEEDS; run++) {
        seed = run;
        mdb = (struct mdb){0};
        memset(slots, 0, SLOTS * sizeof *slots);
        for (unsigned i = 0; i < OPERATIONS; i++) {
            /* Fill and drain in turn, so that every height is crossed in both directions. */
            bool goes_with_tide = host_random(&seed, 8) != 0;
            bool inserts = (i / 300 % 2 == 0) == goes_with_tide;
            struct slot *slot = &slots[host_random(&seed, SLOTS)];
            if (inserts && slot->header == 0)
                insert(slot);
            else if (!inserts && slot->header != 0)
                (slot->copies.next ? mdb_remove_copy : mdb_remove_last)(&mdb, slot);
            check_tree();
            check_queries();
        }
    }
}

TEST(shared_flag_stays_with_the_tree_node)
{
    for (unsigned i = 1; i < 40; i++)
        assert_ok(COPY(SLOT(i), SLOT(i - 1)));
    host.work[0].state |= SLOT_SHARED;
    for (unsigned i = 0; i < 39; i++) {
        assert_ok(DELETE(SLOT(i)));
        assert_true(mdb_node_of(&host.core.mdb, &host.work[i + 1])->state & SLOT_SHARED);
    }
}

TEST(debug_walk_notices_damage)
{
    make(SLOT(1), ObjType_Frame, PAGE);
    struct slot *frame = &host.work[1];
    const struct slot sound = *frame;
    struct slot damaged[] = {sound, sound, sound, sound};
    damaged[0].max_end++;
    damaged[1].level++;
    damaged[2].state |= SLOT_SHARED;
    damaged[3].type = ObjType_PhysAddr;
    for (unsigned i = 0; i < ARRAY_LENGTH(damaged); i++) {
        *frame = damaged[i];
        assert_int_equal(CALL(SYSCALL_CHECK_MDB, 0), SYS_ERR_MDB_CORRUPT);
        host.core.work.check_failed = false;
    }
    *frame = sound;
}
