/* scaling [LOAD...] [--quick] [--warm] [WORKERS,...]: the parallel efficiency of a worker program
 * on each core. This is Driftfish's side of portable/crowd.h. */
#include "../harness.h"
#include "portable/crowd.h"

#include <driftfish/ram.h>
#include <driftfish/spawn.h>
#include <unistd.h>

#define USAGE_STATUS 2

#define LOAD_NAME(name) #name,
static const char *const load_names[] = {SCALING_LOADS(LOAD_NAME)};

static char *program;
static struct capref argcn; /* its first slot has the board's frame */
static struct capref domains[WORKERS_MAX];

static void *map_board(struct capref cnode)
{
    const struct capref frame = {build_cnoderef(cnode, CNODE_TYPE_OTHER), 0};
    struct frame_identity identity;
    void *board;
    MUST(frame_identify(frame, &identity));
    MUST(vspace_map_one_frame(&board, identity.bytes, frame, NULL, NULL));
    return board;
}

void *board_create(size_t bytes)
{
    struct capref frame = {NULL_CNODE, 0};
    MUST(cnode_create_l2(&argcn, &frame.cnode));
    MUST(frame_create(frame, bytes, NULL));
    return map_board(argcn);
}

bool worker_start(unsigned number)
{
    char *argv[] = {program, "--worker", NULL};
    errval_t err = spawn_program_with_caps((coreid_t)number, program, argv, NULL, NULL_CAP, argcn,
                                           SPAWN_FLAGS_DEFAULT, &domains[number]);
    if (err_is_fail(err))
        fprintf(stderr, "no worker starts on core %u: %s\n", number, err_getstring(err));
    return err_is_ok(err);
}

static uint8_t status_of(unsigned number, bool nohang)
{
    uint8_t status;
    MUST(spawn_wait(domains[number], &status, nohang));
    return status;
}

bool worker_has_ended(unsigned number)
{
    return status_of(number, true) != SPAWN_STATUS_RUNNING;
}

bool worker_finish(unsigned number, bool kills)
{
    if (kills)
        MUST(spawn_kill(domains[number]));
    const uint8_t status = status_of(number, false);
    MUST(cap_destroy(domains[number]));
    return status == EXIT_SUCCESS;
}

size_t available_memory(void)
{
    genpaddr_t available;
    MUST(ram_available(&available, NULL));
    return available;
}

const char *scratch_folder(void)
{
    return "/tmp";
}

static int usage(unsigned cores)
{
    printf("usage: scaling [LOAD...] [--quick] [--warm] [WORKERS,...]\n"
           "A crowd has from 1 to %u workers, and the loads are",
           cores);
    for (size_t i = 0; i < ARRAY_LENGTH(load_names); i++)
        printf(" %s", load_names[i]);
    putchar('\n');
    return USAGE_STATUS;
}

int main(int argc, char *argv[])
{
    program = argv[0];
    if (argc == 2 && strcmp(argv[1], "--worker") == 0)
        return be_worker(map_board(cap_argcn), disp_get_core_id());

    const unsigned cores = sysconf(_SC_NPROCESSORS_ONLN);
    const char *list = NULL;
    bool is_quick = false, adds_warm_pass = false, has_load = false, has_passed = true;
    for (char **word = argv + 1; *word; word++) {
        if (is_load(*word))
            has_load = true;
        else if (strcmp(*word, "--quick") == 0)
            is_quick = true;
        else if (strcmp(*word, "--warm") == 0)
            adds_warm_pass = true;
        else if (list == NULL)
            list = *word;
        else
            return usage(cores);
    }
    struct crowd_sizes sizes = usual_sizes(cores, is_quick);
    if (list && !read_sizes(list, cores, &sizes))
        return usage(cores);
    const char *const *names = has_load ? (const char *const *)argv + 1 : load_names;
    for (size_t i = 0; i < (has_load ? (size_t)argc - 1 : ARRAY_LENGTH(load_names)); i++) {
        if (is_load(names[i]))
            has_passed &= measure_scaling(names[i], &sizes, adds_warm_pass);
    }
    return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
