/* Runs each workload in 1 to 32 instances, dealt over the cores, with one fresh file server and
 * with one on each core that has an instance. An argument lowers the 32. */
#include "../harness.h"
#include "../measure/collector.h"
#include "../scaling/portable/load.h"

#include <barrelfish/nameservice_client.h>
#include <barrelfish/spawn_client.h>
#include <driftfish/system/file_counts.h>
#include <sys/stat.h>
#include <unistd.h>

#define INSTANCES_MAX 32
#define TEXT_BYTES 64

static const struct workload {
    const char *name;
    const struct load *load;
} workloads[] = {{"tar", &tar_load},
                 {"untar", &untar_load},
                 {"find", &find_load},
                 {"sqlite", &sqlite_load},
                 {"postmark", &postmark_load}};

struct trial {
    const struct workload *workload;
    unsigned number, instances, servers, cores;
};

/* The phase is "prepare", "run", or "count", which runs and reports the capability operations. */
static int be_instance(const struct workload *workload, const char *phase)
{
    if (strcmp(phase, "prepare") == 0) {
        VERIFY(mkdir(getenv("PWD"), 0755) == 0);
        if (workload->load->prepare)
            workload->load->prepare();
        return 0;
    }
    workload->load->run();
    if (strcmp(phase, "count") == 0)
        report_value(driftfish_files_count_operations(), "operations", "%s_cap_ops",
                     workload->name);
    return 0;
}

static void run_phase(const struct trial *trial, char *phase)
{
    struct capref domains[INSTANCES_MAX];
    char which[] = {(char)('0' + (trial->workload - workloads)), '\0'};
    char *argv[] = {"file_workloads", which, phase, NULL};
    char collector[TEXT_BYTES];
    const char *iref = getenv(COLLECTOR_VARIABLE);
    (void)snprintf(collector, sizeof collector, COLLECTOR_VARIABLE "=%s", iref ? iref : "");
    for (unsigned i = 0; i < trial->instances; i++) {
        char server[TEXT_BYTES], directory[TEXT_BYTES];
        (void)snprintf(server, sizeof server, "DRIFTFISH_FILE_SERVER=files%u.%u", trial->number,
                       i % trial->servers);
        (void)snprintf(directory, sizeof directory, "PWD=/%u", i);
        char *envp[] = {server, directory, iref ? collector : NULL, NULL};
        MUST(spawn_program(i % trial->cores, argv[0], argv, envp, 0, &domains[i]));
    }
    for (unsigned i = 0; i < trial->instances; i++) {
        uint8_t status;
        MUST(spawn_wait(domains[i], &status, false));
        VERIFY(status == 0);
        MUST(cap_destroy(domains[i]));
    }
}

static void measure(struct trial *trial, char *phase)
{
    struct capref servers[INSTANCES_MAX];
    char name[TEXT_BYTES];
    const unsigned count = trial->servers;
    trial->number++;
    for (unsigned core = 0; core < count; core++) {
        iref_t iref;
        (void)snprintf(name, sizeof name, "files%u.%u", trial->number, core);
        char *argv[] = {"files", name, NULL};
        MUST(spawn_program(core, "system/files", argv, NULL, 0, &servers[core]));
        MUST(nameservice_blocking_lookup(name, &iref));
    }
    run_phase(trial, "prepare");
    uint64_t start = tsc_before();
    run_phase(trial, phase);
    uint64_t each = (tsc_after() - start) / trial->instances;
    if (strcmp(phase, "run") == 0)
        report_value(each, "ticks", "%s_x%u_fs%u", trial->workload->name, trial->instances, count);
    for (unsigned core = 0; core < count; core++) {
        uint8_t status;
        MUST(spawn_kill(servers[core]));
        MUST(spawn_wait(servers[core], &status, false));
        MUST(cap_destroy(servers[core]));
    }
}

int main(int argc, char *argv[])
{
    unsigned long number = argc > 1 ? strtoul(argv[1], NULL, 10) : INSTANCES_MAX;
    if (argc == 3 && number < ARRAY_LENGTH(workloads))
        return be_instance(&workloads[number], argv[2]);
    if (argc > 2 || number < 1 || number > INSTANCES_MAX) {
        printf("usage: file_workloads [INSTANCES, from 1 to %d]\n", INSTANCES_MAX);
        return EXIT_FAILURE;
    }
    struct trial trial = {.cores = sysconf(_SC_NPROCESSORS_ONLN)};
    for (size_t i = 0; i < ARRAY_LENGTH(workloads); i++) {
        trial.workload = &workloads[i];
        trial.instances = trial.servers = 1;
        measure(&trial, "count");
        for (; trial.instances <= number; trial.instances *= 2) {
            trial.servers = 1;
            measure(&trial, "run");
            trial.servers = MIN(trial.instances, trial.cores);
            if (trial.servers > 1)
                measure(&trial, "run");
        }
    }
    return 0;
}
