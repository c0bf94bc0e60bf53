/* Collecting CNodes and dispatchers that only hold each other. */
#include "fixture.h"

#define MOUNT host_root_address(2)
#define MOUNTED(index) host_address(2, index)
#define GRAPH_NODES 12
#define GRAPH_EDGES 3

static void make_system_domains(void)
{
    for (unsigned i = 0; i < HOST_DOMAINS; i++)
        host.domains[i]->system_name = "server";
}

static void put(uint64_t cnode, unsigned index, uint64_t source)
{
    assert_ok(COPY(MOUNT, cnode));
    assert_ok(COPY(MOUNTED(index), source));
    assert_ok(DELETE(MOUNT));
}

static bool exists(genpaddr_t base)
{
    const struct slot *last = mdb_find_overlap(&host.core.mdb, base, base + 1);
    return last && last->type != ObjType_RAM;
}

static uint32_t reachable_from(uint32_t set, const uint32_t *edges)
{
    for (unsigned round = 0; round < GRAPH_NODES; round++) {
        for (unsigned i = 0; i < GRAPH_NODES; i++)
            set |= set & BIT(i) ? edges[i] : 0;
    }
    return set;
}

/* The tree node of a live CNode may lie in a dead one, and any may hold another in its first slot.
 */
TEST(a_collection_leaves_exactly_the_reachable_cnodes)
{
    make_system_domains();
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = seed;
        uint32_t edges[GRAPH_NODES] = {0}, held = MASK(GRAPH_NODES);
        assert_ok(RETYPE(SLOT(1), RAM, 0, ObjType_L2CNode, OBJSIZE_L2CNODE, GRAPH_NODES));
        for (unsigned from = 0; from < GRAPH_NODES; from++) {
            for (unsigned index = host_random(&random, GRAPH_EDGES + 1); index-- > 0;) {
                unsigned to = host_random(&random, GRAPH_NODES);
                put(SLOT(1 + from), index, SLOT(1 + to));
                edges[from] |= BIT(to);
            }
        }
        while (held) {
            unsigned dropped = host_random(&random, GRAPH_NODES);
            DELETE(SLOT(1 + dropped));
            held &= ~BIT(dropped);
            assert_ok(CALL(SYSCALL_COLLECT, 0));
            uint32_t alive = 0;
            for (unsigned i = 0; i < GRAPH_NODES; i++)
                alive |= exists(RAM_BASE + i * OBJSIZE_L2CNODE) << i;
            assert_int_equal(alive, reachable_from(held, edges));
        }
        assert_int_equal(extra_caps(), 0);
        assert_ok(CALL(SYSCALL_CHECK_MDB, 0));
    }
}

TEST(a_dispatcher_that_only_it_holds_is_stopped_and_collected)
{
    enum { DISPATCHER = 1, CSPACE, VROOT, FRAME, CNODE };
    make_system_domains();
    struct dcb *orphan = phys_to_virt(make(SLOT(DISPATCHER), ObjType_Dispatcher, PAGE));
    make(SLOT(CSPACE), ObjType_L1CNode, OBJSIZE_L2CNODE);
    make(SLOT(VROOT), ObjType_VNode_x86_64_pml4, PAGE);
    make(SLOT(FRAME), ObjType_Frame, PAGE);
    make(SLOT(CNODE), ObjType_L2CNode, OBJSIZE_L2CNODE);
    put(SLOT(CNODE), 1, SLOT(DISPATCHER));
    uint64_t its_root = capref_address((struct capref){{(capaddr_t)SLOT(CSPACE), 0, 0}, 1});
    assert_ok(COPY(its_root, SLOT(CNODE)));
    assert_ok(CALL(INVOKE_DISPATCHER_CONFIGURE, SLOT(DISPATCHER), SLOT(CSPACE), SLOT(VROOT),
                   SLOT(FRAME), CAPREF_NULL));
    assert_ok(CALL(INVOKE_DISPATCHER_START, SLOT(DISPATCHER), PAGE, 0, 0));
    for (unsigned part = CNODE; part >= DISPATCHER; part--) {
        assert_int_equal(orphan->state, DCB_STARTED);
        assert_ok(DELETE(SLOT(part)));
        assert_ok(CALL(SYSCALL_COLLECT, 0));
    }
    assert_int_equal(extra_caps(), 0);
    assert_true(list_is_empty(&host.core.sched.ready));
}

TEST(a_collected_cnode_that_was_shared_awaits_its_kill)
{
    make_system_domains();
    genpaddr_t base = make(SLOT(1), ObjType_L2CNode, OBJSIZE_L2CNODE);
    host.work[0].state |= SLOT_SHARED;
    host.work[1].state |= SLOT_SHARED;
    put(SLOT(1), 7, SLOT(1));
    assert_ok(DELETE(SLOT(1)));
    assert_ok(CALL(SYSCALL_COLLECT, 0));
    struct monitor_request request;
    assert_ok(CALL(INVOKE_KERNEL_TAKE, SYSTEM(HOST_SLOT_KERNEL), 0, (uint64_t)&request));
    assert_int_equal(request.kind, REQUEST_KILL);
    assert_int_equal(request.subject.base, base);
}

TEST(a_collection_takes_steps_and_only_after_a_suspicious_delete)
{
    make_system_domains();
    assert_ok(RETYPE(SLOT(10), RAM, 64 * PAGE, ObjType_RAM, PAGE, 200));
    make(SLOT(1), ObjType_L2CNode, OBJSIZE_L2CNODE);
    assert_ok(COPY(MOUNT, SLOT(1)));
    assert_ok(DELETE(SLOT(1)));
    assert_ok(CALL(SYSCALL_COLLECT, 0));
    assert_int_equal(last_steps, 1);

    assert_ok(COPY(MOUNTED(1), MOUNT));
    assert_ok(DELETE(MOUNT));
    assert_ok(CALL(SYSCALL_COLLECT, 0));
    assert_true(last_steps >= 2 * 200 / STEP_BUDGET);
    assert_int_equal(extra_caps(), 200);
    assert_ok(CALL(SYSCALL_COLLECT, 0));
    assert_int_equal(last_steps, 1);
}
