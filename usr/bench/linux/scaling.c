/* Linux's side of ../scaling/portable/crowd.h. A worker is this program, executed anew and pinned
 * to its processor, so that it shares no more with the others than any two processes do. */
#include "memory.h"

#include "../scaling/portable/crowd.h"
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define NUMBER_VARIABLE "BENCH_WORKER"
#define BOARD_FILE STDIN_FILENO /* in a worker */

static int board_file;
static pid_t workers[WORKERS_MAX];

static void *map_board(int file)
{
    struct stat status;
    CHECK(fstat(file, &status) == 0);
    void *board = mmap(NULL, status.st_size, READ_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    CHECK(board != MAP_FAILED);
    return board;
}

void *board_create(size_t bytes)
{
    board_file = memfd_create("board", 0);
    CHECK(ftruncate(board_file, (off_t)bytes) == 0);
    return map_board(board_file);
}

bool worker_start(unsigned number)
{
    workers[number] = fork();
    if (workers[number] == 0) {
        char variable[32];
        snprintf(variable, sizeof variable, NUMBER_VARIABLE "=%u", number);
        pin_to(nth_core(number));
        CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_TIMERSLACK, 1) == 0);
        CHECK(dup2(board_file, BOARD_FILE) == BOARD_FILE);
        CHECK(execle("/proc/self/exe", "worker", WORKER_OPTION, NULL, (char *[]){variable, NULL}) ==
              0);
    }
    return workers[number] > 0;
}

int worker_main(void)
{
    const char *number = getenv(NUMBER_VARIABLE);
    CHECK(number != NULL);
    return be_worker(map_board(BOARD_FILE), strtoul(number, NULL, 10));
}

bool worker_has_ended(unsigned number)
{
    siginfo_t ending = {0};
    CHECK(waitid(P_PID, workers[number], &ending, WEXITED | WNOHANG | WNOWAIT) == 0);
    return ending.si_pid != 0;
}

bool worker_finish(unsigned number, bool kills)
{
    int status;
    CHECK(!kills || kill(workers[number], SIGKILL) == 0);
    CHECK(waitpid(workers[number], &status, 0) == workers[number]);
    return status == 0;
}

size_t available_memory(void)
{
    size_t kib = 0;
    char line[128];
    FILE *file = fopen("/proc/meminfo", "r");
    CHECK(file != NULL);
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "MemAvailable:", strlen("MemAvailable:")) == 0)
            kib = strtoul(line + strlen("MemAvailable:"), NULL, 10);
    }
    fclose(file);
    return kib * KIB;
}

const char *scratch_folder(void)
{
    return is_init_of_guest() ? "/tmp" : "/dev/shm";
}

static void measure(const char *load)
{
    if (strcmp(load, "spawn") == 0)
        path_of_true();
    const unsigned cores = unpin();
    pin_to(nth_core(0));
    const struct crowd_options wish = run_crowds();
    struct crowd_sizes sizes = usual_sizes(cores, run_size() == SIZE_QUICK);
    if (wish.workers && !read_sizes(wish.workers, cores, &sizes)) {
        fprintf(stderr, "--workers takes numbers from 1 to %u, not '%s'\n", sizes.most,
                wish.workers);
        _exit(EXIT_FAILURE);
    }
    CHECK(measure_scaling(load, &sizes, wish.adds_warm_pass));
}

#define SCALING_LOAD(name)                    \
    BENCHMARK_WITH(scaling_##name, ONE_ROUND) \
    {                                         \
        measure(#name);                       \
    }

SCALING_LOADS(SCALING_LOAD)
