/* The simulator's command line. */
#include "explore.h"
#include "trace.h"
#include "workload.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE 2

static const char usage[] =
    "usage: sim random [--seed N] [--operations N] [--cores 2..512] [--brief]\n"
    "       sim explore [CASE] [--brief]\n"
    "       sim list\n"
    "\n"
    "random   runs one seed after another until that many operations have ended (default: one\n"
    "         seed, the number 1)\n"
    "explore  tries every interleaving of each case whose name starts with CASE\n"
    "list     names the cases\n"
    "--brief  does not shrink and print a failing run\n";

static uint64_t first_seed = 1, operations = 1, cores;
static const char *case_prefix = "";

static uint64_t total(const uint64_t counts[OP_KINDS])
{
    uint64_t sum = 0;
    for (unsigned kind = 0; kind < OP_KINDS; kind++)
        sum += counts[kind];
    return sum;
}

static void run_random(void)
{
    static const char *const kinds[OP_KINDS] = {"",     "copy",    "retype", "delete", "revoke",
                                                "send", "pass",    "map",    "unmap",  "id",
                                                "kill", "reclaim", "share"};
    uint64_t seed = first_seed;
    unsigned most_cores = 0;
    for (; total(statistics.operations) < operations; seed++) {
        snprintf(trace->replay, sizeof trace->replay,
                 cores ? "random --seed %lu --cores %lu" : "random --seed %lu", seed, cores);
        workload_run(seed, (unsigned)cores);
        if (machine.config.core_count > most_cores)
            most_cores = machine.config.core_count;
    }
    for (unsigned kind = OP_NONE + 1; kind < OP_KINDS; kind++) {
        printf("%-8s %10lu begun %10lu succeeded\n", kinds[kind], statistics.operations[kind],
               statistics.successes[kind]);
    }
    printf("%lu operations, %lu events, %lu messages; seeds %lu to %lu, on up to %u cores\n",
           total(statistics.operations), statistics.events, statistics.messages, first_seed,
           seed - 1, most_cores);
}

static void run_cases(void)
{
    cases_explore(case_prefix);
}

_Noreturn static void refuse(const char *problem, const char *word)
{
    fprintf(stderr, "sim: %s '%s'\n%s", problem, word, usage);
    exit(EXIT_USAGE);
}

static uint64_t number_after(char **option, uint64_t least, uint64_t most)
{
    const char *text = option[1] ? option[1] : "";
    char *end;
    errno = 0;
    uint64_t value = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || value < least || value > most)
        refuse("expected a suitable number after", *option);
    return value;
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    if (strcmp(command, "list") == 0) {
        cases_list();
        return EXIT_SUCCESS;
    }
    bool is_random = strcmp(command, "random") == 0;
    if (!is_random && strcmp(command, "explore") != 0)
        refuse("unknown command", command);

    bool explains = true;
    for (char **word = argv + 2; *word; word++) {
        if (strcmp(*word, "--brief") == 0)
            explains = false;
        else if (is_random && strcmp(*word, "--seed") == 0)
            first_seed = number_after(word++, 0, UINT64_MAX);
        else if (is_random && strcmp(*word, "--operations") == 0)
            operations = number_after(word++, 1, UINT64_MAX);
        else if (is_random && strcmp(*word, "--cores") == 0)
            cores = number_after(word++, 2, PROTOCOL_CORES);
        else if (!is_random && !*case_prefix && cases_exist(*word))
            case_prefix = *word;
        else
            refuse(is_random ? "unknown option" : "unknown option or case", *word);
    }
    return trace_supervise(is_random ? run_random : run_cases, argv[0], explains) ? EXIT_SUCCESS
                                                                                  : EXIT_FAILURE;
}
