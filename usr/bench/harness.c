/* bench [OPTION...] [NAME...]: runs the benchmarks, each round in a domain of its own.
 * docs/benchmarks.md has the options. */
#include "harness.h"

#include "agent.h"
#include "measure/collector.h"
#include <barrelfish/spawn_client.h>
#include <driftfish/inspect.h>
#include <driftfish/ram.h>

/* How many capabilities at most shift the layout of a round, in its own domain and around it. */
#define BALLAST_MAX 128
#define OUTER_BALLAST_BITS 22

static struct peer *peers;
static char *program;
static struct round own_round;
static struct capref peer_domains[MAX_CPUS];
static size_t peer_count;

void harness_add_peer(struct peer *peer)
{
    peer->next = peers;
    peers = peer;
}

void start_peer(const char *name, coreid_t core)
{
    assert(peer_count < ARRAY_LENGTH(peer_domains));
    char *argv[] = {program, "--peer", (char *)name, NULL};
    MUST(
        spawn_program(core, program, argv, NULL, SPAWN_FLAGS_DEFAULT, &peer_domains[peer_count++]));
}

coreid_t partner_core(void)
{
    return (coreid_t)own_round.partner;
}

bool is_quick(void)
{
    return own_round.size == SIZE_QUICK;
}

bool has_cores(unsigned cores)
{
    if (inspect_core_count() < cores)
        report_note("what needs %u cores is left out", cores);
    return inspect_core_count() >= cores;
}

genpaddr_t free_memory(void)
{
    genpaddr_t available;
    MUST(ram_available(&available, NULL));
    return available;
}

/* What every other row includes, except on the timed machine. */
BENCHMARK(timer)
{
    struct samples samples = {0};
    while (samples_add(&samples, TICKS(SYS_ERR_OK)))
        continue;
    report("timer", &samples, "ticks");
}

struct ballast {
    struct capref caps[BALLAST_MAX];
    size_t count;
};

static unsigned next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (unsigned)(*state >> 33);
}

/* Take RAM of random sizes, as far as there is any, and give a random half back. What is allocated
 * next falls into one of the holes, which is another place in the mapping database each time. */
static void take_ballast(struct ballast *ballast, uint64_t seed, unsigned most_bits)
{
    size_t taken = 0;
    for (size_t wanted = next_random(&seed) % BALLAST_MAX; taken < wanted; taken++) {
        unsigned bits = BASE_PAGE_BITS + next_random(&seed) % (most_bits - BASE_PAGE_BITS + 1);
        if (err_is_fail(ram_alloc(&ballast->caps[taken], bits)))
            break;
    }
    ballast->count = 0;
    for (size_t i = 0; i < taken; i++) {
        if (next_random(&seed) % 2)
            ballast->caps[ballast->count++] = ballast->caps[i];
        else
            MUST(cap_destroy(ballast->caps[i]));
    }
}

static void drop_ballast(struct ballast *ballast)
{
    while (ballast->count > 0)
        MUST(cap_destroy(ballast->caps[--ballast->count]));
    MUST(ram_available(NULL, NULL));
}

static errval_t spawn_own_program(const struct round *round, struct capref *domain)
{
    const struct benchmark *benchmark = round->benchmark;
    const bool has_crowds = benchmark->traits & HAS_CROWDS;
    const char *const words[] = {benchmark->subject, benchmark->arguments[round->size],
                                 has_crowds ? round->crowds.workers : NULL,
                                 has_crowds && round->crowds.adds_warm_pass ? "--warm" : NULL};
    char *argv[1 + ARRAY_LENGTH(words) + 1] = {(char *)benchmark->program};
    for (size_t i = 0, count = 1; i < ARRAY_LENGTH(words); i++) {
        if (words[i])
            argv[count++] = (char *)words[i];
    }
    return spawn_program(0, argv[0], argv, NULL, SPAWN_FLAGS_DEFAULT, domain);
}

static errval_t spawn_round(const struct round *round, struct capref *domain)
{
    const struct benchmark *benchmark = round->benchmark;
    if (benchmark->program)
        return spawn_own_program(round, domain);
    char details[40];
    snprintf(details, sizeof details, "%u %d %d", round->number, round->partner, round->size);
    char *argv[] = {program, "--run", (char *)benchmark->name, details, NULL};
    return spawn_program((coreid_t)round->core, program, argv, NULL, SPAWN_FLAGS_DEFAULT, domain);
}

bool system_run(const struct round *round)
{
    struct ballast ballast;
    struct capref domain;
    uint8_t status = EXIT_SUCCESS;
    collector_start();
    take_ballast(&ballast, round->number, OUTER_BALLAST_BITS);
    MUST(inspect_settle());
    errval_t err = spawn_round(round, &domain);
    if (round->benchmark->program && err_no(err) == SPAWN_ERR_FIND_MODULE) {
        suite_take_note("its program is not among those booted; `make ports` builds it");
    } else {
        MUST(err);
        MUST(spawn_wait(domain, &status, false));
        MUST(cap_destroy(domain));
    }
    drop_ballast(&ballast);
    return status == EXIT_SUCCESS;
}

static int be_round(const char *name, char *details)
{
    struct ballast ballast;
    own_round.benchmark = suite_find(name);
    own_round.number = strtoul(details, &details, 10);
    own_round.partner = (int)strtoul(details, &details, 10);
    own_round.size = strtoul(details, &details, 10);
    if (own_round.benchmark == NULL || own_round.benchmark->run == NULL)
        return EXIT_FAILURE;
    take_ballast(&ballast, ~(uint64_t)own_round.number, BASE_PAGE_BITS);
    own_round.benchmark->run();
    while (peer_count > 0) {
        uint8_t status;
        MUST(spawn_kill(peer_domains[--peer_count]));
        MUST(spawn_wait(peer_domains[peer_count], &status, false));
    }
    agents_stop();
    return EXIT_SUCCESS;
}

static int be_peer(const char *name)
{
    for (struct peer *peer = peers; peer; peer = peer->next) {
        if (strcmp(peer->name, name) == 0) {
            peer->run();
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}

int main(int argc, char *argv[])
{
    program = argv[0];
    agent_main(argc, argv);
    if (argc == 4 && strcmp(argv[1], "--run") == 0)
        return be_round(argv[2], argv[3]);
    if (argc == 3 && strcmp(argv[1], "--peer") == 0)
        return be_peer(argv[2]);
    return suite_main(argc, argv);
}
