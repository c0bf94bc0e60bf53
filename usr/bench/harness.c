/* bench [NAME...]: runs each benchmark in a domain of its own, and prints its result lines:
 * "result NAME MEDIAN MIN MAX SAMPLES UNIT". */
#include "harness.h"

#include "agent.h"
#include <barrelfish/spawn_client.h>
#include <driftfish/inspect.h>

static struct routine *benchmarks, *peers;
static char *program;
static const char *running;
static struct capref peer_domains[MAX_CPUS];
static size_t peer_count;

static void append(struct routine **list, struct routine *routine)
{
    while (*list)
        list = &(*list)->next;
    *list = routine;
}

void harness_add_benchmark(struct routine *routine)
{
    append(&benchmarks, routine);
}

void harness_add_peer(struct routine *routine)
{
    append(&peers, routine);
}

static struct capref spawn_self(coreid_t core, const char *role, const char *name)
{
    struct capref domain;
    char *argv[] = {program, (char *)role, (char *)name, NULL};
    MUST(spawn_program(core, program, argv, NULL, SPAWN_FLAGS_DEFAULT, &domain));
    return domain;
}

void start_peer(const char *name, coreid_t core)
{
    assert(peer_count < ARRAY_LENGTH(peer_domains));
    peer_domains[peer_count++] = spawn_self(core, "--peer", name);
}

bool has_cores(unsigned cores)
{
    if (inspect_core_count() < cores)
        printf("%s needs %u cores, and is left out\n", running, cores);
    return inspect_core_count() >= cores;
}

static int run_here(struct routine *list, const char *name)
{
    while (list && strcmp(list->name, name) != 0)
        list = list->next;
    if (list == NULL) {
        printf("there is no benchmark '%s'\n", name);
        return EXIT_FAILURE;
    }
    running = name;
    list->run();
    while (peer_count > 0)
        MUST(spawn_kill(peer_domains[--peer_count]));
    agents_stop();
    return EXIT_SUCCESS;
}

static bool run_apart(const char *name)
{
    uint8_t status;
    MUST(inspect_settle());
    struct capref domain = spawn_self(0, "--run", name);
    MUST(spawn_wait(domain, &status, false));
    MUST(cap_destroy(domain));
    return status == EXIT_SUCCESS;
}

int main(int argc, char *argv[])
{
    program = argv[0];
    agent_main(argc, argv);
    if (argc == 3 && strcmp(argv[1], "--run") == 0)
        return run_here(benchmarks, argv[2]);
    if (argc == 3 && strcmp(argv[1], "--peer") == 0)
        return run_here(peers, argv[2]);

    bool all_ran = true;
    for (int i = 1; i < argc; i++)
        all_ran &= run_apart(argv[i]);
    for (struct routine *each = benchmarks; each && argc == 1; each = each->next)
        all_ran &= run_apart(each->name);
    return all_ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
