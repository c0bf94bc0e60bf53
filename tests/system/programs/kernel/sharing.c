/* Capability operations give the same results wherever the copies are. */
#include "../check.h"
#include "agent.h"
#include <driftfish/inspect.h>

#define RAM_BYTES (64 * KIB)

/* On the last core and on one in between; on one core, both are here. */
static agent_t *far, *near;

static bool is_across_cores(void)
{
    return inspect_core_count() > 1;
}

static struct capref child_of(struct capref parent, gensize_t offset, enum objtype type,
                              gensize_t bytes)
{
    struct capref child = new_slot();
    CHECK_OK(cap_retype(child, parent, offset, type, bytes, 1));
    return child;
}

static uint32_t give(agent_t *agent, struct capref cap)
{
    uint32_t slot;
    ASK(agent, keep, cap, &slot);
    return slot;
}

static bool holds(agent_t *agent, uint32_t slot)
{
    errval_t result;
    ASK(agent, identify, slot, &result, NULL, NULL);
    return err_is_ok(result);
}

static errval_t retype_at(agent_t *agent, uint32_t slot, gensize_t offset, enum objtype type,
                          uint32_t *made)
{
    errval_t result;
    ASK(agent, retype, slot, offset, type, PAGE, 1, &result, made);
    return result;
}

static errval_t revoke_at(agent_t *agent, uint32_t slot)
{
    errval_t result;
    ASK(agent, revoke, slot, &result);
    return result;
}

static void remove_at(agent_t *agent, uint32_t slot)
{
    errval_t result;
    ASK(agent, remove, slot, &result);
    CHECK_OK(result);
}

static uint64_t map_at(agent_t *agent, uint32_t slot, vregion_flags_t flags)
{
    errval_t result;
    uint64_t address;
    ASK(agent, map, slot, flags, &result, &address);
    return err_is_ok(result) ? address : 0;
}

static bool write_faults(agent_t *agent, uint64_t address)
{
    bool faulted;
    ASK(agent, increment, address, &faulted);
    return faulted;
}

static void retype_sees_remote_children(void)
{
    struct capref ram = new_ram(RAM_BYTES);
    struct capref slot = new_slot();
    uint32_t theirs = give(far, ram), frame;
    CHECK_OK(retype_at(far, theirs, PAGE, ObjType_Frame, &frame));
    CHECK_ERROR(cap_retype(slot, ram, 0, ObjType_RAM, 2 * PAGE, 1), SYS_ERR_REVOKE_FIRST);
    CHECK_ERROR(cap_retype(slot, ram, PAGE, ObjType_VNode_x86_64_ptable, PAGE, 1),
                SYS_ERR_REVOKE_FIRST);
    CHECK(is_empty(slot));

    struct capref beside = child_of(ram, 0, ObjType_Frame, PAGE);
    CHECK_ERROR(retype_at(near, give(near, ram), 0, ObjType_Frame, NULL), SYS_ERR_REVOKE_FIRST);
    CHECK_ERROR(cap_retype(beside, ram, 2 * PAGE, ObjType_Frame, PAGE, 1), SYS_ERR_SLOTS_IN_USE);
    CHECK_OK(retype_at(far, theirs, 2 * PAGE, ObjType_Frame, NULL));
    remove_at(far, frame);
    CHECK_OK(cap_retype(slot, ram, PAGE, ObjType_VNode_x86_64_ptable, PAGE, 1));
    CHECK_OK(cap_revoke(ram));
    CHECK(is_empty(slot) && is_empty(beside) && !holds(far, theirs));
    CHECK_OK(cap_destroy(ram));
}

static void any_copy_can_revoke(void)
{
    struct capref ram = new_ram(RAM_BYTES);
    uint32_t revoker = give(far, ram), bystander = give(near, ram), grandchild;
    struct capref child = child_of(ram, 0, ObjType_RAM, 4 * PAGE);
    uint32_t middle = give(near, child);
    CHECK_OK(retype_at(near, middle, 0, ObjType_Frame, &grandchild));
    remove_at(near, middle);
    CHECK_OK(cap_delete(child));
    CHECK(holds(near, grandchild));

    CHECK_OK(revoke_at(far, revoker));
    CHECK(is_empty(ram) && !holds(near, bystander) && !holds(near, grandchild));
    CHECK_OK(retype_at(far, revoker, 0, ObjType_Frame, NULL));
    CHECK_ERROR(cap_revoke(ram), SYS_ERR_CAP_NOT_FOUND);
}

static void revoke_meets_many_copies(void)
{
    enum { COPIES = 300 };
    static struct capref here[COPIES];
    static uint32_t there[COPIES];
    struct capref ram = new_ram(RAM_BYTES);
    for (size_t i = 0; i < COPIES; i++) {
        CHECK_OK(cap_copy(here[i] = new_slot(), ram));
        there[i] = give(i % 2 ? far : near, ram);
    }
    CHECK_OK(cap_revoke(here[COPIES / 2]));
    for (size_t i = 0; i < COPIES; i++)
        CHECK(is_empty(here[i]) == (i != COPIES / 2) && !holds(i % 2 ? far : near, there[i]));
    CHECK(is_empty(ram));
    CHECK_OK(cap_destroy(here[COPIES / 2]));
}

static void revoke_unmaps_everywhere(void)
{
    struct capref ram = new_ram(RAM_BYTES);
    struct capref frame = child_of(ram, 0, ObjType_Frame, PAGE);
    uint64_t there = map_at(far, give(far, frame), VREGION_FLAGS_READ_WRITE);
    uint64_t elsewhere = map_at(near, give(near, frame), VREGION_FLAGS_READ_WRITE);
    agent_t *local = agent_start(0);
    uint64_t beside = map_at(local, give(local, frame), VREGION_FLAGS_READ_WRITE);
    volatile uint64_t *here;
    CHECK_OK(vspace_map_one_frame((void **)&here, PAGE, frame, NULL, NULL));
    CHECK(!write_faults(far, there) && !write_faults(near, elsewhere) && *here == 2);
    CHECK(!write_faults(local, beside));

    CHECK_OK(cap_revoke(ram));
    CHECK(write_faults(far, there) && write_faults(near, elsewhere) && is_empty(frame));
    CHECK(write_faults(local, beside));
    CHECK_OK(vspace_unmap((void *)here));
    frame = child_of(ram, 0, ObjType_Frame, PAGE);
    CHECK_OK(vspace_map_one_frame((void **)&here, PAGE, frame, NULL, NULL));
    CHECK(*here == 0);
    CHECK_OK(vspace_unmap((void *)here));
    CHECK_OK(cap_destroy(frame));
    CHECK_OK(cap_destroy(ram));
}

static void rights_travel(void)
{
    struct capref frame = new_frame(PAGE);
    struct capref lent = new_slot();
    CHECK_OK(cap_mint(lent, frame, CAPRIGHTS_READ, 0));
    uint32_t theirs = give(far, lent);
    CHECK(map_at(far, theirs, VREGION_FLAGS_READ_WRITE) == 0);
    uint64_t address = map_at(far, theirs, VREGION_FLAGS_READ);
    CHECK(address != 0 && write_faults(far, address));
    CHECK_ERROR(revoke_at(far, theirs), SYS_ERR_CAP_RIGHTS);
    CHECK_OK(cap_destroy(lent));
    CHECK_OK(cap_destroy(frame));
}

static void memory_outlives_its_first_holder(void)
{
    struct capref frame = new_frame(PAGE);
    genpaddr_t base = base_of(frame);
    uint32_t theirs = give(far, frame);
    CHECK_OK(cap_delete(frame));
    CHECK_OK(inspect_settle());
    CHECK(!write_faults(far, map_at(far, theirs, VREGION_FLAGS_READ_WRITE)));
    ASK(far, fetch, theirs, &frame);
    volatile uint64_t *contents;
    CHECK_OK(vspace_map_one_frame((void **)&contents, PAGE, frame, NULL, NULL));
    CHECK(base_of(frame) == base && *contents == 1);
    CHECK_OK(cap_destroy(frame));
    CHECK_OK(vspace_unmap((void *)contents));
}

static void pinned_objects_die_with_their_owner(void)
{
    static const enum objtype types[] = {ObjType_L2CNode, ObjType_VNode_x86_64_pdir,
                                         ObjType_Dispatcher};
    struct capref ram = new_ram(RAM_BYTES);
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        struct capref object = child_of(ram, 0, types[i], OBJSIZE_L2CNODE);
        uint32_t theirs = give(far, object);
        struct capref back = new_slot();
        ASK(far, fetch, theirs, &back);
        CHECK_OK(cap_revoke(back));
        CHECK(is_empty(object) && !holds(far, theirs));

        theirs = give(far, back);
        if (is_across_cores())
            CHECK_ERROR(revoke_at(far, theirs), SYS_ERR_CAP_FOREIGN);
        else
            remove_at(far, theirs);
        CHECK_OK(cap_destroy(back));
        CHECK(!holds(far, theirs));
    }
    CHECK_OK(cap_destroy(ram));
}

/* The dispatcher's last copy goes with a CNode, so nobody waits for its kill; a retype must. */
static void retype_waits_for_a_cascade(void)
{
    struct capref ram = new_ram(RAM_BYTES);
    struct capref cnode, inside = {0};
    CHECK_OK(cnode_create_l2(&cnode, &inside.cnode));
    CHECK_OK(cap_retype(inside, ram, 0, ObjType_Dispatcher, OBJSIZE_DISPATCHER, 1));
    uint32_t theirs = give(far, inside);
    if (!is_across_cores())
        remove_at(far, theirs);
    CHECK_OK(cap_destroy(cnode));
    CHECK_OK(cap_destroy(child_of(ram, 0, ObjType_Frame, PAGE)));
    CHECK(!holds(far, theirs));
    CHECK_OK(cap_destroy(ram));
}

static void large_shared_retype_is_zeroed(void)
{
    const size_t bytes = 4 * LARGE_PAGE_SIZE;
    struct capref ram;
    CHECK_OK(ram_alloc(&ram, log2floor(bytes)));
    for (int round = 0; round < 2; round++) {
        give(far, ram);
        uint64_t *words;
        CHECK_OK(vspace_map_one_frame((void **)&words, bytes,
                                      child_of(ram, 0, ObjType_Frame, bytes), NULL, NULL));
        for (size_t i = 0; i < bytes / sizeof *words; i++) {
            CHECK(words[i] == 0);
            words[i] = ~i;
        }
        CHECK_OK(cap_revoke(ram));
        CHECK_OK(vspace_unmap(words));
    }
    CHECK_OK(cap_destroy(ram));
}

static uint64_t messages_of_revoke(struct capref cap)
{
    CHECK_OK(inspect_settle());
    uint64_t before = inspect_messages();
    CHECK_OK(cap_revoke(cap));
    return inspect_messages() - before;
}

/* The count is exact only if no scan comes in between, so nothing here drops memory. */
static void revoke_asks_only_sharers(void)
{
    struct capref ram = new_ram(RAM_BYTES);
    struct capref copy = new_slot();
    CHECK_OK(cap_copy(copy, ram));
    CHECK(messages_of_revoke(ram) == 0 && is_empty(copy));
    uint32_t theirs = give(far, ram);
    CHECK(messages_of_revoke(ram) == (is_across_cores() ? 6 : 0) && !holds(far, theirs));
    CHECK(messages_of_revoke(ram) == 0);
    CHECK_OK(cap_destroy(ram));
}

static void dropped_memory_returns(void)
{
    ASK(far, reset);
    ASK(near, reset);
    struct capref ram;
    genpaddr_t before = free_bytes();
    CHECK_OK(ram_alloc(&ram, 22));
    uint32_t theirs = give(far, ram);
    CHECK_OK(retype_at(far, theirs, 5 * PAGE, ObjType_Frame, NULL));
    CHECK(free_bytes() == before - BIT(22));
    CHECK_OK(cap_destroy(ram));
    remove_at(far, theirs);
    CHECK(free_bytes() == before - PAGE);
    ASK(far, reset);
    CHECK(free_bytes() == before);
}

static void databases_are_sound(void)
{
    errval_t here = inspect_check_mdb(), there, elsewhere;
    ASK(far, check, &there);
    ASK(near, check, &elsewhere);
    CHECK(err_is_ok(here) && err_is_ok(there) && err_is_ok(elsewhere));
}

int main(int argc, char *argv[])
{
    agent_main(argc, argv);
    far = agent_start((coreid_t)(inspect_core_count() - 1));
    near = agent_start((coreid_t)(inspect_core_count() / 2));
    RUN(retype_sees_remote_children);
    RUN(any_copy_can_revoke);
    RUN(revoke_meets_many_copies);
    RUN(revoke_unmaps_everywhere);
    RUN(rights_travel);
    RUN(memory_outlives_its_first_holder);
    RUN(pinned_objects_die_with_their_owner);
    RUN(retype_waits_for_a_cascade);
    RUN(large_shared_retype_is_zeroed);
    if (argc == 2 && strcmp(argv[1], "exact") == 0) {
        RUN(revoke_asks_only_sharers);
        RUN(dropped_memory_returns);
    }
    RUN(databases_are_sound);
    return EXIT_SUCCESS;
}
