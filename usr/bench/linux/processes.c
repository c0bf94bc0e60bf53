/* System calls, pipes, threads, processes and files. */
#include "harness.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define BULK_BYTES (64 * 1024UL)
#define SPAWN_SAMPLES 11

static uint64_t block[BULK_BYTES / sizeof(uint64_t)] __attribute__((aligned(PAGE_BYTES)));

BENCHMARK(invoke)
{
    struct samples samples = {0};
    const pid_t parent = getppid();
    while (samples_add(&samples, TICKS(getppid() == parent)))
        continue;
    report("invoke", &samples, "ticks");
}

/* Which scheduler is cheaper depends on the operation, so Linux gets the better of two. */
static void report_best(const char *name, void (*measure)(struct samples *))
{
    static struct samples usual, fifo;
    measure(&usual);
    uint64_t median = summarise(usual.values, usual.count, &usual.events).median;
    bool is_fifo_better = false;
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) == 0) {
        measure(&fifo);
        is_fifo_better = summarise(fifo.values, fifo.count, &fifo.events).median < median;
    } else {
        report_note("SCHED_FIFO was not tried, as it needs root");
    }
    report(name, is_fifo_better ? &fifo : &usual, "ticks");
}

#define SCHEDULED(name, traits)                   \
    static void measure_##name(struct samples *); \
    BENCHMARK_WITH(name, traits)                  \
    {                                             \
        report_best(#name, measure_##name);       \
    }                                             \
    static void measure_##name(struct samples *samples)

static _Noreturn void answer(int requests, int answers, size_t bytes)
{
    for (;;) {
        for (size_t got = 0; got < bytes;) {
            ssize_t more = read(requests, (char *)block + got, bytes - got);
            if (more <= 0)
                _exit(EXIT_SUCCESS);
            got += more;
        }
        block[0]++;
        CHECK(write(answers, block, sizeof *block) == sizeof *block);
    }
}

/* Send `bytes` to another process, on `core` unless that is negative, and get a word back. */
static void measure_pipe(struct samples *samples, size_t bytes, int core)
{
    int there[2], back[2];
    block[0] = 0;
    CHECK(pipe(there) == 0 && pipe(back) == 0);
    pid_t other = fork();
    CHECK(other >= 0);
    if (other == 0) {
        close(there[1]);
        if (core >= 0)
            pin_to(core);
        answer(there[0], back[1], bytes);
    }
    close(back[1]);
    while (samples_add(samples, TICKS(write(there[1], block, bytes) == (ssize_t)bytes &&
                                      read(back[0], block, sizeof *block) == sizeof *block)))
        continue;
    close(there[1]);
    CHECK(block[0] == samples->seen && waitpid(other, NULL, 0) == other);
}

SCHEDULED(lmp_round_trip, 0)
{
    measure_pipe(samples, sizeof *block, -1);
}

SCHEDULED(bulk_round_trip, 0)
{
    measure_pipe(samples, BULK_BYTES, -1);
}

/* A pipe copies, so it trusts nobody either way. */
SCHEDULED(bulk_untrusted, 0)
{
    measure_pipe(samples, BULK_BYTES, -1);
}

SCHEDULED(xcore_rpc, CROSS_CORE)
{
    measure_pipe(samples, sizeof *block, partner_core());
}

enum side { CALLER, ANSWERER };
static volatile uint32_t side_to_move;

static bool hand_over(enum side to)
{
    side_to_move = to;
    return syscall(SYS_futex, &side_to_move, FUTEX_WAKE_PRIVATE, 1) >= 0;
}

static bool await_move(enum side own)
{
    while (side_to_move != own)
        syscall(SYS_futex, &side_to_move, FUTEX_WAIT_PRIVATE, !own, NULL);
    return true;
}

static void *answer_calls(void *unused)
{
    for (int call = 0; call < WARM_UP_SAMPLES + SAMPLES; call++)
        CHECK(await_move(ANSWERER) && hand_over(CALLER));
    return unused;
}

/* Linux's cheapest round trip: between threads, so with no message and no change of address space.
 */
SCHEDULED(rpc, 0)
{
    pthread_t other;
    CHECK(pthread_create(&other, NULL, answer_calls, NULL) == 0);
    while (samples_add(samples, TICKS(hand_over(ANSWERER) && await_move(CALLER))))
        continue;
    CHECK(pthread_join(other, NULL) == 0);
}

static volatile size_t turns;
static volatile bool is_finished;

static void *keep_yielding(void *unused)
{
    for (; !is_finished; sched_yield())
        turns++;
    return unused;
}

static bool let_the_other_run(void)
{
    for (size_t before = turns; turns == before;)
        sched_yield();
    return true;
}

SCHEDULED(yield_round_trip, 0)
{
    pthread_t other;
    is_finished = false;
    CHECK(pthread_create(&other, NULL, keep_yielding, NULL) == 0);
    while (samples_add(samples, TICKS(let_the_other_run())))
        continue;
    is_finished = true;
    CHECK(pthread_join(other, NULL) == 0);
}

static void *take_turn(void *unused)
{
    turns++;
    return unused;
}

SCHEDULED(thread_create_join, 0)
{
    pthread_t thread;
    turns = 0;
    while (samples_add(samples, TICKS(pthread_create(&thread, NULL, take_turn, NULL) == 0 &&
                                      pthread_join(thread, NULL) == 0)))
        continue;
    CHECK(turns == samples->seen);
}

bool spawn_and_wait(char *path)
{
    pid_t child;
    int status;
    return posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, (char *[]){NULL}) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

/* It is linked statically, and has this program's name and "-true". */
char *path_of_true(void)
{
    static char path[PATH_MAX + sizeof "-true"];
    char own[PATH_MAX] = "";
    CHECK(readlink("/proc/self/exe", own, sizeof own - 1) > 0);
    snprintf(path, sizeof path, "%s-true", own);
    if (access(path, X_OK) != 0)
        leave_out_benchmark("bench-linux-true is not beside bench-linux");
    return path;
}

SCHEDULED(spawn_wait, 0)
{
    char *path = path_of_true();
    while (samples->count < SPAWN_SAMPLES)
        samples_add(samples, TICKS(spawn_and_wait(path)));
}

/* One page in a tmpfs. The path has two components in a guest, as Driftfish's has. */
static void create_file(char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/XXXXXX", is_init_of_guest() ? "/tmp" : "/dev/shm");
    int file = mkstemp(path);
    if (file < 0)
        leave_out_benchmark("no file can be made in /dev/shm");
    CHECK(write(file, block, PAGE_BYTES) == PAGE_BYTES && close(file) == 0);
}

static bool read_whole(const char *path)
{
    int file = open(path, O_RDONLY);
    return read(file, block, PAGE_BYTES) == PAGE_BYTES && close(file) == 0;
}

BENCHMARK(file_open_read_close)
{
    struct samples samples = {0};
    char path[PATH_MAX];
    create_file(path);
    while (samples_add(&samples, TICKS(read_whole(path))))
        continue;
    CHECK(unlink(path) == 0);
    report("file_open_read_close", &samples, "ticks");
}

BENCHMARK(file_read)
{
    struct samples samples = {0};
    char path[PATH_MAX];
    create_file(path);
    int file = open(path, O_RDONLY);
    CHECK(unlink(path) == 0);
    while (samples_add(&samples, TICKS(read(file, block, 1) == 1)))
        continue;
    report("file_read", &samples, "ticks");
}
