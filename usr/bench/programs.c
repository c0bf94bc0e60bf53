/* The benchmarks that are programs of their own, with their argument in a quick and a large run. */
#include "experiments/portable/team.h"
#include "harness.h"
#include "scaling/portable/load.h"

#define PROGRAM(name, path, quick, large)                     \
    SUITE_ENTRY(name, .traits = ONE_ROUND, .program = (path), \
                .arguments = {[SIZE_QUICK] = (quick), [SIZE_LARGE] = (large)})

PROGRAM(file_workloads, "file_workloads", "2", NULL)
SUITE_ENTRY(udp_echo, .traits = ONE_ROUND, .program = "experiments/network", .subject = "udp_echo")
SUITE_ENTRY(http_request, .traits = ONE_ROUND, .program = "experiments/network",
            .subject = "http_request")
PROGRAM(scale, "experiments/scale", "20", NULL)
PROGRAM(raw_forward, "experiments/raw_forward", NULL, NULL)

#define EXPERIMENT(name) PROGRAM(name, "experiments/" #name, "--quick", "--large")

EXPERIMENT(appel_li)
EXPERIMENT(tlb_flush)
EXPERIMENT(map_scaling)
EXPERIMENT(random_access)
EXPERIMENT(pagerank)
EXPERIMENT(colouring)
EXPERIMENT(gcbench)

#define TEAM_LOAD(name)                                                                 \
    SUITE_ENTRY(threads_##name, .traits = ONE_ROUND, .program = "experiments/pthreads", \
                .subject = #name)

TEAM_LOADS(TEAM_LOAD)

#define SCALING_LOAD(name)                                                              \
    SUITE_ENTRY(scaling_##name, .traits = ONE_ROUND | HAS_CROWDS, .program = "scaling", \
                .subject = #name, .arguments = {[SIZE_QUICK] = "--quick"})

SCALING_LOADS(SCALING_LOAD)
