/* From core 1, times the servers before and after core 0 is crowded with programs that compute. It
 * prints each load's name and both times, in microseconds. */
#include "../check.h"
#include "compute.h"

#include <barrelfish/systime.h>
#include <driftfish/nameservice.h>

#define CROWD 24

static struct capref start(coreid_t core, char *program, char *role)
{
    struct capref child;
    CHECK_OK(spawn_program(core, program, (char *[]){program, role, NULL}, NULL, 0, &child));
    return child;
}

static void use_names(void)
{
    for (int i = 0; i < 500; i++) {
        CHECK_OK(nameservice_register("private", 1));
        CHECK_OK(nameservice_lookup("private", NULL));
        CHECK_OK(nameservice_remove("private"));
    }
}

static void use_console(void)
{
    for (int i = 0; i < 60; i++)
        printf("%060d\n", i);
}

static void spawn_here(void)
{
    for (int i = 0; i < 10; i++)
        CHECK(status_of(start(1, "true", NULL)) == 0);
}

/* This is work for core 0's spawn server, of several turns. */
static void spawn_there(void)
{
    for (int i = 0; i < 100; i++) {
        struct capref child = start(0, "true", NULL);
        CHECK_OK(spawn_kill(child));
        CHECK_OK(cap_destroy(child));
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} loads[] = {{"names", use_names},
             {"console", use_console},
             {"spawn_here", spawn_here},
             {"spawn_there", spawn_there}};

static void time_loads(uint64_t microseconds[])
{
    for (size_t i = 0; i < ARRAY_LENGTH(loads); i++) {
        const systime_t begin = systime_now();
        loads[i].run();
        microseconds[i] = systime_to_ns(systime_now() - begin) / 1000;
    }
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return status_of(start(1, "crowded", "measure"));
    if (strcmp(argv[1], "compute") == 0)
        compute_for_ever();

    uint64_t idle[ARRAY_LENGTH(loads)], crowded[ARRAY_LENGTH(loads)];
    time_loads(idle);
    for (int i = 0; i < CROWD; i++)
        start(0, "crowded", "compute");
    time_loads(crowded);
    for (size_t i = 0; i < ARRAY_LENGTH(loads); i++)
        printf("load %s %lu %lu\n", loads[i].name, idle[i], crowded[i]);
    return 0;
}
