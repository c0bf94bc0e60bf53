/* Homes follow the memory that cores take, and move on request, on three or more cores. The
 * argument is the size in MiB of an object that the machine has room for. */
#include "cores.h"

#include <driftfish/home.h>
#include <driftfish/ram.h>

#define BLOCKS 40
#define RACES 60
#define KILLS 8

static gensize_t large_bytes;
static struct capref contested[2];

static coreid_t home_of(struct capref cap)
{
    coreid_t core;
    CHECK_OK(cap_get_home(cap, &core));
    return core;
}

static struct capref copy_on(coreid_t core, struct capref cap)
{
    struct capref copy;
    ON_CORE(core, CHECK_OK(slot_alloc(&copy)));
    CHECK_OK(cap_copy(copy, cap));
    return copy;
}

/* Far more than a core's slice, in sizes that fill no block. */
static int take_and_return(void *unused)
{
    struct capref blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = new_ram(i % 4 ? 300 * KIB : 3 * MIB + PAGE);
    for (size_t i = 0; i < BLOCKS; i++) {
        CHECK(home_of(blocks[i]) == disp_get_core_id());
        CHECK_OK(cap_destroy(blocks[i]));
    }
    return unused != NULL;
}

static void memory_is_homed_on_the_core_that_takes_it(void)
{
    run_everywhere(take_and_return, NULL);
    run_everywhere(take_and_return, NULL);
}

static void a_large_object_gathers_the_pieces_again(void)
{
    for (unsigned core = 0; core < CORES; core++) {
        struct capref large;
        ON_CORE(core, large = new_ram(large_bytes));
        CHECK(home_of(large) == core);
        CHECK_OK(cap_destroy(large));
        CHECK(free_bytes() > large_bytes);
        run_everywhere(take_and_return, NULL);
    }
}

static void a_frame_in_use_moves_and_comes_back(void)
{
    const struct capref frame = new_frame(2 * PAGE), neighbour = new_frame(2 * MIB);
    const struct capref first = copy_on(1, frame), second = copy_on(2, frame);
    char *address;
    CHECK_OK(vspace_map_one_frame((void **)&address, PAGE, first, NULL, NULL));
    *address = 'x';

    ON_CORE(2, CHECK_OK(cap_take_home(second)));
    CHECK(home_of(frame) == 2 && home_of(first) == 2 && *address == 'x');
    CHECK(home_of(neighbour) == 0);
    ON_CORE(1, CHECK_OK(cap_take_home(frame)));
    CHECK(home_of(second) == 1);

    /* The new home knows of holders that it has never dealt with. */
    CHECK_OK(cap_revoke(frame));
    CHECK(is_empty(first) && is_empty(second) && !readable(address));
    CHECK_OK(cap_take_home(frame));
    CHECK(home_of(frame) == 0);
    CHECK_OK(vspace_unmap(address));
    cap_drop(frame), cap_drop(neighbour), cap_drop(first), cap_drop(second);
}

static void an_ancestor_on_another_core_moves_too(void)
{
    const struct capref ram = new_ram(64 * PAGE);
    struct capref part;
    ON_CORE(1, CHECK_OK(slot_alloc(&part)));
    CHECK_OK(cap_retype(part, ram, 5 * PAGE, ObjType_Frame, PAGE, 1));
    ON_CORE(1, CHECK_OK(cap_take_home(part)));
    CHECK(home_of(ram) == 1);
    CHECK_OK(cap_revoke(ram));
    CHECK(is_empty(part));
    cap_drop(ram), cap_drop(part);
}

static void a_refusal_names_its_cause(void)
{
    const struct capref frame = new_frame(PAGE);
    struct capref other;
    ON_CORE(1, CHECK_OK(slot_alloc(&other)));
    ON_CORE(1, CHECK_ERROR(cap_take_home(other), SYS_ERR_CAP_NOT_FOUND));
    CHECK_OK(cap_mint(other, frame, CAPRIGHTS_READ_WRITE, 0));
    ON_CORE(1, CHECK_ERROR(cap_take_home(other), SYS_ERR_CAP_RIGHTS));
    CHECK(home_of(other) == 0);
    CHECK_OK(cap_delete(other));
    CHECK_OK(slot_free(other));
    CHECK_OK(slot_alloc(&other));
    CHECK_OK(kpi_syscall2(SYSCALL_CREATE_ID, capref_address(other), ObjType_ID).error);
    CHECK_ERROR(cap_take_home(other), SYS_ERR_HOME_FIXED);
    cap_drop(frame), cap_drop(other);
}

/* Each core pulls both homes to itself, while it uses a page of its own in them. */
static int race(void *unused)
{
    const coreid_t core = disp_get_core_id();
    struct capref page;
    CHECK_OK(slot_alloc(&page));
    for (unsigned i = 0; i < RACES; i++) {
        const struct capref ram = contested[(i + core) % 2];
        CHECK_OK(cap_retype(page, ram, core * PAGE, ObjType_Frame, PAGE, 1));
        const struct capref copy = copy_on((core + 1) % CORES, page);
        CHECK_OK(cap_take_home(page));
        CHECK_OK(cap_revoke(page));
        CHECK(is_empty(copy));
        CHECK_OK(cap_delete(page));
        CHECK_OK(slot_free(copy));
    }
    CHECK_OK(slot_free(page));
    return unused != NULL;
}

static void operations_go_on_while_homes_swap(void)
{
    ON_CORE(1, contested[0] = new_ram(CORES * PAGE));
    ON_CORE(2, contested[1] = new_ram(CORES * PAGE));
    run_everywhere(race, NULL);
    cap_drop(contested[0]), cap_drop(contested[1]);
}

static int pull_until_told(void *is_told)
{
    const struct capref copy = copy_on(disp_get_core_id(), contested[0]);
    while (!*(volatile bool *)is_told)
        CHECK_OK(cap_take_home(copy));
    return err_is_fail(cap_destroy(copy));
}

static void endless_moves_starve_nobody(void)
{
    struct thread *pullers[MAX_CPUS] = {0};
    volatile bool is_told = false;
    struct capref cnode, foreign;
    ON_CORE(1, CHECK_OK(slot_alloc(&foreign)));
    contested[0] = new_ram(OBJSIZE_L2CNODE);
    for (unsigned core = 1; core < CORES; core++)
        CHECK_OK(domain_thread_create_on(core, pull_until_told, (void *)&is_told, &pullers[core]));
    CHECK_OK(slot_alloc(&cnode));
    for (unsigned i = 0; i < KILLS; i++) {
        CHECK_OK(cap_retype(cnode, contested[0], 0, ObjType_L2CNode, OBJSIZE_L2CNODE, 1));
        CHECK_OK(cap_copy(foreign, cnode));
        CHECK_OK(cap_delete(cnode));
        CHECK(is_empty(foreign));
        free_bytes();
    }
    is_told = true;
    for (unsigned core = 1; core < CORES; core++)
        CHECK_OK(domain_thread_join(pullers[core], NULL));
    cap_drop(cnode), cap_drop(foreign), cap_drop(contested[0]);
}

int main(int argc, char *argv[])
{
    CHECK(argc == 2);
    large_bytes = strtoul(argv[1], NULL, 10) * MIB;
    span_all_cores();
    RUN(a_frame_in_use_moves_and_comes_back);
    RUN(an_ancestor_on_another_core_moves_too);
    RUN(a_refusal_names_its_cause);
    RUN(memory_is_homed_on_the_core_that_takes_it);
    RUN(a_large_object_gathers_the_pieces_again);
    RUN(operations_go_on_while_homes_swap);
    RUN(endless_moves_starve_nobody);
    return all_passed();
}
