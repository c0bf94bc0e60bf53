/* Each life leaves something different behind if it is cut short, and none cleans up. */
#include "mortal.h"

#include <barrelfish/domain.h>
#include <barrelfish/nameservice_client.h>
#include <barrelfish/spawn_client.h>
#include <driftfish/home.h>
#include <driftfish/spawn.h>
#include <driftfish/system/console.h>
#include <fcntl.h>
#include <unistd.h>

struct capref mortal_start(char *program, coreid_t core, enum life life, coreid_t second_core,
                           struct capref frame)
{
    char words[2][4];
    snprintf(words[0], sizeof words[0], "%d", (uint8_t)life);
    snprintf(words[1], sizeof words[1], "%d", second_core);
    char *argv[] = {program, "mortal", words[0], words[1], NULL};
    struct capref argcn, domain;
    struct cnoderef cnode;
    CHECK_OK(cnode_create_l2(&argcn, &cnode));
    CHECK_OK(cap_copy((struct capref){cnode, 0}, frame));
    CHECK_OK(spawn_program_with_caps(core, program, argv, NULL, NULL_CAP, argcn, 0, &domain));
    CHECK_OK(cap_destroy(argcn));
    return domain;
}

static int use_memory(void *unused)
{
    (void)unused;
    for (size_t bytes = 64; bytes <= 16 * PAGE; bytes *= 4) {
        volatile char *block = malloc(bytes);
        CHECK(block);
        block[bytes - 1] = 1;
    }
    return 0;
}

static void use_threads(void)
{
    struct thread *threads[3];
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        CHECK((threads[i] = thread_create(use_memory, NULL)) != NULL);
    CHECK_OK(thread_join(threads[0], NULL));
}

static void use_services(coreid_t core)
{
    char name[32], byte;
    uint8_t status;
    snprintf(name, sizeof name, "mortal %" PRIu32, (uint32_t)disp_get_domain_id());
    CHECK_OK(nameservice_register(name, 1));
    driftfish_console_is_terminal();
    CHECK(read(open(MORTAL_FILE, O_RDONLY), &byte, 1) == 1);
    CHECK_OK(spawn_await_core(core));
    CHECK(err_is_fail(spawn_wait(NULL_CAP, &status, true)));
}

/* Two CNodes that hold each other, its root and a frame. */
static void make_cycle(void)
{
    struct capref first, second;
    struct cnoderef in_first, in_second;
    CHECK_OK(cnode_create_l2(&first, &in_first));
    CHECK_OK(cnode_create_l2(&second, &in_second));
    CHECK_OK(cap_copy((struct capref){in_first, 0}, second));
    CHECK_OK(cap_copy((struct capref){in_second, 5}, first));
    CHECK_OK(cap_copy((struct capref){in_second, 6}, cap_root));
    CHECK_OK(frame_create((struct capref){in_first, 1}, 32 * PAGE, NULL));
}

static void share_and_revoke(char *program, coreid_t core)
{
    struct capref frame = new_frame(4 * PAGE), part;
    mortal_start(program, core, LIFE_EMPTY, core, frame);
    CHECK_OK(slot_alloc(&part));
    CHECK_OK(cap_retype(part, frame, PAGE, ObjType_Frame, PAGE, 1));
    CHECK_OK(cap_revoke(frame));
}

static void span(coreid_t core)
{
    struct thread *thread;
    CHECK_OK(spawn_span(core));
    CHECK_OK(domain_thread_create_on(core, use_memory, NULL, &thread));
    CHECK_OK(thread_join(thread, NULL));
}

static int take_home(void *frame)
{
    CHECK_OK(cap_take_home(*(struct capref *)frame));
    return 0;
}

/* Two cores pull at one frame. */
static void move_homes(coreid_t core)
{
    struct capref frame = new_frame(64 * PAGE);
    CHECK_OK(spawn_span(core));
    for (unsigned i = 0; i < 4; i++) {
        struct thread *thread;
        CHECK_OK(domain_thread_create_on(core, take_home, &frame, &thread));
        take_home(&frame);
        CHECK_OK(thread_join(thread, NULL));
    }
}

static void reside(struct capref frame, coreid_t core)
{
    struct thread_sem never = THREAD_SEM_INITIALIZER;
    uint32_t *count;
    use_services(core);
    CHECK_OK(vspace_map_one_frame((void **)&count, PAGE, frame, NULL, NULL));
    __atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
    thread_sem_wait(&never);
}

void mortal_main(char **argv)
{
    const struct capref frame = {build_cnoderef(cap_argcn, CNODE_TYPE_OTHER), 0};
    coreid_t core = strtoul(argv[3], NULL, 10);
    switch (strtoul(argv[2], NULL, 10)) {
    case LIFE_MEMORY:
        use_memory(NULL);
        break;
    case LIFE_THREADS:
        use_threads();
        break;
    case LIFE_SERVICES:
        use_services(core);
        break;
    case LIFE_CYCLE:
        make_cycle();
        break;
    case LIFE_SHARING:
        share_and_revoke(argv[0], core);
        break;
    case LIFE_PARENT:
        CHECK_OK(spawn_wait(mortal_start(argv[0], core, LIFE_MEMORY, core, frame), NULL, false));
        break;
    case LIFE_SPANNING:
        span(core);
        break;
    case LIFE_MOVING:
        move_homes(core);
        break;
    case LIFE_RESIDENT:
        reside(frame, core);
        break;
    default:
        break;
    }
    exit(MORTAL_STATUS);
}
