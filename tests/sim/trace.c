/* Recording, replaying and shrinking runs. */
#include "trace.h"

#include "oracle.h"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHRINK_ATTEMPTS_MAX 4000

/* Processor time without progress, after which the code under test is taken to loop. */
#define HANG_SECONDS 20
#define EVENTS_PER_WATCHDOG_RESET 4096

struct trace *trace;

/* What a replay is to do. */
static struct event *script;
static size_t script_length;

static void reset_watchdog(void)
{
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, NULL);
}

void trace_start(const struct machine_config *config)
{
    trace->config = *config;
    trace->count = 0;
    machine_start(config);
}

bool trace_apply(const struct event *event)
{
    REQUIRE(trace->count < TRACE_EVENTS_MAX, "the run outgrows its trace");
    if (statistics.events % EVENTS_PER_WATCHDOG_RESET == 0)
        reset_watchdog();
    trace->events[trace->count++] = *event;
    bool happened = machine_apply(event);
    trace->count -= !happened;
    return happened;
}

size_t trace_patience(void)
{
    return 20000 + 8000 * (size_t)machine.config.core_count;
}

void trace_settle(void)
{
    size_t limit = trace->count + trace_patience();
    for (unsigned turn = 0; machine.busy_count > 0; turn++) {
        REQUIRE(trace->count < limit, "the machine never comes to rest");
        struct event events[EVENTS_MAX];
        unsigned index = turn % machine.busy_count;
        if (machine_events(&machine.cores[machine.busy[index]], events) > 0)
            trace_apply(&events[0]);
        else
            machine_unmark_busy(index);
    }
    oracle_check_rest();
}

static void replay(void)
{
    trace_start(&trace->config);
    if (machine.narrates)
        narrate_config(&trace->config);
    for (size_t i = 0; i < script_length; i++)
        trace_apply(&script[i]);
    trace_settle();
}

static void replay_silently(void)
{
    int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    replay();
}

static void replay_aloud(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    machine.narrates = true;
    replay();
}

/* Returns the wait status. */
static int run_apart(void (*job)(void))
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        job();
        exit(EXIT_SUCCESS);
    }
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child, "the host cannot start a process");
    return status;
}

/* Replay `events` without a stretch of them. */
static bool fails_without(const struct event *events, size_t count, size_t first, size_t length)
{
    memcpy(script, events, first * sizeof *events);
    script_length = first;
    for (size_t i = first + length; i < count; i++)
        script[script_length++] = events[i];
    return run_apart(replay_silently) != 0;
}

/* Keep the events that happened in the last replay, but not those that settled the machine. */
static size_t adopt(struct event *events)
{
    size_t count = 0;
    for (size_t i = 0; i < script_length && count < trace->count; i++) {
        if (memcmp(&script[i], &trace->events[count], sizeof *script) == 0)
            events[count++] = script[i];
    }
    return count;
}

/* Drop ever shorter stretches of events while the run still fails. */
static size_t shrink(struct event *events, size_t count)
{
    unsigned attempts = 0;
    for (size_t before = count + 1; count < before;) {
        before = count;
        for (size_t length = (count + 1) / 2; length > 0; length /= 2) {
            for (size_t end = count; end > 0 && attempts < SHRINK_ATTEMPTS_MAX; attempts++) {
                size_t first = end > length ? end - length : 0;
                if (fails_without(events, count, first, end - first))
                    count = adopt(events);
                end = first < count ? first : count;
            }
        }
    }
    return count;
}

static void explain(void)
{
    size_t count = trace->count;
    struct event *events = calloc(2 * count + 1, sizeof *events);
    REQUIRE(events, "the host is out of memory");
    script = events + count;
    memcpy(events, trace->events, count * sizeof *events);
    /* A case's wrong outcome breaks no rule of the oracle, so a replay cannot tell it. */
    size_t kept = fails_without(events, count, 0, 0) ? shrink(events, count) : count;
    printf("The run had %zu events. These %zu, and what follows from them, show it:\n", count,
           kept);
    script = events;
    script_length = kept;
    run_apart(replay_aloud);
    free(events);
    script = NULL;
}

bool trace_supervise(void (*job)(void), const char *program, bool explains)
{
    trace = mmap(NULL, sizeof *trace, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(trace != MAP_FAILED, "the host is out of memory");
    int status = run_apart(job);
    if (status == 0)
        return true;
    if (WIFSIGNALED(status))
        printf("violation: the run ends with the signal \"%s\"\n", strsignal(WTERMSIG(status)));
    if (trace->replay[0])
        printf("Repeat it with: %s %s\n", program, trace->replay);
    if (explains)
        explain();
    return false;
}
