/* One program's page tables, installed by another on another core. This instance owns them. A user
 * runs on core 1, and on core 2 a bystander, which has installed a table that never changes. */
#include "../check.h"

#include <barrelfish/domain.h>
#include <barrelfish/except.h>
#include <barrelfish/lmp_chan.h>
#include <driftfish/inspect.h>
#include <driftfish/page_status.h>
#include <driftfish/spawn.h>
#include <driftfish/system/runtime.h>
#include <setjmp.h>

#define ROOT_INDEX 8
#define WINDOW ((lvaddr_t)ROOT_INDEX << 39)
#define WRITABLE PTABLE_ACCESS_DEFAULT
#define READ_ONLY (PTABLE_USER_SUPERVISOR | PTABLE_EXECUTE_DISABLE)
#define STATUS (PTABLE_ACCESSED | PTABLE_DIRTY)
#define FIRST_ENTRY 333 /* no busy page takes this one's place in a direct-mapped TLB */
#define LARGE_PAGE_INDEX 200
#define NAP_US 200

enum level { PDPT, PDIR, PTABLE, LEVELS };
/* A page for each table, and one for the frame. */
enum { FRAME_PAGE = LEVELS, RAM_BYTES = (LEVELS + 1) * PAGE };
enum { ARGUMENT_BOARD, ARGUMENT_RAM };

enum command {
    NONE,
    INSTALL, /* the table that it has been sent */
    READ,
    WRITE,
    READ_DISABLED,
    IS_ATTACHED,
    /* Write, and once the board says that the owner's change has returned, write again. */
    HOLD_HALTED,
    HOLD_WRITING,
    HOLD_DISABLED,
    OFFER, /* build tables, and send them to the board's iref */
};

/* A frame that an instance shares with the first. */
struct board {
    enum command command;
    uint64_t argument, result;
    iref_t iref;
    bool is_holding, has_changed;
};

struct helper {
    struct capref domain;
    volatile struct board *board;
};

/* Each table links to the next, and the last one has the frame at FIRST_ENTRY. */
struct tree {
    struct capref ram, tables[LEVELS], mappings[LEVELS], frame;
};

static char *program;
static struct helper user, bystander;
static struct lmp_chan inbox;
static struct capref received, own_tables[LEVELS], own_links[LEVELS];
static jmp_buf before_access;

static struct capref map_in(struct capref table, unsigned index, struct capref source)
{
    struct capref mapping = new_slot();
    CHECK_OK(vnode_map(table, source, index, WRITABLE, 0, 1, mapping));
    return mapping;
}

static volatile void *view(struct capref cap, vregion_flags_t flags)
{
    void *address;
    CHECK_OK(vspace_map_one_frame_attr(&address, PAGE, cap, flags, NULL, NULL));
    return address;
}

static struct tree build_tree(struct capref ram)
{
    struct tree tree = {.ram = ram, .frame = new_slot()};
    CHECK_OK(cap_retype(tree.frame, ram, FRAME_PAGE * PAGE, ObjType_Frame, PAGE, 1));
    struct capref below = tree.frame;
    for (enum level level = LEVELS; level-- > 0; below = tree.tables[level]) {
        tree.tables[level] = new_slot();
        CHECK_OK(cap_retype(tree.tables[level], ram, level * PAGE,
                            ObjType_VNode_x86_64_pdpt + level, PAGE, 1));
        tree.mappings[level] = map_in(tree.tables[level], level == PTABLE ? FIRST_ENTRY : 0, below);
    }
    return tree;
}

static void destroy_tree(const struct tree *tree)
{
    CHECK_OK(cap_revoke(tree->ram));
    CHECK_OK(cap_destroy(tree->ram));
}

static void send_to(iref_t iref, struct capref cap)
{
    CHECK_OK(driftfish_monitor_call(
        &(struct monitor_call){MONITOR_SEND, {capref_address(cap), CAPREF_NULL, iref}}, NULL));
}

static void abandon_access(enum exception_type type, int subtype, void *address,
                           arch_registers_state_t *registers)
{
    (void)subtype, (void)registers;
    CHECK(type == EXCEPT_PAGEFAULT && (lvaddr_t)address - WINDOW < LARGE_PAGE_SIZE);
    longjmp(before_access, 1);
}

static iref_t open_inbox(void)
{
    uint64_t iref;
    CHECK_OK(thread_set_exception_handler(abandon_access, NULL, NULL, NULL, NULL, NULL));
    CHECK_OK(lmp_chan_accept(&inbox, DEFAULT_LMP_BUF_WORDS, NULL_CAP));
    lmp_chan_set_recv_slot(&inbox, new_slot());
    CHECK_OK(driftfish_monitor_call(
        &(struct monitor_call){MONITOR_EXPORT, {capref_address(inbox.local_cap)}}, &iref));
    return (iref_t)iref;
}

/* Make the received table, of any level, translate WINDOW. */
static void install(enum level level)
{
    for (enum level old = 0; old < LEVELS; old++) {
        cap_drop(own_links[old]);
        cap_drop(own_tables[old]);
        own_links[old] = own_tables[old] = NULL_CAP;
    }
    CHECK_OK(lmp_chan_recv(&inbox, &(struct lmp_recv_msg)LMP_RECV_MSG_INIT, &received));
    lmp_chan_set_recv_slot(&inbox, new_slot());
    struct capref above = cap_vroot;
    for (enum level at = 0; at <= level; above = own_tables[at++]) {
        own_tables[at] = at == level ? received : new_slot();
        if (at < level)
            CHECK_OK(vnode_create(own_tables[at], ObjType_VNode_x86_64_pdpt + at));
        own_links[at] = map_in(above, at == 0 ? ROOT_INDEX : 0, own_tables[at]);
    }
    CHECK_ERROR(vnode_map(received, received, 1, READ_ONLY, 0, 1, received), SYS_ERR_CAP_FOREIGN);
}

static volatile uint64_t *word_of(uint64_t page)
{
    return (uint64_t *)(WINDOW + (FIRST_ENTRY + page) * PAGE);
}

static bool can_access(uint64_t page, bool writes)
{
    if (setjmp(before_access) != 0)
        return false;
    if (writes)
        *word_of(page) = 1;
    else
        (void)*word_of(page);
    return true;
}

/* Whether a write still succeeds after the change. */
static bool hold(volatile struct board *board, enum command how)
{
    dispatcher_handle_t handle = how == HOLD_DISABLED ? disp_disable() : 0;
    *word_of(0) = 1;
    board->is_holding = true;
    while (!board->has_changed) {
        if (how == HOLD_HALTED)
            barrelfish_usleep(NAP_US);
        else if (how == HOLD_WRITING)
            can_access(0, true);
        __builtin_ia32_pause();
    }
    if (how == HOLD_DISABLED)
        disp_enable(handle);
    return can_access(0, true);
}

/* Any upcall for a fault would end the domain. */
static uint64_t read_disabled(uint64_t page)
{
    dispatcher_handle_t handle = disp_disable();
    uint64_t word = *word_of(page);
    disp_enable(handle);
    return word;
}

static struct capref argument(cslot_t slot)
{
    return (struct capref){build_cnoderef(cap_argcn, CNODE_TYPE_OTHER), slot};
}

static uint64_t obey(volatile struct board *board, const volatile uint64_t *root)
{
    switch (board->command) {
    case INSTALL:
        install(board->argument);
        return true;
    case READ:
    case WRITE:
        return can_access(board->argument, board->command == WRITE);
    case READ_DISABLED:
        return read_disabled(board->argument);
    case IS_ATTACHED:
        return root[ROOT_INDEX] & PTABLE_PRESENT;
    case OFFER:
        send_to(board->argument, build_tree(argument(ARGUMENT_RAM)).tables[PDPT]);
        return true;
    default:
        return hold(board, board->command);
    }
}

static _Noreturn void help(void)
{
    volatile struct board *board = view(argument(ARGUMENT_BOARD), VREGION_FLAGS_READ_WRITE);
    const volatile uint64_t *root = view(cap_vroot, VREGION_FLAGS_READ);
    board->iref = open_inbox();
    for (;;) {
        while (board->command == NONE)
            barrelfish_usleep(NAP_US);
        board->result = obey(board, root);
        board->command = NONE;
    }
}

static void nap_while_alive(const struct helper *helper)
{
    uint8_t status;
    CHECK_OK(spawn_wait(helper->domain, &status, true));
    CHECK(status == SPAWN_STATUS_RUNNING);
    barrelfish_usleep(NAP_US);
}

static uint64_t await_result(const struct helper *helper)
{
    while (helper->board->command != NONE)
        nap_while_alive(helper);
    return helper->board->result;
}

static uint64_t ask(const struct helper *helper, enum command command, uint64_t value)
{
    helper->board->argument = value;
    helper->board->command = command;
    return await_result(helper);
}

static struct helper start_helper(coreid_t core, struct capref ram)
{
    struct capref arguments, frame = new_frame(PAGE);
    struct cnoderef cnode;
    CHECK_OK(cnode_create_l2(&arguments, &cnode));
    CHECK_OK(cap_copy((struct capref){cnode, ARGUMENT_BOARD}, frame));
    if (!capref_is_null(ram))
        CHECK_OK(cap_copy((struct capref){cnode, ARGUMENT_RAM}, ram));
    struct helper helper = {.board = view(frame, VREGION_FLAGS_READ_WRITE)};
    CHECK_OK(spawn_program_with_caps(core, program, (char *[]){program, "--helper", NULL}, NULL,
                                     NULL_CAP, arguments, SPAWN_FLAGS_DEFAULT, &helper.domain));
    CHECK_OK(cap_destroy(arguments));
    ask(&helper, IS_ATTACHED, 0);
    return helper;
}

static struct tree lend_tree(const struct helper *helper, enum level level)
{
    struct tree tree = build_tree(new_ram(RAM_BYTES));
    send_to(helper->board->iref, tree.tables[level]);
    ask(helper, INSTALL, level);
    return tree;
}

static void later_maps_need_no_upcall(void)
{
    for (enum level level = 0; level < LEVELS; level++) {
        const struct tree tree = lend_tree(&user, level);
        CHECK(ask(&user, READ_DISABLED, 0) == 0 && !ask(&user, READ, 1));
        struct capref frame = new_frame(PAGE);
        *(volatile uint64_t *)view(frame, VREGION_FLAGS_READ_WRITE) = 42 + level;
        map_in(tree.tables[PTABLE], FIRST_ENTRY + 1, frame);
        CHECK(ask(&user, READ_DISABLED, 1) == 42 + level);
        destroy_tree(&tree);
    }
}

enum change { UNMAP, PROTECT, DELETE_FRAME, REVOKE_FRAME, DELETE_TABLE, REVOKE_TABLE, CHANGES };

static errval_t make_change(const struct tree *tree, enum level level, enum change change)
{
    switch (change) {
    case UNMAP: /* the highest entry that the user reaches */
        return vnode_unmap(tree->tables[level], tree->mappings[level]);
    case PROTECT:
        return invoke_mapping_protect(tree->mappings[PTABLE], 0, 1, READ_ONLY,
                                      (lvaddr_t)word_of(0));
    case DELETE_FRAME:
        return cap_delete(tree->frame);
    case REVOKE_FRAME:
        return cap_revoke(tree->frame);
    case DELETE_TABLE:
        return cap_delete(tree->tables[level]);
    default:
        return cap_revoke(tree->tables[level]);
    }
}

static void changes_hold_when_they_return(void)
{
    for (unsigned i = 0; i < LEVELS * CHANGES; i++) {
        for (enum command how = HOLD_HALTED; how <= HOLD_DISABLED; how++) {
            const enum level level = i / CHANGES;
            const enum change change = i % CHANGES;
            snprintf(check_context, sizeof check_context, "level %u, change %u, command %u", level,
                     change, how);
            const struct tree tree = lend_tree(&user, level);
            user.board->is_holding = user.board->has_changed = false;
            user.board->command = how;
            /* Asking its spawn server would switch address spaces there, and empty the TLB. */
            while (!user.board->is_holding)
                barrelfish_usleep(NAP_US);
            CHECK_OK(make_change(&tree, level, change));
            user.board->has_changed = true;
            while (user.board->command != NONE)
                barrelfish_usleep(NAP_US);
            CHECK(!user.board->result);
            CHECK(ask(&user, READ, 0) == (change == PROTECT));
            destroy_tree(&tree);
        }
    }
    check_context[0] = '\0';
}

static void the_owner_sees_status_bits(void)
{
    for (enum level level = 0; level < LEVELS; level++) {
        const struct tree tree = lend_tree(&user, level);
        const volatile uint64_t *entries = view(tree.tables[PTABLE], VREGION_FLAGS_READ);
        const volatile uint64_t *entry = &entries[FIRST_ENTRY];
        for (unsigned round = 0; round < 2; round++) {
            CHECK((*entry & STATUS) == 0);
            CHECK(ask(&user, READ, 0) && (*entry & STATUS) == PTABLE_ACCESSED);
            CHECK(ask(&user, WRITE, 0) && (*entry & STATUS) == STATUS);
            CHECK_OK(invoke_mapping_protect(tree.mappings[PTABLE], 0, 1, WRITABLE | STATUS, 0));
        }
        CHECK_OK(vspace_unmap((void *)entries));
        destroy_tree(&tree);
    }
}

static errval_t reuse(struct capref ram, unsigned page)
{
    struct capref frame = new_slot();
    errval_t err = cap_retype(frame, ram, page * PAGE, ObjType_Frame, PAGE, 1);
    cap_drop(frame);
    return err;
}

static void end_helper(const struct helper *helper)
{
    CHECK_OK(spawn_kill(helper->domain));
    CHECK(status_of(helper->domain) == SPAWN_STATUS_KILLED);
}

/* Without the right to revoke, deleting the table would leave any foreign copy, and its memory. */
static void a_dead_user_keeps_nothing(void)
{
    for (enum level level = 0; level < LEVELS; level++) {
        const struct helper mortal = start_helper(1, NULL_CAP);
        const struct tree tree = lend_tree(&mortal, level);
        CHECK(ask(&mortal, WRITE, 0));
        end_helper(&mortal);
        struct capref weak = new_slot();
        CHECK_OK(cap_mint(weak, tree.tables[level], CAPRIGHTS_READ_WRITE, 0));
        CHECK_OK(cap_destroy(tree.tables[level]));
        CHECK_OK(cap_destroy(weak));
        CHECK_OK(reuse(tree.ram, level));
        destroy_tree(&tree);
    }
}

static void a_dead_owner_leaves_an_empty_table(void)
{
    struct capref ram = new_ram(RAM_BYTES);
    const struct helper owner = start_helper(1, ram);
    ask(&owner, OFFER, open_inbox());
    install(PDPT);
    CHECK(can_access(0, true));
    end_helper(&owner);
    CHECK(!can_access(0, false));
    for (unsigned page = PDIR; page <= FRAME_PAGE; page++)
        CHECK_OK(reuse(ram, page));
    CHECK_ERROR(reuse(ram, PDPT), SYS_ERR_REVOKE_FIRST);
    CHECK_OK(cap_delete(received));
    CHECK_OK(reuse(ram, PDPT));
}

/* A core that serves a shootdown lets all its links to foreign tables fall dormant. */
static void only_users_are_interrupted(const struct tree *bystanders_tree)
{
    CHECK(ask(&bystander, IS_ATTACHED, 0));
    CHECK_OK(make_change(bystanders_tree, PDPT, PROTECT));
    CHECK(!ask(&bystander, IS_ATTACHED, 0));
}

static int touch_large_page(void *writes)
{
    volatile int *word = (int *)(LARGE_PAGE_INDEX * LARGE_PAGE_SIZE);
    return writes ? *word = 0 : *word;
}

static void touch_on_core_1(bool writes)
{
    struct thread *thread;
    CHECK_OK(domain_thread_create_on(1, touch_large_page, writes ? program : NULL, &thread));
    CHECK_OK(domain_thread_join(thread, NULL));
}

/* A further dispatcher has its own directory for the first GiB, so it mirrors a large page there.
 */
static void mirrored_pages_keep_their_status_bits(void)
{
    struct capref directory = new_slot(), ram, frame = new_slot();
    CHECK_OK(pmap_copy_table(directory, &program, ObjType_VNode_x86_64_pdir));
    CHECK_OK(ram_alloc(&ram, LARGE_PAGE_BITS));
    CHECK_OK(cap_retype(frame, ram, 0, ObjType_Frame, LARGE_PAGE_SIZE, 1));
    const struct capref mapping = map_in(directory, LARGE_PAGE_INDEX, frame);
    const volatile uint64_t *entries = view(directory, VREGION_FLAGS_READ);
    CHECK_OK(domain_new_dispatcher(1, NULL, NULL));
    for (unsigned round = 0; round < 2; round++) {
        CHECK((entries[LARGE_PAGE_INDEX] & STATUS) == 0);
        touch_on_core_1(false);
        CHECK((entries[LARGE_PAGE_INDEX] & STATUS) == PTABLE_ACCESSED);
        touch_on_core_1(true);
        CHECK((entries[LARGE_PAGE_INDEX] & STATUS) == STATUS);
        CHECK_OK(invoke_mapping_protect(mapping, 0, 1, WRITABLE | STATUS, 0));
    }
}

int main(int argc, char *argv[])
{
    program = argv[0];
    if (argc > 1)
        help();
    user = start_helper(1, NULL_CAP);
    bystander = start_helper(2, NULL_CAP);
    const struct tree bystanders_tree = lend_tree(&bystander, PDPT);
    CHECK(ask(&bystander, WRITE, 0));

    RUN(later_maps_need_no_upcall);
    RUN(changes_hold_when_they_return);
    RUN(the_owner_sees_status_bits);
    RUN(a_dead_user_keeps_nothing);
    RUN(a_dead_owner_leaves_an_empty_table);
    only_users_are_interrupted(&bystanders_tree);
    end_helper(&user);
    end_helper(&bystander);
    RUN(mirrored_pages_keep_their_status_bits);
    CHECK_OK(inspect_check_mdb());
    return all_passed();
}
