/* Tables of another core, and siblings. The fixture's core uses them; a second one owns them, and
 * serves or sends a shootdown at once. The simulator has the races. */
#include "fixture.h"
#include "ipc/siblings.h"
#include "ipc/signal.h"
#include "reclaim/work.h"
#include "vm/attach.h"

#define WRITABLE PTABLE_ACCESS_DEFAULT
#define READ_ONLY (PTABLE_USER_SUPERVISOR | PTABLE_EXECUTE_DISABLE)
#define STATUS (PTABLE_ACCESSED | PTABLE_DIRTY)
#define OWNER_BOOT (LARGE_PAGE_SIZE / 2)
#define OWNER_RAM (OWNER_BOOT + HOST_BOOT_BYTES)

/* Slots on either core. LINK + n has the Mapping in table n. */
enum { PML4 = 1, PDPT, PDIR, PTABLE, FRAME, LINK = FRAME, DISPATCHER = 10, OWN_FRAME, MAPPING };
enum { FOREIGN = 20, SPARE = 30 }; /* FOREIGN + n has a copy of the owner's slot n */

static struct host_core owner;
static struct dcb *user;

static errval_t run_on_owner(struct syscall call)
{
    errval_t err;
    do
        err = host_step(&owner, owner.domains[APPLICATION], &call).error;
    while (err == SYS_ERR_RESTART);
    return err;
}
#define OWNER(number, ...) run_on_owner((struct syscall){{__VA_ARGS__}, number})

static void owner_maps(unsigned table, unsigned source, unsigned first, unsigned count,
                       uint64_t attr, unsigned mapping)
{
    assert_ok(OWNER(INVOKE_VNODE_MAP, SLOT(table), SLOT(source), vnode_entries(first, count), attr,
                    0, SLOT(mapping)));
}

static uint64_t *entries_in(const struct host_core *core, unsigned table)
{
    return phys_to_virt(core->work[table].base);
}

/* The owner maps its frame at address 0, and the user has a dispatcher with an empty root. */
static void prepare(void)
{
    struct core_config config = host.core.config;
    config.id = 1;
    host_boot(&owner, &config, OWNER_BOOT);
    for (unsigned i = PML4; i <= FRAME; i++) {
        cap_create(&owner.core, &owner.work[i],
                   i == FRAME ? ObjType_Frame : ObjType_VNode_x86_64_pml4 + i - PML4,
                   CAPRIGHTS_ALLRIGHTS, OWNER_RAM + i * PAGE, OWNER_RAM + (i + 1) * PAGE);
        if (i > PML4)
            owner_maps(i - 1, i, 0, 1, WRITABLE, LINK + i - 1);
    }
    for (unsigned i = PML4; i <= PTABLE; i++)
        make(SLOT(i), ObjType_VNode_x86_64_pml4 + i - PML4, PAGE);
    user = phys_to_virt(make(SLOT(DISPATCHER), ObjType_Dispatcher, OBJSIZE_DISPATCHER));
    make(SLOT(OWN_FRAME), ObjType_Frame, 4 * PAGE);
    assert_ok(CALL(INVOKE_DISPATCHER_CONFIGURE, SLOT(DISPATCHER), SYSTEM(HOST_SLOT_CSPACE),
                   SLOT(PML4), SLOT(OWN_FRAME), SYSTEM(HOST_SLOT_ENDPOINT + APPLICATION)));
}

static void share(struct host_core *core, struct slot *slot)
{
    for (work_share(&core->core, slot); !work_is_done(&core->core);)
        continue;
}

/* As the monitors would. */
static uint64_t receive(unsigned index)
{
    const struct slot *original = &owner.work[index];
    share(&owner, &owner.work[index]);
    cap_create(&host.core, &host.work[FOREIGN + index], original->type, original->rights,
               original->base, original->end);
    host.work[FOREIGN + index].state = SLOT_FOREIGN | SLOT_SHARED;
    return SLOT(FOREIGN + index);
}

static void link_own_tables_down_to(unsigned last)
{
    for (unsigned i = PML4; i < last; i++)
        assert_ok(MAP(SLOT(i), SLOT(i + 1), 0, 1, WRITABLE, 0, SLOT(LINK + i)));
}

#define JOIN(root) CALL(INVOKE_DISPATCHER_JOIN, SLOT(DISPATCHER), root)
#define MEND(address) attach_mend(&host.core, user, address)

static uint64_t interrupts_of_a_protect(uint64_t attr)
{
    uint64_t before = host_machine.interrupts;
    assert_ok(OWNER(INVOKE_MAPPING_PROTECT, SLOT(LINK + PTABLE), 0, 1, attr, 0));
    return host_machine.interrupts - before;
}

TEST(a_link_in_a_root_is_present_only_from_an_access_to_a_shootdown)
{
    prepare();
    const uint64_t *root = entries_in(&host, PML4);
    assert_ok(MAP(SLOT(PML4), receive(PDPT), 0, 1, WRITABLE, 0, SLOT(MAPPING)));
    assert_false(root[0] & PTABLE_PRESENT);
    assert_int_equal(interrupts_of_a_protect(WRITABLE), 0);

    assert_int_equal(MEND(0), MENDED);
    assert_true(root[0] & PTABLE_PRESENT);
    assert_int_equal(MEND(0), MENDED);
    assert_int_equal(MEND(PAGE), MENDED_NOTHING);
    assert_int_equal(MEND(USER_ADDRESS_LIMIT), MENDED_NOTHING);
    assert_int_equal(interrupts_of_a_protect(READ_ONLY), 1);
    assert_false(root[0] & PTABLE_PRESENT);
    assert_int_equal(interrupts_of_a_protect(WRITABLE), 0);

    assert_int_equal(MEND(0), MENDED);
    assert_ok(DELETE(SLOT(FOREIGN + PDPT)));
    assert_int_equal(root[0], 0);
    assert_int_equal(interrupts_of_a_protect(READ_ONLY), 0);
}

TEST(a_search_for_pages_attaches_the_tables_that_it_reads)
{
    prepare();
    struct mapped_pages pages;
    assert_ok(MAP(SLOT(PML4), receive(PDPT), 0, 1, READ_ONLY, 0, SLOT(MAPPING)));
    assert_ok(CALL(INVOKE_DISPATCHER_FIND_PAGES, SLOT(DISPATCHER), 0, (uint64_t)&pages));
    assert_int_equal(pages.entry & (PTABLE_ADDRESS_MASK | PTABLE_PRESENT | PTABLE_READ_WRITE),
                     owner.work[FRAME].base | PTABLE_PRESENT);
    assert_int_equal(interrupts_of_a_protect(WRITABLE), 1);
}

TEST(a_fixed_link_is_shot_down_for_as_long_as_it_exists)
{
    prepare();
    assert_ok(MAP(SLOT(PDIR), receive(PTABLE), 0, 1, WRITABLE, 0, SLOT(MAPPING)));
    assert_true(entries_in(&host, PDIR)[0] & PTABLE_PRESENT);
    cap_create(&owner.core, &owner.work[MAPPING], ObjType_VNode_x86_64_ptable, CAPRIGHTS_ALLRIGHTS,
               OWNER_RAM, OWNER_RAM + PAGE);
    assert_ok(MAP(SLOT(PDIR), receive(MAPPING), 1, 1, WRITABLE, 0, SLOT(SPARE + 10))); /* stays */
    assert_ok(MAP(SLOT(PDIR), SLOT(FOREIGN + PTABLE), 2, 1, WRITABLE, 0, SLOT(SPARE)));
    assert_ok(DELETE(SLOT(SPARE)));
    assert_int_equal(interrupts_of_a_protect(READ_ONLY), 1);
    assert_int_equal(interrupts_of_a_protect(WRITABLE), 1);
    assert_ok(CALL(INVOKE_VNODE_UNMAP, SLOT(PDIR), SLOT(MAPPING), 0));
    assert_int_equal(interrupts_of_a_protect(READ_ONLY), 0);
}

TEST(a_foreign_table_is_only_a_source_and_within_its_rights)
{
    prepare();
    uint64_t table = receive(PTABLE);
    assert_refused(MAP(table, SLOT(OWN_FRAME), 1, 1, WRITABLE, 0, SLOT(MAPPING)),
                   SYS_ERR_CAP_FOREIGN);
    assert_refused(CALL(INVOKE_VNODE_UNMAP, table, SLOT(MAPPING), 0), SYS_ERR_CAP_FOREIGN);
    assert_refused(REVOKE(table), SYS_ERR_CAP_FOREIGN);
    assert_refused(MAP(SLOT(PDPT), table, 0, 1, WRITABLE, 0, SLOT(MAPPING)), SYS_ERR_WRONG_MAPPING);
    assert_refused(MAP(SLOT(PTABLE), table, 0, 1, WRITABLE, 0, SLOT(MAPPING)),
                   SYS_ERR_VM_MAP_RIGHTS);
    assert_ok(MINT(SLOT(SPARE), table, CAPRIGHTS_READ));
    assert_refused(MAP(SLOT(PDIR), SLOT(SPARE), 0, 1, WRITABLE, 0, SLOT(MAPPING)),
                   SYS_ERR_VM_MAP_RIGHTS);
    host.work[DISPATCHER].state |= SLOT_FOREIGN;
    assert_refused(MAP(SLOT(PTABLE), SLOT(DISPATCHER), 0, 1, READ_ONLY, 0, SLOT(MAPPING)),
                   SYS_ERR_CAP_FOREIGN);
    host.work[DISPATCHER].state &= ~SLOT_FOREIGN;

    assert_ok(MAP(SLOT(PML4), receive(PDPT), 0, 1, 0, 0, SLOT(MAPPING)));
    assert_int_equal(MEND(0), MENDED_NOTHING);
}

TEST(the_last_copy_of_a_shared_table_is_revoked_first_or_leaves_it_empty)
{
    prepare();
    receive(PTABLE);
    const uint64_t *entries = entries_in(&owner, PTABLE);
    assert_int_equal(OWNER(INVOKE_CAP_DELETE, SLOT(PTABLE)), SYS_ERR_RETRY_THROUGH_MONITOR);
    assert_true(entries[0] != 0);
    assert_ok(OWNER(INVOKE_CAP_COPY, SLOT(PTABLE), SLOT(SPARE), CAPRIGHTS_READ_WRITE));
    assert_ok(OWNER(INVOKE_CAP_DELETE, SLOT(PTABLE)));
    assert_ok(OWNER(INVOKE_CAP_DELETE, SLOT(SPARE)));
    for (unsigned i = 0; i < PTABLE_SIZE; i++)
        assert_int_equal(entries[i], 0);
    assert_true(owner.core.kills == 0 && owner.core.sharing.exports == 0);
}

TEST(a_table_with_too_many_links_to_search_is_shot_down_wherever_anything_is_attached)
{
    prepare();
    assert_ok(MAP(SLOT(PML4), receive(PDPT), 0, 1, WRITABLE, 0, SLOT(MAPPING)));
    for (unsigned i = 1; i < 60; i++)
        owner_maps(PDIR, PTABLE, i, 1, WRITABLE, SPARE + i);
    assert_int_equal(interrupts_of_a_protect(WRITABLE), 0);
    assert_int_equal(MEND(0), MENDED);
    assert_int_equal(interrupts_of_a_protect(READ_ONLY), 1);
}

TEST(so_is_one_below_too_many_tables)
{
    prepare();
    assert_ok(MAP(SLOT(PML4), receive(PDPT), 0, 1, WRITABLE, 0, SLOT(MAPPING)));
    for (unsigned i = SPARE; i < SPARE + 8; i++) {
        cap_create(&owner.core, &owner.work[i], ObjType_VNode_x86_64_pdir, CAPRIGHTS_ALLRIGHTS,
                   OWNER_RAM + i * PAGE, OWNER_RAM + (i + 1) * PAGE);
        owner_maps(i, PTABLE, 0, 1, WRITABLE, SPARE + i);
    }
    assert_int_equal(MEND(0), MENDED);
    assert_int_equal(interrupts_of_a_protect(READ_ONLY), 1);
}

TEST(a_dispatcher_joins_once_and_only_a_root_that_allows_everything)
{
    prepare();
    uint64_t root = receive(PML4);
    assert_refused(JOIN(SLOT(SPARE)), err_push(SYS_ERR_CAP_NOT_FOUND, SYS_ERR_SOURCE_CAP_LOOKUP));
    assert_refused(JOIN(SLOT(PDPT)), SYS_ERR_ILLEGAL_INVOCATION);
    assert_ok(MINT(SLOT(SPARE), root, CAPRIGHTS_READ_WRITE));
    assert_refused(JOIN(SLOT(SPARE)), SYS_ERR_CAP_RIGHTS);
    assert_refused(JOIN(SYSTEM(HOST_SLOT_VROOT)), SYS_ERR_DISPATCHER_STATE);
    assert_refused(CALL(INVOKE_DISPATCHER_JOIN, SYSTEM(HOST_SLOT_DISPATCHER + 2), root),
                   SYS_ERR_DISPATCHER_STATE);
    make(SLOT(SPARE + 1), ObjType_Dispatcher, OBJSIZE_DISPATCHER);
    assert_refused(CALL(INVOKE_DISPATCHER_JOIN, SLOT(SPARE + 1), root), SYS_ERR_DISPATCHER_STATE);
    assert_refused(CALL(INVOKE_DISPATCHER_GET_JOINED, SLOT(DISPATCHER), SLOT(SPARE + 2)),
                   SYS_ERR_CAP_NOT_FOUND);

    assert_ok(JOIN(root));
    assert_refused(JOIN(root), SYS_ERR_DISPATCHER_STATE);
    assert_refused(CALL(INVOKE_DISPATCHER_GET_JOINED, SLOT(DISPATCHER), RAM), SYS_ERR_SLOT_IN_USE);
    assert_ok(CALL(INVOKE_DISPATCHER_GET_JOINED, SLOT(DISPATCHER), SLOT(SPARE + 2)));
    assert_int_equal(identify(SLOT(SPARE + 2)).u.ram.base, owner.work[PML4].base);
}

TEST(a_slot_of_another_place_is_a_siblings_only_for_those_that_have_joined)
{
    prepare();
    const uint64_t here = RAM | CAPREF_OWN_SLOTS(host.core.config.id + 1);
    assert_refused(CALL(INVOKE_RAM_NOOP, here), SYS_ERR_CNODE_NOT_FOUND);
    assert_ok(JOIN(receive(PML4)));
    assert_ok(CALL(INVOKE_DISPATCHER_START, SLOT(DISPATCHER)));
    caller = user;
    assert_ok(CALL(INVOKE_RAM_NOOP, here));
    assert_int_equal(CALL(INVOKE_RAM_NOOP, RAM), SYS_ERR_CAP_ELSEWHERE);
    assert_true(host.core.sched.attention);
    assert_int_equal(COPY(SLOT(SPARE), here), SYS_ERR_CAP_ELSEWHERE);
    assert_int_equal(RETYPE(SLOT(SPARE), here, 0, ObjType_RAM, PAGE, 1), SYS_ERR_CAP_ELSEWHERE);
}

TEST(siblings_wake_each_other_by_their_root)
{
    prepare();
    assert_refused(CALL(SYSCALL_WAKE_SIBLING, 1), SYS_ERR_DISPATCHER_STATE);
    const uint64_t name = SIBLING_NAME | host.work[PML4].base;
    assert_ok(JOIN(SLOT(PML4)));
    signal_from_afar(&host.core, name);
    assert_false(user->shared->pending & PENDING_SIBLING);
    assert_ok(CALL(INVOKE_DISPATCHER_START, SLOT(DISPATCHER)));
    signal_from_afar(&host.core, SIBLING_NAME | host.system[HOST_SLOT_VROOT].base);
    signal_from_afar(&host.core, SIBLING_NAME | host.work[PDPT].base);
    assert_false(user->shared->pending & PENDING_SIBLING);
    signal_from_afar(&host.core, name);
    assert_true(user->shared->pending & PENDING_SIBLING);

    caller = user;
    assert_refused(CALL(SYSCALL_WAKE_SIBLING, 2), SYS_ERR_INVALID_ARGUMENT);
    assert_ok(CALL(SYSCALL_WAKE_SIBLING, 1));
    assert_int_equal(host_machine.notified_core, 1);
}

TEST(a_dispatcher_takes_the_last_copy_of_its_joined_root_with_it)
{
    prepare();
    link_own_tables_down_to(PDPT);
    assert_ok(JOIN(receive(PML4)));
    assert_int_equal(MEND(0), MENDED);
    assert_ok(DELETE(SLOT(FOREIGN + PML4)));
    long before = extra_caps();
    assert_ok(DELETE(SLOT(DISPATCHER)));
    assert_int_equal(before - extra_caps(), 6); /* itself, its three parts, supervisor and root */
    assert_int_equal(entries_in(&host, PDPT)[0], 0);
    assert_int_equal(interrupts_of_a_protect(READ_ONLY), 0);
}

TEST(a_mirror_allows_no_more_than_the_links_above_its_original)
{
    prepare();
    assert_ok(OWNER(INVOKE_CAP_DELETE, SLOT(LINK + PML4)));
    owner_maps(PML4, PDPT, 0, 1, READ_ONLY, LINK + PML4);
    assert_int_equal(interrupts_of_a_protect(PTABLE_ACCESS_ALL), 0);
    link_own_tables_down_to(PTABLE);
    assert_ok(JOIN(receive(PML4)));
    assert_int_equal(MEND(0), MENDED);
    assert_int_equal(entries_in(&host, PTABLE)[0] & (PTABLE_ADDRESS_MASK | WRITABLE),
                     owner.work[FRAME].base | READ_ONLY);
    assert_false(attach_mend_write(&host.core, user, 0));
    assert_int_equal(MEND(PAGE), MENDED_NOTHING);
}

TEST(a_mirror_leaves_its_status_bits_in_its_original)
{
    prepare();
    const uint64_t *original = entries_in(&owner, PTABLE), *mirror = entries_in(&host, PTABLE);
    link_own_tables_down_to(PTABLE);
    assert_false(attach_mend_write(&host.core, user, 0));
    assert_ok(JOIN(receive(PML4)));
    assert_int_equal(MEND(0), MENDED);
    assert_true((*original & STATUS) == PTABLE_ACCESSED && !(*mirror & PTABLE_READ_WRITE));
    assert_false(attach_mend_write(&host.core, user, USER_ADDRESS_LIMIT));
    assert_true(attach_mend_write(&host.core, user, 0));
    assert_true((*original & STATUS) == STATUS && *mirror & PTABLE_READ_WRITE);
    assert_false(attach_mend_write(&host.core, user, 0));
    assert_int_equal(interrupts_of_a_protect(WRITABLE | STATUS), 1);
    assert_true((*original & STATUS) == 0 && *mirror == 0);
}

TEST(a_mirror_gives_way_to_a_mapping_and_stays_out_of_shared_tables)
{
    prepare();
    const uint64_t *entry = entries_in(&host, PTABLE);
    link_own_tables_down_to(PTABLE);
    assert_ok(JOIN(receive(PML4)));
    assert_int_equal(MEND(0), MENDED);
    assert_ok(MAP(SLOT(PTABLE), SLOT(OWN_FRAME), 0, 1, 0, 0, SLOT(MAPPING)));
    assert_int_equal(*entry & PTABLE_ADDRESS_MASK, host.work[OWN_FRAME].base);
    assert_int_equal(MEND(0), MENDED_NOTHING);
    assert_ok(DELETE(SLOT(MAPPING)));

    assert_int_equal(MEND(0), MENDED);
    share(&host, &host.work[PDPT]);
    assert_int_equal(*entry, 0);
    assert_int_equal(MEND(0), MENDED_NOTHING);
}

TEST(a_core_that_has_attached_too_much_starts_again)
{
    prepare();
    for (unsigned i = 1; i < PTABLE_SIZE; i++) /* the copies of an entry need no Mapping here */
        entries_in(&owner, PTABLE)[i] = entries_in(&owner, PTABLE)[0];
    link_own_tables_down_to(PTABLE);
    assert_ok(JOIN(receive(PML4)));
    const uint64_t *mirrors = entries_in(&host, PTABLE);
    for (unsigned i = 0; i < PTABLE_SIZE; i++) {
        assert_int_equal(MEND(i * PAGE), MENDED);
        assert_true(mirrors[i] & PTABLE_PRESENT);
        assert_int_equal(mirrors[0] != 0, i < ATTACH_MAX);
    }
    assert_int_equal(interrupts_of_a_protect(READ_ONLY), 1);
    for (unsigned i = 0; i < PTABLE_SIZE; i++)
        assert_int_equal(mirrors[i], 0);
}

TEST(a_tripwire_springs_once_from_any_core)
{
    prepare();
    const uint64_t *entry = entries_in(&owner, PTABLE);
    link_own_tables_down_to(PTABLE);
    assert_ok(JOIN(receive(PML4)));
    interrupts_of_a_protect(WRITABLE | PTABLE_TRIPWIRE);
    assert_false(*entry & PTABLE_PRESENT);
    assert_int_equal(MEND(0), MENDED_TRIPWIRE);
    assert_int_equal(*entry & (PTABLE_PRESENT | PTABLE_TRIPWIRE), PTABLE_PRESENT);
    assert_int_equal(MEND(0), MENDED);

    assert_ok(MAP(SLOT(PTABLE), SLOT(OWN_FRAME), 1, 1, PTABLE_TRIPWIRE, 0, SLOT(MAPPING)));
    assert_int_equal(MEND(PAGE), MENDED_NOTHING);
    assert_ok(CALL(INVOKE_MAPPING_PROTECT, SLOT(MAPPING), 0, 1, READ_ONLY | PTABLE_TRIPWIRE, 0));
    assert_int_equal(MEND(PAGE), MENDED_TRIPWIRE);
    assert_int_equal(MEND(PAGE), MENDED);
}
