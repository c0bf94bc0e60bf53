/* Every core finds the same names, at every moment. The leader has a thread on each core. */
#include "../check.h"

#include <barrelfish/deferred.h>
#include <barrelfish/domain.h>
#include <driftfish/census.h>
#include <driftfish/nameservice.h>
#include <driftfish/system/runtime.h>

#define CHANGES 600
#define CONTESTS 150
#define DEATHS 16
#define LISTED 30

static unsigned cores;

static struct capref start(unsigned core, char *role)
{
    struct capref child;
    CHECK_OK(spawn_program(core % cores, "names", (char *[]){"names", role, NULL}, NULL,
                           SPAWN_FLAGS_DEFAULT, &child));
    return child;
}

/* The iref, or 0 if there is no such name. */
static iref_t look_up(const char *name)
{
    iref_t iref = 0;
    const errval_t err = nameservice_lookup(name, &iref);
    CHECK(err_is_ok(err) || err_no(err) == LIB_ERR_NAMESERVICE_UNKNOWN_NAME);
    return err_is_ok(err) ? iref : 0;
}

static void expect_everywhere(const char *name, iref_t iref)
{
    for (unsigned core = cores; core-- > 0;) {
        CHECK_OK(domain_thread_move_to(thread_self(), core));
        CHECK(look_up(name) == iref);
    }
}

static void only_the_owner_removes(void)
{
    CHECK_ERROR(nameservice_remove("mine"), LIB_ERR_NAMESERVICE_UNKNOWN_NAME);
    CHECK_ERROR(nameservice_remove(NULL), ERR_INVALID_ARGS);
    CHECK_OK(nameservice_register("mine", 1));
    for (unsigned core = 0; core < cores; core++)
        CHECK(status_of(start(core, "thief")) == 0);
    expect_everywhere("mine", 1);
    CHECK_OK(nameservice_remove("mine"));
    expect_everywhere("mine", 0);
}

/* Change n enters the iref n, unless it is a removal. */
static unsigned changes_begun, changes_done;

static iref_t after_change(unsigned number)
{
    return number % 3 == 0 ? 0 : number;
}

static int read_during_changes(void *unused)
{
    (void)unused;
    for (unsigned oldest = 0; oldest < CHANGES;) {
        oldest = __atomic_load_n(&changes_done, __ATOMIC_SEQ_CST);
        const iref_t found = look_up("changing");
        const unsigned newest = __atomic_load_n(&changes_begun, __ATOMIC_SEQ_CST);
        unsigned number = oldest;
        while (number <= newest && after_change(number) != found)
            number++;
        CHECK(number <= newest);
    }
    return 0;
}

static void no_lookup_is_older_than_a_change_that_has_returned(void)
{
    static struct thread *readers[MAX_CPUS];
    for (unsigned core = 1; core < cores; core++)
        CHECK_OK(domain_thread_create_on(core, read_during_changes, NULL, &readers[core]));
    for (unsigned number = 1; number <= CHANGES; number++) {
        __atomic_store_n(&changes_begun, number, __ATOMIC_SEQ_CST);
        CHECK_OK(after_change(number) ? nameservice_register("changing", number)
                                      : nameservice_remove("changing"));
        __atomic_store_n(&changes_done, number, __ATOMIC_SEQ_CST);
    }
    for (unsigned core = 1; core < cores; core++)
        CHECK_OK(domain_thread_join(readers[core], NULL));
}

static void contend(void)
{
    const iref_t own = 1 + disp_get_core_id();
    for (unsigned won = 0; won < CONTESTS;) {
        const errval_t err = nameservice_register("contested", own);
        if (err_no(err) == LIB_ERR_NAMESERVICE_NAME_IN_USE)
            continue;
        CHECK(err_is_ok(err) && look_up("contested") == own);
        CHECK_OK(nameservice_remove("contested"));
        won++;
    }
}

static void a_name_has_one_owner_at_a_time(void)
{
    static struct capref children[MAX_CPUS];
    for (unsigned core = 0; core < cores; core++)
        children[core] = start(core, "contender");
    for (unsigned core = 0; core < cores; core++)
        CHECK(status_of(children[core]) == 0);
}

static int await_name(void *name)
{
    iref_t iref;
    CHECK_OK(nameservice_blocking_lookup(name, &iref));
    return (int)iref;
}

static void one_entry_ends_the_waits_on_all_cores(void)
{
    static struct thread *waiters[MAX_CPUS];
    for (unsigned core = 0; core < cores; core++) {
        CHECK_OK(domain_thread_create_on(core, await_name, "awaited", &waiters[core]));
        CHECK_OK(domain_thread_move_to(thread_self(), core));
        CHECK_ERROR(nameservice_timed_lookup("awaited", NULL, 1000), FLOUNDER_ERR_TIMEOUT);
    }
    CHECK_OK(nameservice_register("awaited", 7));
    for (unsigned core = 0; core < cores; core++) {
        int iref;
        CHECK_OK(domain_thread_join(waiters[core], &iref));
        CHECK(iref == 7);
    }
    CHECK_OK(nameservice_remove("awaited"));
}

/* It is always inside some call, and has a lookup waiting. */
static void be_victim(void)
{
    CHECK(thread_create(await_name, "never"));
    CHECK_OK(nameservice_register("victim", 2));
    for (;;) {
        CHECK_OK(nameservice_register("flicker", 3));
        nameservice_timed_lookup("bait", NULL, 1);
        CHECK_OK(nameservice_remove("flicker"));
    }
}

static void a_killed_client_leaves_nothing_on_any_core(void)
{
    for (unsigned round = 0; round < DEATHS; round++) {
        struct capref victim = start(round, "victim");
        CHECK(await_name("victim") == 2);
        expect_everywhere("victim", 2);
        CHECK_OK(domain_thread_move_to(thread_self(), round / cores % cores));
        CHECK_OK(nameservice_register("bait", 4));
        CHECK_OK(spawn_kill(victim));
        CHECK(look_up("victim") == 0);
        expect_everywhere("victim", 0);
        expect_everywhere("flicker", 0);
        CHECK_OK(cap_destroy(victim));
        CHECK_OK(nameservice_remove("bait"));
    }
    CHECK_OK(nameservice_register("never", 5));
    CHECK_OK(nameservice_remove("never"));
}

static void enter_share_of_list(void)
{
    char name[16];
    for (unsigned number = disp_get_core_id(); number < LISTED; number += cores) {
        snprintf(name, sizeof name, "%02u", number);
        CHECK_OK(nameservice_register(name, 100 + number));
    }
    messages_handler_loop();
}

static void a_listing_merges_the_cores_in_order(void)
{
    char after[CENSUS_NAME_MAX] = "", name[CENSUS_NAME_MAX];
    iref_t iref;
    for (unsigned core = 0; core < cores; core++)
        start(core, "lister");
    for (unsigned number = 0; number < LISTED; number++) {
        snprintf(name, sizeof name, "%02u", number);
        await_name(name);
    }
    for (unsigned number = 0; number < LISTED; number++, strlcpy(after, name, sizeof after)) {
        CHECK_OK(census_name(after, name, &iref));
        CHECK(strtoul(name, NULL, 10) == number && iref == 100 + number);
    }
    CHECK_ERROR(census_name(after, name, &iref), LIB_ERR_NAMESERVICE_UNKNOWN_NAME);
}

static void play(const char *role)
{
    if (strcmp(role, "thief") == 0)
        CHECK_ERROR(nameservice_remove("mine"), LIB_ERR_NAMESERVICE_NAME_IN_USE);
    else if (strcmp(role, "contender") == 0)
        contend();
    else if (strcmp(role, "victim") == 0)
        be_victim();
    else
        enter_share_of_list();
}

int main(int argc, char **argv)
{
    cores = driftfish_domain_start()->core_count;
    if (argc > 1) {
        play(argv[1]);
        return 0;
    }
    RUN(a_name_has_one_owner_at_a_time); /* its programs have all instances start at once */
    for (unsigned core = 1; core < cores; core++)
        CHECK_OK(spawn_span(core));
    RUN(only_the_owner_removes);
    RUN(no_lookup_is_older_than_a_change_that_has_returned);
    RUN(one_entry_ends_the_waits_on_all_cores);
    RUN(a_killed_client_leaves_nothing_on_any_core);
    RUN(a_listing_merges_the_cores_in_order);
    return all_passed();
}
