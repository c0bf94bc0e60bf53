/* MMU-assisted lookup, with the host walking the window's real page tables. */
#include "fixture.h"

enum { WINDOW = 1, FRAME, KEPT, SPARE };

#define MOUNT 2
#define DISPATCHER(domain) SYSTEM(HOST_SLOT_DISPATCHER + (domain))
#define SET_WINDOW(domain, window) CALL(INVOKE_DISPATCHER_SET_WINDOW, DISPATCHER(domain), window)
#define MOUNTED host_address(MOUNT, L2_CNODE_SLOTS - 1)

/* A window that has mapped a CNode, whose last slot holds a frame. */
static void open_and_fill(void)
{
    make(SLOT(WINDOW), ObjType_CapWindow, OBJSIZE_CAPWINDOW);
    make(host_root_address(MOUNT), ObjType_L2CNode, OBJSIZE_L2CNODE);
    make(MOUNTED, ObjType_Frame, PAGE);
    assert_ok(SET_WINDOW(APPLICATION, SLOT(WINDOW)));
    assert_int_equal(identify(MOUNTED).type, ObjType_Frame);
}

TEST(a_window_faults_once_for_a_cnode_and_gives_the_walks_errors)
{
    open_and_fill();
    assert_int_equal(identify(MOUNTED).type, ObjType_Frame);
    assert_refused(CALL(INVOKE_RAM_NOOP, host_address(MOUNT, 0)), SYS_ERR_CAP_NOT_FOUND);
    assert_refused(CALL(INVOKE_RAM_NOOP, MOUNTED), SYS_ERR_ILLEGAL_INVOCATION);
    assert_int_equal(host_machine.window_faults, 1);
    assert_refused(CALL(INVOKE_RAM_NOOP, host_address(MOUNT + 1, 0)), SYS_ERR_CNODE_NOT_FOUND);
    assert_refused(CALL(INVOKE_RAM_NOOP, host_address(9999, 0)), SYS_ERR_CNODE_NOT_FOUND);
}

TEST(a_window_forgets_a_cnode_that_lives_on_elsewhere)
{
    open_and_fill();
    assert_ok(COPY(SLOT(KEPT), host_root_address(MOUNT)));
    uint64_t flushes = host_machine.tlb_flushes;
    assert_ok(DELETE(host_root_address(MOUNT)));
    assert_true(host_machine.tlb_flushes > flushes);
    assert_empty(MOUNTED);

    assert_ok(MINT(host_root_address(MOUNT), SLOT(KEPT), CAPRIGHTS_READ));
    assert_empty(MOUNTED);
    assert_ok(DELETE(host_root_address(MOUNT)));
    assert_ok(COPY(host_root_address(MOUNT), SLOT(KEPT)));
    assert_int_equal(identify(MOUNTED).type, ObjType_Frame);
    assert_ok(REVOKE(SLOT(KEPT)));
    assert_empty(MOUNTED);
}

TEST(a_window_follows_a_new_root_cnode)
{
    open_and_fill();
    make(SLOT(SPARE), ObjType_L1CNode, OBJSIZE_L2CNODE);
    assert_ok(CALL(INVOKE_DISPATCHER_SET_ROOT, DISPATCHER(APPLICATION), SLOT(SPARE)));
    assert_int_not_equal(caller->window_slots, 0);
    assert_empty(MOUNTED);
    assert_int_equal(host.root[MOUNT].window_entries, 0);
}

TEST(a_window_and_an_address_space_serve_one_dispatcher)
{
    open_and_fill();
    make(SLOT(SPARE), ObjType_CapWindow, OBJSIZE_CAPWINDOW);
    assert_refused(SET_WINDOW(APPLICATION, SLOT(SPARE)), SYS_ERR_WINDOW_IN_USE);
    assert_refused(SET_WINDOW(APPLICATION + 1, SLOT(SPARE)), SYS_ERR_WINDOW_IN_USE);
    assert_refused(SET_WINDOW(APPLICATION + 1, MOUNTED), SYS_ERR_ILLEGAL_INVOCATION);
    make(SLOT(KEPT), ObjType_VNode_x86_64_pml4, PAGE);
    assert_ok(CALL(INVOKE_DISPATCHER_SET_ROOT, DISPATCHER(APPLICATION + 1), SLOT(KEPT)));
    assert_refused(SET_WINDOW(APPLICATION + 1, SLOT(WINDOW)), SYS_ERR_WINDOW_IN_USE);
    assert_ok(SET_WINDOW(APPLICATION, CAPREF_NULL));
    assert_ok(SET_WINDOW(APPLICATION + 1, SLOT(WINDOW)));
}

TEST(revoking_a_window_stops_its_dispatcher_and_leaves_no_entry)
{
    open_and_fill();
    const uint64_t *root = phys_to_virt(caller->slots[DCB_VROOT].base);
    caller = host.domains[HOST_MONITOR];
    assert_ok(REVOKE(SLOT(WINDOW)));
    assert_int_equal(host.domains[APPLICATION]->state, DCB_STOPPED);
    assert_int_equal(root[X86_64_PML4_BASE(WINDOW_ADDRESS)], 0);
    assert_int_equal(host.root[MOUNT].window_entries, 0);
}
