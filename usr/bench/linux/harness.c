/* bench-linux [OPTION...] [NAME...]: Linux's side of the comparison, with the options and the log
 * of Driftfish's `bench`. It runs on any x86-64 Linux, or as the init of a guest. */
#include "harness.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>

#define NOTE_BYTES 256
#define MESSAGES_MAX 256

/* What a round sends its parent. It is a note if it has no samples. */
struct message {
    char text[NOTE_BYTES], unit[RESULT_UNIT_BYTES];
    struct samples samples;
};
_Static_assert(sizeof(struct message) <= PIPE_BUF, "a message arrives whole");

static bool is_guest;
static struct round own_round;
static int to_parent;

void check_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s (errno: %m)\n", file, line, condition);
    _exit(EXIT_FAILURE);
}

bool is_init_of_guest(void)
{
    return is_guest;
}

enum size run_size(void)
{
    return own_round.size;
}

struct crowd_options run_crowds(void)
{
    return own_round.crowds;
}

int partner_core(void)
{
    return own_round.partner;
}

void report(const char *name, struct samples *samples, const char *unit)
{
    summarise(samples->values, samples->count, &samples->events);
    struct message message = {.samples = *samples};
    snprintf(message.text, sizeof message.text, "%s", name);
    snprintf(message.unit, sizeof message.unit, "%s", unit);
    CHECK(write(to_parent, &message, sizeof message) == sizeof message);
}

void report_note(const char *format, ...)
{
    struct message message = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    CHECK(write(to_parent, &message, sizeof message) == sizeof message);
}

void leave_out_benchmark(const char *reason)
{
    report_note("%s", reason);
    _exit(EXIT_SUCCESS);
}

static void take_messages(int source)
{
    struct message message;
    while (read(source, &message, sizeof message) == sizeof message) {
        if (message.samples.count > 0)
            suite_take_samples(message.text, &message.samples, message.unit);
        else
            suite_take_note(message.text);
    }
}

/* The pipe holds all the messages, so they are read afterwards and wake nobody meanwhile. */
bool system_run(const struct round *round)
{
    int ends[2], status;
    CHECK(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0);
    CHECK(fcntl(ends[0], F_SETPIPE_SZ, MESSAGES_MAX * PIPE_BUF) > 0);
    fflush(stdout);
    tcdrain(STDOUT_FILENO); /* a serial port's interrupts would be counted */
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        own_round = *round;
        to_parent = ends[1];
        round->benchmark->run();
        fflush(stdout);
        _exit(EXIT_SUCCESS);
    }
    CHECK(waitpid(child, &status, 0) == child);
    take_messages(ends[0]);
    close(ends[0]);
    close(ends[1]);
    return status == 0;
}

BENCHMARK(timer)
{
    struct samples samples = {0};
    while (samples_add(&samples, TICKS(true)))
        continue;
    report("timer", &samples, "ticks");
}

int main(int argc, char *argv[])
{
    if (argc == 2 && strcmp(argv[1], WORKER_OPTION) == 0)
        return worker_main();
    /* A container's first process has the number 1 too. */
    is_guest = getpid() == 1 && getenv("BENCH_GUEST");
    if (is_guest)
        argv = guest_start(&argc);
    machine_start();
    int status = suite_main(argc, argv);
    if (is_guest)
        guest_stop();
    return status;
}
