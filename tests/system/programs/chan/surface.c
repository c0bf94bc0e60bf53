/* The parts of Barrelfish's interface that are only a value, a width or an error code, through the
 * public calls. This program also defines the everyday names that the system must leave free. */
#include "../check.h"

#include <bench/bench.h>
#include <trace/trace.h>
#include <trace_definitions/trace_defs.h>

#if !defined(BARRELFISH) || !defined(__x86__) || defined(__linux__) || defined(NDEBUG) || \
    defined(CONFIG_TRACE)
#error "the wrong macros are predefined"
#endif

#define HAS_BITS(type, bits) STATIC_ASSERT(sizeof(type) * 8 == (bits) && (type) - 1 > 0, #type)

HAS_BITS(errval_t, 64);
HAS_BITS(genpaddr_t, 64);
HAS_BITS(gensize_t, 64);
HAS_BITS(lpaddr_t, 64);
HAS_BITS(delayus_t, 64);
HAS_BITS(paging_x86_64_flags_t, 64);
HAS_BITS(capaddr_t, 32);
HAS_BITS(iref_t, 32);
HAS_BITS(domainid_t, 32);
HAS_BITS(pasid_t, 32);
HAS_BITS(vs_prot_flags_t, 32);
HAS_BITS(memobj_flags_t, 32);
HAS_BITS(vm_fault_type_t, 32);
HAS_BITS(coreid_t, 8);
HAS_BITS(nodeid_t, 8);

/* Each is compared with a number written out, so both sides are equal by design. */
// NOLINTBEGIN(misc-redundant-expression)
STATIC_ASSERT(MAX_COREID == 254 && DISP_NAME_LEN == 16 && CACHE_LINE_SIZE == 64, "limits");
STATIC_ASSERT(BASE_PAGE_MASK == 0xfff && LARGE_PAGE_MASK == 0x1fffff && LARGE_PAGE_BITS == 21,
              "2M");
STATIC_ASSERT(X86_64_HUGE_PAGE_SIZE == BIT(HUGE_PAGE_BITS) && HUGE_PAGE_MASK == MASK(30), "1G");
STATIC_ASSERT(DIVIDE_ROUND_UP(7, 2) == 4 && ROUND_UP(5, 4) == 8 && ROUND_DOWN(7, 4) == 4, "round");
STATIC_ASSERT(L2_CNODE_BITS == 8 && OBJSIZE_DISPATCHER == 1024 && ObjType_Null == 0, "objects");
STATIC_ASSERT(THREADS_DEFAULT_STACK_BYTES == 65536 && LMP_MSG_LENGTH == 10, "sizes");
STATIC_ASSERT(VREGION_FLAGS_NONE == 0 && VREGION_FLAGS_WRITE == 2 && VREGION_FLAGS_EXECUTE == 4 &&
                  VREGION_FLAGS_NOCACHE == 8 && VREGION_FLAGS_READ_WRITE_NOCACHE == 11,
              "flags");
STATIC_ASSERT(PTABLE_PRESENT == 1 && PTABLE_READ_WRITE == 2 && PTABLE_CACHE_DISABLED == 16 &&
                  PTABLE_EXECUTE_DISABLE == BIT(63),
              "hardware bits");
STATIC_ASSERT(X86_64_PDPT_BASE(3UL << 30) == 3 && X86_64_PDIR_BASE(5UL << 21) == 5 &&
                  X86_64_PTABLE_BASE(0x207000) == 7,
              "indices");
// NOLINTEND(misc-redundant-expression)

int frame, binding, my_core_id, barrier, handler, info, systime, server, client, console, polled,
    space, storage, link_state, fragment, waiter, names, spawn, memory, endpoint, message;

static struct capref new_table(enum objtype type)
{
    struct capref table = new_slot();
    CHECK_OK(vnode_create(table, type));
    return table;
}

static void error_codes(void)
{
    const enum err_code codes[] = {
        SYS_ERR_LMP_NO_TARGET,       SYS_ERR_LMP_TARGET_DISABLED, SYS_ERR_LRPC_NOT_ENDPOINT,
        SYS_ERR_GUARD_SIZE_OVERFLOW, LIB_ERR_SLOT_ALLOC,          LIB_ERR_FRAME_ALLOC,
        LIB_ERR_CAP_RETYPE,          LIB_ERR_CAP_DELETE,          LIB_ERR_THREAD_CREATE};
    for (size_t i = 1; i < ARRAY_LENGTH(codes); i++) {
        errval_t stack = err_push(codes[i - 1], codes[i]);
        CHECK(strcmp(err_getstring(stack), err_getstring(err_pop(stack))) != 0);
    }
}

static void types_and_rights(void)
{
    CHECK(type_is_mappable(ObjType_DevFrame) && type_is_mappable(ObjType_EndPointUMP));
    CHECK(!type_is_mappable(ObjType_RAM) && !type_is_mappable(ObjType_PhysAddr));
    CHECK(type_is_vnode(ObjType_VNode_x86_64_pdir) && !type_is_vnode(ObjType_ID));
    CHECK(vnode_objbits(ObjType_VNode_x86_64_pml4) == BASE_PAGE_BITS);
    CHECK(cnodecmp(NULL_CAP.cnode, NULL_CNODE) && !cnodecmp(cnode_base, cnode_task));

    struct capref page = new_frame(PAGE), minted = new_slot();
    struct capability identity;
    CHECK_OK(cap_direct_identify(page, &identity));
    CHECK(identity.rights == CAPRIGHTS_ALLRIGHTS && get_pasid(&identity) == 0);
    const CapRights kept = CAPRIGHTS_READ_WRITE | CAPRIGHTS_IDENTIFY | CAPRIGHTS_GRANT;
    CHECK_OK(cap_mint(minted, page, kept, 0));
    CHECK_OK(cap_direct_identify(minted, &identity));
    CHECK((identity.rights & CAPRIGHTS_WRITE) && !(identity.rights & CAPRIGHTS_EXECUTE));

    char *address;
    pmap_selective_flush = 1;
    CHECK_OK(vspace_map_one_frame_attr((void **)&address, PAGE, minted,
                                       VREGION_FLAGS_READ_WRITE_NOCACHE, NULL, NULL));
    CHECK(++*address == 1);
}

static void copy_and_retype_errors(void)
{
    struct capref ram, dest = new_slot(), in_root, l2;
    struct cnoderef cnode;
    CHECK_OK(ram_alloc(&ram, 16));
    CHECK_OK(invoke_ram_noop(ram));
    CHECK_OK(cnode_create_l2(&l2, &cnode));
    CHECK_OK(slot_alloc_root(&in_root));
    struct capref nowhere = {build_cnoderef(in_root, CNODE_TYPE_OTHER), 0};
    CHECK_ERROR(err_pop(cap_copy(dest, new_slot())), SYS_ERR_CAP_NOT_FOUND);
    CHECK_ERROR(cap_copy(nowhere, ram), SYS_ERR_DEST_CNODE_LOOKUP);
    CHECK_ERROR(cap_copy(in_root, ram), SYS_ERR_DEST_TYPE_INVALID);
    CHECK_ERROR(cap_delete(nowhere), SYS_ERR_CNODE_NOT_FOUND);

    const struct {
        gensize_t offset, size;
        size_t count;
        enum objtype type;
        enum err_code code;
    } rows[] = {
        {0, PAGE, 1, ObjType_Num, SYS_ERR_ILLEGAL_DEST_TYPE},
        {512, PAGE, 1, ObjType_Frame, SYS_ERR_RETYPE_INVALID_OFFSET},
        {0, 100, 1, ObjType_Frame, SYS_ERR_INVALID_SIZE},
        {0, PAGE, 1, ObjType_Frame_Mapping, SYS_ERR_RETYPE_MAPPING_EXPLICIT},
        {0, PAGE, 1, ObjType_DevFrame, SYS_ERR_INVALID_RETYPE},
        {0, 32 * PAGE, 1, ObjType_Frame, SYS_ERR_INVALID_SIZE},
        {0, PAGE, 17, ObjType_Frame, SYS_ERR_RETYPE_INVALID_COUNT},
        {15 * PAGE, PAGE, 2, ObjType_Frame, SYS_ERR_RETYPE_INVALID_OFFSET},
        {0, PAGE, 2, ObjType_Frame, SYS_ERR_SLOTS_INVALID},
        {0, PAGE, 1, ObjType_EndPointUMP, SYS_ERR_OK},
    };
    struct capref last = {cnode, L2_CNODE_SLOTS - 1};
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        CHECK_ERROR(
            cap_retype(last, ram, rows[i].offset, rows[i].type, rows[i].size, rows[i].count),
            rows[i].code);
}

static void mapping_errors(void)
{
    struct capref leaf = new_table(ObjType_VNode_x86_64_ptable), page = new_frame(PAGE);
    struct capref directory = new_table(ObjType_VNode_x86_64_pdir), mapping = new_slot();
    struct capref pdpt = new_table(ObjType_VNode_x86_64_pdpt), ram, askew = new_slot();
    CHECK_OK(ram_alloc(&ram, LARGE_PAGE_BITS + 1));
    CHECK_OK(cap_retype(askew, ram, PAGE, ObjType_Frame, LARGE_PAGE_SIZE, 1));
    const uint64_t attr = PTABLE_ACCESS_DEFAULT;

    CHECK_ERROR(vnode_map(leaf, page, 511, attr, 0, 2, mapping), SYS_ERR_VM_RETRY_SINGLE);
    CHECK_ERROR(vnode_map(directory, leaf, 0, attr, 0, 2, mapping), SYS_ERR_VM_MAP_SIZE);
    CHECK_ERROR(vnode_map(pdpt, leaf, 0, attr, 0, 1, mapping), SYS_ERR_WRONG_MAPPING);
    CHECK_ERROR(vnode_map(leaf, directory, 0, attr, 0, 1, mapping), SYS_ERR_VM_MAP_RIGHTS);
    CHECK_ERROR(vnode_map(directory, page, 0, attr, 0, 1, mapping), SYS_ERR_VM_FRAME_TOO_SMALL);
    CHECK_ERROR(vnode_map(directory, askew, 0, attr, 0, 1, mapping), SYS_ERR_VM_FRAME_UNALIGNED);
    CHECK_ERROR(vnode_map(leaf, page, 0, attr, PAGE, 1, mapping), SYS_ERR_FRAME_OFFSET_INVALID);
    CHECK_ERROR(vnode_map(cap_vroot, pdpt, 511, attr, 0, 1, mapping), SYS_ERR_VNODE_SLOT_RESERVED);
    CHECK_OK(vnode_map(leaf, page, 0, attr, 0, 1, mapping));
    CHECK_ERROR(vnode_map(leaf, page, 1, attr, 0, 1, mapping), SYS_ERR_SLOT_IN_USE);
    CHECK_ERROR(vnode_map(leaf, page, 0, attr, 0, 1, new_slot()), SYS_ERR_VNODE_SLOT_INUSE);
    CHECK_OK(vnode_unmap(leaf, mapping));
    CHECK(!is_empty(mapping));
    CHECK_OK(vnode_map(leaf, page, 0, attr, 0, 1, new_slot()));
}

static void helpers(void)
{
    struct pmap_dump_info entry = {
        .pml4_index = 1, .pdpt_index = 2, .pdir_index = 3, .pt_index = 4};
    char text[32];
    snprintf(text, sizeof(text), PRIfmtPTIDX, GET_PTIDX(&entry));
    CHECK(strchr(text, '1') && strchr(text, '1') < strchr(text, '4'));

    struct thread_mutex mutex;
    struct thread_cond cond;
    memset(&mutex, 0xff, sizeof(mutex));
    memset(&cond, 0xff, sizeof(cond));
    thread_mutex_init(&mutex);
    thread_cond_init(&cond);
    thread_cond_signal(&cond);
    CHECK(thread_mutex_trylock(&mutex));

    TRACE(NO_SUCH_SUBSYSTEM, NO_SUCH_EVENT, no_such_variable);
    CHECK_OK(trace_event(TRACE_SUBSYS_BENCH, TRACE_EVENT_BENCH_PCBENCH, 1));
    bench_init();
    cycles_t start = bench_tsc();
    CHECK(bench_tsc() > start);
}

int main(void)
{
    RUN(error_codes);
    RUN(types_and_rights);
    RUN(copy_and_retype_errors);
    RUN(mapping_errors);
    RUN(helpers);
    return 0;
}
