/* random_calls SEED ROUNDS: children on every core make random, almost valid system calls until
 * that ends them. The system must outlive them, with sound databases. */
#include "agent.h"
#include "check.h"
#include <barrelfish/spawn_client.h>
#include <barrelfish_kpi/dispatcher.h>
#include <barrelfish_kpi/ipc.h>
#include <driftfish/inspect.h>

#define CALLS_PER_CHILD 20000
#define POOL_SLOTS 24
#define RAM_BITS 17
#define SHARED ((struct dispatcher_shared *)DISPATCHER_ADDRESS)

static uint64_t random_state;
static struct capref pool, ram;
static uint64_t buffer[32];

static uint64_t below(uint64_t limit)
{
    random_state = random_state * 6364136223846793005UL + 1442695040888963407UL;
    return (random_state >> 24) % limit;
}

static uint64_t random_slot(void)
{
    struct capref slot = {pool.cnode, below(POOL_SLOTS)};
    if (below(12) == 0)
        slot = (struct capref){build_cnoderef(slot, CNODE_TYPE_ROOT), below(3)};
    if (slot.cnode.level == CNODE_TYPE_ROOT && below(2) == 0)
        slot = (struct capref){build_cnoderef(slot, CNODE_TYPE_OTHER), below(3)};
    return capref_address(slot);
}

static uint64_t random_argument(void)
{
    switch (below(9)) {
    case 0:
    case 1:
    case 2:
        return random_slot();
    case 3:
        return below(ObjType_Num);
    case 4:
        return below(5) * BASE_PAGE_SIZE;
    case 5:
        return (uintptr_t)buffer;
    case 6:
        return below(2) ? CAPREF_NULL : vnode_entries(below(PTABLE_SIZE), 1);
    case 7:
        return below(2) ? UINT64_MAX - below(2) : BIT(below(64));
    default:
        return below(3);
    }
}

static uint64_t random_retype(uint64_t *arguments)
{
    arguments[0] = below(2) ? capref_address(ram) : random_slot();
    arguments[1] = random_slot();
    arguments[2] = below(8) * OBJSIZE_L2CNODE;
    arguments[3] = below(ObjType_Num);
    arguments[4] = below(2) ? OBJSIZE_L2CNODE : BASE_PAGE_SIZE;
    arguments[5] = 1;
    return INVOKE_CAP_RETYPE;
}

static uint64_t random_call(uint64_t *arguments)
{
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        arguments[i] = i == 0 && below(8) != 0 ? random_slot() : random_argument();
    if (below(4) == 0)
        return random_retype(arguments);
    uint64_t number = below(8) != 0 ? below(SYSCALL_COUNT + 1)
                                    : SYSCALL_IPC_CALL + below(SYSCALL_IPC - SYSCALL_IPC_CALL + 2);
    if (number == SYSCALL_CALL_MONITOR) {
        buffer[0] = below(MONITOR_OPERATIONS + 1);
        memcpy(buffer + 1, arguments, SYSCALL_ARGUMENTS * sizeof *arguments);
        arguments[0] = (uintptr_t)buffer;
    }
    return number == SYSCALL_STOP || number == SYSCALL_LOG ? SYSCALL_YIELD : number;
}

static void make_calls(void)
{
    struct capref cnode;
    CHECK_OK(cnode_create_l2(&cnode, &pool.cnode));
    CHECK_OK(ram_alloc(&ram, RAM_BITS));
    disp_disable();
    for (unsigned i = 0; i < CALLS_PER_CHILD; i++) {
        uint64_t a[SYSCALL_ARGUMENTS];
        uint64_t number = random_call(a);
        if (i % 500 == 0) {
            struct capref slot = {pool.cnode, below(POOL_SLOTS)};
            cap_mint(slot, below(2) ? cap_selfep : ram, CAPRIGHTS_ALLRIGHTS, 0);
        }
        /* With something pending, no call waits. */
        SHARED->pending = PENDING_TICK;
        kpi_syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    }
    kpi_syscall1(SYSCALL_STOP, (uintptr_t) & (struct dispatcher_stop){.cause = STOP_EXITED});
}

int main(int argc, char *argv[])
{
    agent_main(argc, argv);
    random_state = strtoul(argv[1], NULL, 10);
    if (argc == 2)
        make_calls();

    unsigned survivors = 0;
    for (unsigned long round = strtoul(argv[2], NULL, 10); round > 0; round--) {
        struct capref children[MAX_CPUS];
        const unsigned cores = inspect_core_count();
        for (unsigned core = 0; core < cores; core++) {
            char seed[24];
            snprintf(seed, sizeof seed, "%lu", below(UINT32_MAX));
            CHECK_OK(spawn_program((coreid_t)core, argv[0], (char *[]){argv[0], seed, NULL}, NULL,
                                   SPAWN_FLAGS_DEFAULT, &children[core]));
        }
        for (unsigned core = 0; core < cores; core++) {
            uint8_t status;
            CHECK_OK(spawn_wait(children[core], &status, false));
            CHECK_OK(cap_destroy(children[core]));
            survivors += status == EXIT_SUCCESS;
        }
    }
    for (unsigned core = 0; core < inspect_core_count(); core++) {
        errval_t result;
        ASK(agent_start((coreid_t)core), check, &result);
        CHECK_OK(result);
    }
    printf("survivors %u\n", survivors);
    return EXIT_SUCCESS;
}
