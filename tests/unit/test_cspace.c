/* Slot addresses, copies and their errors. */
#include "fixture.h"

#define EMPTY_SOURCE err_push(SYS_ERR_CAP_NOT_FOUND, SYS_ERR_SOURCE_CAP_LOOKUP)
#define MISSING_DEST err_push(SYS_ERR_CNODE_NOT_FOUND, SYS_ERR_DEST_CNODE_LOOKUP)
#define ABSENT host_address(9, 0)

/* A slot under another root CNode, whose capability is in the work CNode. */
static uint64_t under(unsigned root, enum cnode_type level, unsigned cnode, unsigned slot)
{
    return capref_address((struct capref){{(capaddr_t)SLOT(root), cnode << 8, level}, slot});
}

TEST(copy_errors_come_in_order)
{
    assert_refused(COPY(ABSENT, SLOT(1)), EMPTY_SOURCE);
    assert_refused(COPY(SLOT(1), CAPREF_NULL), EMPTY_SOURCE);
    assert_refused(COPY(ABSENT, RAM), MISSING_DEST);
    assert_refused(COPY(CAPREF_NULL, RAM), MISSING_DEST);
    assert_refused(COPY(host_root_address(HOST_CNODE_WORK), RAM), SYS_ERR_DEST_TYPE_INVALID);
    assert_refused(COPY(RAM, RAM), SYS_ERR_SLOT_IN_USE);
}

TEST(delete_revoke_and_identify_name_what_is_missing)
{
    const uint64_t numbers[] = {INVOKE_CAP_DELETE, INVOKE_CAP_REVOKE, INVOKE_CAP_IDENTIFY};
    struct capability cap;
    for (unsigned i = 0; i < ARRAY_LENGTH(numbers); i++) {
        assert_refused(CALL(numbers[i], SLOT(1), (uint64_t)&cap), SYS_ERR_CAP_NOT_FOUND);
        assert_refused(CALL(numbers[i], ABSENT, (uint64_t)&cap), SYS_ERR_CNODE_NOT_FOUND);
    }
}

TEST(index_just_out_of_range_is_refused)
{
    assert_ok(COPY(SLOT(L2_CNODE_SLOTS - 1), RAM));
    assert_refused(COPY(SLOT(L2_CNODE_SLOTS), RAM), SYS_ERR_SLOTS_INVALID);
    assert_refused(DELETE(SLOT(L2_CNODE_SLOTS)), SYS_ERR_CAP_NOT_FOUND);

    uint64_t cnode = host_root_address(HOST_CNODE_WORK);
    assert_ok(COPY(host_root_address(L2_CNODE_SLOTS - 1), cnode));
    assert_int_equal(identify(host_address(L2_CNODE_SLOTS - 1, 0)).type, ObjType_RAM);
    assert_refused(COPY(host_root_address(L2_CNODE_SLOTS), cnode), SYS_ERR_SLOTS_INVALID);
    assert_refused(DELETE(host_root_address(L2_CNODE_SLOTS)), SYS_ERR_CAP_NOT_FOUND);
    assert_refused(DELETE(host_address(L2_CNODE_SLOTS, 0)), SYS_ERR_CNODE_NOT_FOUND);
}

TEST(wrong_calls_are_refused)
{
    assert_refused(CALL(SYSCALL_COUNT, 0), SYS_ERR_ILLEGAL_SYSCALL);
    assert_refused(CALL(UINT64_MAX, 0), SYS_ERR_ILLEGAL_SYSCALL);
    assert_ok(CALL(INVOKE_RAM_NOOP, RAM));
    assert_refused(CALL(INVOKE_RAM_NOOP, SYSTEM(HOST_SLOT_VROOT)), SYS_ERR_ILLEGAL_INVOCATION);
    assert_refused(CALL(INVOKE_KERNEL_POWER_OFF, RAM, 1), SYS_ERR_ILLEGAL_INVOCATION);
    assert_refused(CALL(INVOKE_CAP_IDENTIFY, RAM, 0), SYS_ERR_INVALID_USER_BUFFER);
}

TEST(another_root_is_a_destination)
{
    make(SLOT(1), ObjType_L1CNode, 2 * OBJSIZE_L2CNODE);
    make(under(1, CNODE_TYPE_ROOT, 0, 511), ObjType_L2CNode, OBJSIZE_L2CNODE);
    assert_ok(COPY(under(1, CNODE_TYPE_OTHER, 511, 7), RAM));
    assert_int_equal(identify(under(1, CNODE_TYPE_OTHER, 511, 7)).u.ram.base, RAM_BASE);
    assert_refused(COPY(under(1, CNODE_TYPE_OTHER, 512, 7), RAM), MISSING_DEST);
    assert_refused(COPY(under(0, CNODE_TYPE_OTHER, 511, 7), RAM), MISSING_DEST);
}

TEST(root_grows_by_replacement)
{
    make(SLOT(1), ObjType_L1CNode, 2 * OBJSIZE_L2CNODE);
    assert_ok(COPY(under(1, CNODE_TYPE_ROOT, 0, 1), host_root_address(HOST_CNODE_WORK)));
    assert_ok(COPY(under(1, CNODE_TYPE_ROOT, 0, 300), host_root_address(HOST_CNODE_WORK)));
    assert_empty(host_address(300, 0));
    assert_ok(
        CALL(INVOKE_DISPATCHER_SET_ROOT, SYSTEM(HOST_SLOT_DISPATCHER + APPLICATION), SLOT(1)));
    assert_int_equal(identify(host_address(300, 0)).type, ObjType_RAM);
    assert_empty(SYSTEM(HOST_SLOT_KERNEL));
}

TEST(rights_only_shrink)
{
    assert_ok(MINT(SLOT(1), RAM, CAPRIGHTS_READ | CAPRIGHTS_GRANT));
    assert_ok(MINT(SLOT(2), SLOT(1), UINT64_MAX));
    assert_ok(RETYPE(SLOT(3), SLOT(2), 0, ObjType_Frame, PAGE, 1));
    assert_int_equal(identify(SLOT(3)).rights, CAPRIGHTS_READ | CAPRIGHTS_GRANT);
    assert_refused(REVOKE(SLOT(2)), SYS_ERR_CAP_RIGHTS);
    assert_refused(RETYPE(SLOT(4), SLOT(2), PAGE, ObjType_VNode_x86_64_ptable, PAGE, 1),
                   SYS_ERR_CAP_RIGHTS);
}

TEST(missing_rights_are_refused_on_both_paths)
{
    /* The first address takes the fast path, and the second the full walk. */
    assert_ok(MINT(SLOT(1), RAM, CAPRIGHTS_READ_WRITE));
    assert_ok(COPY(SLOT(2), SYSTEM(HOST_SLOT_CSPACE)));
    assert_refused(REVOKE(SLOT(1)), SYS_ERR_CAP_RIGHTS);
    assert_refused(REVOKE(under(2, CNODE_TYPE_OTHER, HOST_CNODE_WORK, 1)), SYS_ERR_CAP_RIGHTS);

    assert_ok(MINT(host_root_address(2), host_root_address(HOST_CNODE_WORK), CAPRIGHTS_READ));
    assert_refused(DELETE(host_address(2, 0)), SYS_ERR_CAP_RIGHTS);
    assert_refused(COPY(host_address(2, 9), RAM),
                   err_push(SYS_ERR_CAP_RIGHTS, SYS_ERR_DEST_CNODE_LOOKUP));
}

TEST(foreign_objects_can_only_be_identified_copied_and_deleted)
{
    make(host_root_address(2), ObjType_L2CNode, OBJSIZE_L2CNODE);
    host.root[2].state |= SLOT_FOREIGN;
    assert_refused(COPY(host_address(2, 0), RAM), SYS_ERR_CAP_FOREIGN);
    assert_refused(DELETE(host_address(2, 0)), SYS_ERR_CAP_FOREIGN);
    assert_ok(COPY(SLOT(1), host_root_address(2)));
    assert_refused(REVOKE(SLOT(1)), SYS_ERR_CAP_FOREIGN);
    assert_int_equal(identify(SLOT(1)).type, ObjType_L2CNode);
    assert_ok(DELETE(SLOT(1)));
    assert_ok(DELETE(host_root_address(2)));
    assert_int_equal(extra_caps(), 0);
}

TEST(identifiers_are_unique)
{
    assert_ok(CALL(SYSCALL_CREATE_ID, SLOT(1), ObjType_ID));
    genpaddr_t first = identify(SLOT(1)).u.ram.base;
    assert_ok(DELETE(SLOT(1)));
    assert_ok(CALL(SYSCALL_CREATE_ID, SLOT(1), ObjType_Domain));
    assert_int_not_equal(identify(SLOT(1)).u.ram.base, first);
    assert_refused(CALL(SYSCALL_CREATE_ID, SLOT(2), ObjType_Kernel), SYS_ERR_ILLEGAL_DEST_TYPE);
    assert_refused(CALL(SYSCALL_CREATE_ID, SLOT(1), ObjType_ID), SYS_ERR_SLOT_IN_USE);
}

TEST(port_capability_covers_only_its_ports)
{
    cap_create(&host.core, &host.work[1], ObjType_IO, CAPRIGHTS_ALLRIGHTS, synthetic_address(0, 0),
               synthetic_address(0, SYNTHETIC_IO_PORTS));
    assert_ok(RETYPE(SLOT(2), SLOT(1), 0x3f8 * SYNTHETIC_UNIT, ObjType_IO, 8 * SYNTHETIC_UNIT, 1));
    assert_ok(CALL(INVOKE_IO_READ, SLOT(2), 0x3fc, 4));
    assert_int_equal(last_value, 0x3fc);
    assert_refused(CALL(INVOKE_IO_READ, SLOT(2), 0x3fd, 4), SYS_ERR_IO_PORT_INVALID);
    assert_refused(CALL(INVOKE_IO_WRITE, SLOT(2), 0x3f7, 1), SYS_ERR_IO_PORT_INVALID);
    assert_refused(CALL(INVOKE_IO_READ, SLOT(2), 0x3f8, 3), SYS_ERR_INVALID_ARGUMENT);
}
