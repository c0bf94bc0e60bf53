/* A few dispatchers build, share, change and destroy each other's page tables and lookup windows,
 * in so little memory and with so few PCIDs that both are reused all the time. Whenever one of them
 * is about to run, the TLB must agree with its tables. */
#include "spaces.h"

#include "actions.h"
#include "cap/copy.h"
#include "mmu.h"
#include "vm/tlb.h"
#include <stdio.h>

#define OPERATIONS_PER_SEED 4000
#define OBJECT_BYTES (4 * BASE_PAGE_SIZE)
#define OBJECTS_BASE OBJECT_BYTES
#define OBJECTS_END (OBJECTS_BASE + (OBJECTS + MMU_INDICES) * OBJECT_BYTES)
#define MEMORY_BYTES (OBJECTS_END + HOST_BOOT_BYTES)
#define LARGE_FRAME_BASE HUGE_PAGE_SIZE

/* Slots of the work CNode. Each object always has the same memory. */
enum {
    EACH = 3,
    ROOTS = 0, /* then the tables of the three lower levels */
    FRAMES = ROOTS + 4 * EACH,
    DISPATCHERS = FRAMES + EACH,
    WINDOWS = DISPATCHERS + EACH,
    OBJECTS = WINDOWS + EACH,
    RAM = OBJECTS,
    LARGE_FRAME,
    MAPPINGS,
    MAPPING_COUNT = 32
};

// clang-format off
#define ACTIONS(X) \
    X(create, 10) X(destroy, 1) X(map, 30) X(unmap, 3) X(protect, 8) X(delete_mapping, 2) \
    X(revoke_frame, 1) X(start, 4) X(set_root, 2) X(set_window, 2) X(mount, 2) X(look_up, 5) \
    X(change_dispatcher, 10)
// clang-format on

static struct host_core host;
static struct dcb *running;
static uint64_t random_state;
static const char *complaint;

static unsigned below(unsigned limit)
{
    return (unsigned)host_random(&random_state, limit);
}

static uint64_t work(unsigned slot)
{
    return host_address(HOST_CNODE_WORK, slot);
}

static bool root_exists(genpaddr_t root)
{
    const struct cap_key first = {.end = UINT64_MAX};
    const struct slot *node = mdb_find_from(&host.core.mdb, &first);
    while (node && (node->base != root || node->type != ObjType_VNode_x86_64_pml4))
        node = mdb_next(node);
    return node != NULL;
}

/* As cpu_resume() does. The first application never stops. */
static void resume(struct dcb *next)
{
    genpaddr_t root = mmu_loaded() & PTABLE_ADDRESS_MASK;
    if (!complaint && root != 0 && running->state != DCB_STARTED && !root_exists(root))
        complaint = "the processor still walks a destroyed root table";
    running = next->state == DCB_STARTED ? next : host.domains[HOST_MONITOR + 1];
    if (running->translation != mmu_loaded()) {
        mmu_load(running->translation);
        tlb_after_switch(&host.core);
    }
    if (!complaint && (mmu_loaded() & PTABLE_ADDRESS_MASK) != running->slots[DCB_VROOT].base)
        complaint = "a dispatcher runs in another's address space";
    complaint = complaint ? complaint : mmu_check();
}

static errval_t step(struct syscall *call)
{
    return host_step(&host, running, call).error;
}

static bool invoke(struct syscall call)
{
    errval_t err;
    do {
        const struct dcb *caller = running;
        err = step(&call);
        resume(running);
        if (running != caller)
            call = (struct syscall){.number = SYSCALL_FINISH_WORK};
    } while (err == SYS_ERR_RESTART || host.core.work.pending);
    return err == SYS_ERR_OK;
}

static bool retype(unsigned place, uint64_t dest, enum objtype type, gensize_t bytes)
{
    return invoke((struct syscall){{work(RAM), dest, place * OBJECT_BYTES, type, bytes, 1},
                                   INVOKE_CAP_RETYPE});
}

static bool act_create(void)
{
    unsigned object = below(OBJECTS);
    if (object < FRAMES)
        return retype(object, work(object), ObjType_VNode_x86_64_pml4 + object / EACH,
                      BASE_PAGE_SIZE);
    if (object < DISPATCHERS)
        return retype(object, work(object), ObjType_Frame, OBJECT_BYTES);
    return object < WINDOWS ? retype(object, work(object), ObjType_Dispatcher, OBJSIZE_DISPATCHER)
                            : retype(object, work(object), ObjType_CapWindow, OBJSIZE_CAPWINDOW);
}

static bool act_destroy(void)
{
    uint64_t object = work(below(OBJECTS));
    return (below(2) || invoke((struct syscall){{object}, INVOKE_CAP_REVOKE})) &&
           invoke((struct syscall){{object}, INVOKE_CAP_DELETE});
}

static uint64_t any_access(void)
{
    return (below(8) ? PTABLE_USER_SUPERVISOR : 0) | (below(2) ? PTABLE_READ_WRITE : 0) |
           (below(2) ? PTABLE_EXECUTE_DISABLE : 0);
}

static bool act_map(void)
{
    unsigned table = below(FRAMES), source = (table / EACH + 1) * EACH + below(EACH);
    if (source / EACH == FRAMES / EACH - 1 && below(4) == 0)
        source = LARGE_FRAME;
    unsigned first = below(MMU_INDICES);
    unsigned count = source < FRAMES ? 1 : 1 + below(MMU_INDICES - first);
    uint64_t mapping = work(MAPPINGS + below(MAPPING_COUNT));
    return invoke((struct syscall){
        {work(table), work(source), vnode_entries(first, count), any_access(), 0, mapping},
        INVOKE_VNODE_MAP});
}

/* Where a caller says that a Mapping is: mostly the truth if there is one, else none, or a lie. */
static genvaddr_t claim_address(const struct slot *mapping)
{
    const uint64_t *entry =
        (uint64_t *)phys_to_virt(mapping->mapping.table) + mapping->mapping.first;
    unsigned start = below(MMU_USER_PAGES);
    for (unsigned i = 0; i < MMU_USER_PAGES; i++) {
        genvaddr_t address = mmu_address((start + i) % MMU_USER_PAGES);
        if (mmu_passes_through(address, entry) && below(4))
            return address;
    }
    return below(4) ? mmu_address(start) : 0;
}

static bool change_mapping(bool unmaps)
{
    unsigned slot = MAPPINGS + below(MAPPING_COUNT);
    const struct slot mapping = host.work[slot];
    if (mapping.header == 0 || mapping.mapping.table == 0)
        return false;
    genvaddr_t address = claim_address(&mapping);
    unsigned table = (unsigned)((mapping.mapping.table - OBJECTS_BASE) / OBJECT_BYTES);
    struct syscall unmap = {{work(table), work(slot), address}, INVOKE_VNODE_UNMAP};
    if (below(2))
        unmap = (struct syscall){{work(slot), address}, INVOKE_MAPPING_DELETE};
    struct syscall protect = {{work(slot), 0, mapping.mapping.count, any_access(), address},
                              INVOKE_MAPPING_PROTECT};
    errval_t err = step(unmaps ? &unmap : &protect);
    gensize_t page_bytes = BIT(mapping.mapping.entry_bits);
    if (address != 0 && page_bytes >= BASE_PAGE_SIZE)
        mmu_excuse_all_but(ROUND_DOWN(address, page_bytes), mapping.mapping.count * page_bytes);
    resume(running);
    if (unmaps && below(2))
        invoke((struct syscall){{work(slot)}, INVOKE_CAP_DELETE});
    return err == SYS_ERR_OK;
}

static bool act_unmap(void)
{
    return change_mapping(true);
}

static bool act_protect(void)
{
    return change_mapping(false);
}

static bool act_delete_mapping(void)
{
    return invoke((struct syscall){{work(MAPPINGS + below(MAPPING_COUNT))}, INVOKE_CAP_DELETE});
}

static bool act_revoke_frame(void)
{
    unsigned frame = FRAMES + below(EACH);
    if (!invoke((struct syscall){{work(frame)}, INVOKE_CAP_REVOKE}))
        return false;
    mmu_end_excuses(host.work[frame].base, host.work[frame].end);
    resume(running);
    return true;
}

static bool act_start(void)
{
    uint64_t dispatcher = work(DISPATCHERS + below(EACH));
    uint64_t cspace = host_address(HOST_CNODE_SYSTEM, HOST_SLOT_CSPACE);
    uint64_t frame = host_address(HOST_CNODE_SYSTEM, HOST_SLOT_FRAME + HOST_DOMAINS - 1);
    invoke((struct syscall){{dispatcher, cspace, work(ROOTS + below(EACH)), frame, CAPREF_NULL},
                            INVOKE_DISPATCHER_CONFIGURE});
    if (below(16) == 0) {
        invoke((struct syscall){{dispatcher}, INVOKE_CAP_DELETE});
        return false;
    }
    return invoke((struct syscall){{dispatcher}, INVOKE_DISPATCHER_START});
}

static bool act_set_root(void)
{
    return invoke((struct syscall){{work(DISPATCHERS + below(EACH)), work(ROOTS + below(EACH))},
                                   INVOKE_DISPATCHER_SET_ROOT});
}

static bool act_set_window(void)
{
    uint64_t window = below(4) ? work(WINDOWS + below(EACH)) : CAPREF_NULL;
    return invoke(
        (struct syscall){{work(DISPATCHERS + below(EACH)), window}, INVOKE_DISPATCHER_SET_WINDOW});
}

static bool act_mount(void)
{
    uint64_t mount = host_root_address(MMU_FIRST_CNODE + below(MMU_INDICES));
    invoke((struct syscall){{mount}, INVOKE_CAP_DELETE});
    return retype(OBJECTS + below(MMU_INDICES), mount, ObjType_L2CNode, OBJSIZE_L2CNODE);
}

/* It succeeds if it makes the window map a CNode. */
static bool act_look_up(void)
{
    uint64_t faults = host_machine.window_faults;
    invoke(
        (struct syscall){{host_address(MMU_FIRST_CNODE + below(MMU_INDICES), 0)}, INVOKE_RAM_NOOP});
    return host_machine.window_faults != faults;
}

static bool act_change_dispatcher(void)
{
    const struct slot *dispatcher = &host.work[DISPATCHERS + below(EACH)];
    const struct dcb *before = running;
    resume(dispatcher->header != 0 ? dcb_of(dispatcher) : host.domains[HOST_MONITOR + 1]);
    return running != before;
}

static void check_tags_return(void)
{
    resume(host.domains[HOST_MONITOR + 1]);
    for (unsigned i = 0; i < EACH; i++)
        invoke((struct syscall){{work(DISPATCHERS + i)}, INVOKE_CAP_DELETE});
    if (!complaint && __builtin_popcountl(host.core.tlb_tags_taken[0]) > HOST_DOMAINS)
        complaint = "a dispatcher that is gone keeps its PCID";
}

static void start_machine(uint64_t seed)
{
    /* Without PCIDs; with too few; with enough. */
    static const uint16_t tags[] = {0, HOST_DOMAINS + 1, HOST_DOMAINS + 2, MMU_TAGS - 1};
    random_state = seed;
    host_reset(MEMORY_BYTES);
    mmu_start(MEMORY_BYTES);
    host = (struct host_core){0};
    const struct core_config config = {.core_count = 1,
                                       .memory_limit = MEMORY_BYTES,
                                       .tlb_tags = tags[seed % ARRAY_LENGTH(tags)],
                                       .step_budget = 1 << below(9),
                                       .zero_step = BASE_PAGE_SIZE << below(3)};
    host_boot(&host, &config, OBJECTS_END);
    cap_create(&host.core, &host.work[RAM], ObjType_RAM, CAPRIGHTS_ALLRIGHTS, OBJECTS_BASE,
               OBJECTS_END);
    cap_create(&host.core, &host.work[LARGE_FRAME], ObjType_DevFrame, CAPRIGHTS_ALLRIGHTS,
               LARGE_FRAME_BASE, LARGE_FRAME_BASE + MMU_INDICES * LARGE_PAGE_SIZE);
    resume(running = host.domains[HOST_MONITOR + 1]);
}

static struct action actions[] = {ACTIONS(ACTION)};

bool spaces_run(uint64_t first_seed, uint64_t operations, const char *program)
{
    uint64_t done = 0;
    for (uint64_t seed = first_seed; done < operations; seed++, done += OPERATIONS_PER_SEED) {
        start_machine(seed);
        struct action *action = actions;
        unsigned count = 0;
        for (; count < OPERATIONS_PER_SEED && !complaint; count++) {
            action = actions_draw(actions, ARRAY_LENGTH(actions), &random_state);
            action->successes += action->act();
        }
        check_tags_return();
        if (complaint) {
            printf("Repeat it with: %s tlb --seed %lu\nviolation: %s, after operation %u (%s)\n",
                   program, seed, complaint, count, action->name);
            return false;
        }
    }
    actions_report(actions, ARRAY_LENGTH(actions));
    printf("%lu operations\n", done);
    return true;
}
