/* What the server's instances share beside names: extents, the capacity, and clients that fail. */
#include "crew.h"

#include <dirent.h>
#include <driftfish/inspect.h>
#include <driftfish/spawn.h>
#include <driftfish/system/file_counts.h>
#include <sys/mman.h>

#define FILE_BYTES (320 * KIB)
#define VICTIM_ROUNDS 6
#define LIFE_US_MAX 2000

static char *program;

static void write_pattern(const char *path, uint32_t first)
{
    static uint32_t words[FILE_BYTES / sizeof(uint32_t)];
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        words[i] = first + i;
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    CHECK(write(file, words, sizeof words) == sizeof words && close(file) == 0);
}

static void check_pattern(int file, uint32_t first)
{
    uint32_t words[KIB / 2];
    for (off_t at = 0; at < FILE_BYTES; at += sizeof words) {
        CHECK(pread(file, words, sizeof words, at) == sizeof words);
        CHECK(words[0] == first + at / sizeof *words);
        CHECK(words[ARRAY_LENGTH(words) - 1] == words[0] + ARRAY_LENGTH(words) - 1);
    }
}

static void read_and_rewrite(unsigned core)
{
    int file = open("/common", O_RDONLY);
    for (unsigned writer = 0; writer < crew_size; writer++) {
        check_pattern(file, writer);
        crew_meet();
        if (core == writer)
            write_pattern("/common", writer + 1);
        crew_meet();
    }
    CHECK(core > 0 || unlink("/common") == 0);
    crew_meet();
    check_pattern(file, crew_size);
    CHECK(close(file) == 0);
}

static void all_cores_read_what_one_wrote(void)
{
    write_pattern("/common", 0);
    crew_run(read_and_rewrite);
}

static void a_far_extent_is_lent_once_that_pays(void)
{
    char byte;
    write_pattern("/far", 0);
    go_to(1);
    const int64_t before = driftfish_files_count_operations();
    int file = open("/far", O_RDONLY), reads = 0;
    for (; driftfish_files_count_operations() == before; reads++)
        CHECK(reads < 1000 && pread(file, &byte, 1, reads) == 1);
    CHECK(reads > 5 && close(file) == 0 && unlink("/far") == 0);
    go_to(0);
}

/* How much the caller's core can store: large extents, and then the smallest records. */
static long measure_room(void)
{
    long extents = 0, links = 0;
    int file = create_file("/room/filler", "");
    while (pwrite(file, "x", 1, (extents + 1) * 256 * KIB) == 1)
        extents++;
    CHECK(errno == ENOSPC);
    while (link("/room/filler", PATH("/room/%05ld", links)) == 0)
        links++;
    CHECK(errno == ENOSPC);
    for (long i = 0; i < links; i++)
        CHECK(unlink(PATH("/room/%05ld", i)) == 0);
    CHECK(close(file) == 0 && unlink("/room/filler") == 0);
    return extents * MIB + links;
}

/* In a new folder, since one that several cores use takes more room. */
static long room_on(unsigned core)
{
    go_to(core);
    CHECK(mkdir("/room", 0755) == 0);
    const long room = measure_room();
    CHECK(rmdir("/room") == 0);
    go_to(0);
    return room;
}

static void one_core_can_have_all_the_room(void)
{
    const long room = room_on(0);
    CHECK(room > 0 && room_on(crew_size - 1) == room);
}

static struct capref start_role(unsigned core, char *role, int *ready)
{
    int ends[2];
    struct capref domain;
    CHECK(pipe(ends) == 0);
    char *words[] = {program, role, PATH("%d", ends[1]), NULL};
    CHECK_OK(spawn_program(core, program, words, NULL, 0, &domain));
    CHECK(close(ends[1]) == 0 && read(ends[0], &(char){0}, 1) == 1);
    *ready = ends[0];
    return domain;
}

/* The end of the pipe shows that the server has come to the victim's handles. */
static void kill_role(struct capref domain, int ready)
{
    CHECK_OK(spawn_kill(domain));
    CHECK(status_of(domain) == SPAWN_STATUS_KILLED);
    CHECK(read(ready, &(char){0}, 1) == 0 && close(ready) == 0);
}

/* Other victims remove, replace and cut the same files. */
static __attribute__((noreturn)) void be_busy(int ready)
{
    static char bytes[80 * KIB];
    uint64_t seed = getpid();
    CHECK(access("/busy", F_OK) == 0 && write(ready, "x", 1) == 1);
    for (;;) {
        const char *path = PATH("/busy/%u", next_random(&seed) % 3);
        const char *other = PATH("/busy/%u", next_random(&seed) % 3);
        int file = open(path, O_RDWR | O_CREAT | (next_random(&seed) % 2 ? O_APPEND : 0), 0644);
        const size_t count = 1 + next_random(&seed) % sizeof bytes;
        CHECK(write(file, bytes, count) == (ssize_t)count && pread(file, bytes, count, 0) >= 0);
        CHECK(fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 || errno == EAGAIN);
        const uint32_t choice = next_random(&seed) % 3;
        int result = choice == 0   ? unlink(path)
                     : choice == 1 ? rename(path, other)
                                   : ftruncate(file, KIB);
        CHECK((result == 0 || errno == ENOENT) && close(file) == 0);
    }
}

static void kill_busy_clients(unsigned rounds)
{
    static uint64_t seed;
    const unsigned size = crew_size;
    CHECK(mkdir("/busy", 0755) == 0);
    for (unsigned round = 0; round < rounds; round++) {
        struct capref victims[CREW_MAX];
        int ready[CREW_MAX];
        for (unsigned core = 1; core < size; core++)
            victims[core] = start_role(core, "busy", &ready[core]);
        for (unsigned core = 1; core < size; core++) {
            usleep(next_random(&seed) % LIFE_US_MAX);
            kill_role(victims[core], ready[core]);
        }
    }
    for (unsigned i = 0; i < 3; i++)
        CHECK(unlink(PATH("/busy/%u", i)) == 0 || errno == ENOENT);
    CHECK(rmdir("/busy") == 0);
}

/* Each pass gives every server a turn, so three that agree show that nothing is under way. */
static genpaddr_t settled_free_bytes(void)
{
    genpaddr_t last = 0;
    for (unsigned agreements = 0; agreements < 2;) {
        inspect_trim_servers();
        const genpaddr_t now = free_bytes();
        agreements = now == last ? agreements + 1 : 0;
        last = now;
    }
    return last;
}

static void killed_clients_leave_nothing(void)
{
    kill_busy_clients(2); /* servers keep what their largest crowd of clients needed */
    settled_free_bytes();
    const long room = room_on(0);
    const genpaddr_t memory = settled_free_bytes();
    kill_busy_clients(VICTIM_ROUNDS);
    const genpaddr_t memory_after = settled_free_bytes();
    sprintf(check_context, "%ld bytes are missing", (long)(memory - memory_after));
    CHECK(memory_after == memory && room_on(0) == room);
    check_context[0] = '\0';
}

/* It has all that another core may need back, and never again lets its library run. */
static __attribute__((noreturn)) void be_stubborn(int ready)
{
    static char bytes[FILE_BYTES];
    int file = open("/held", O_RDWR);
    CHECK(write(file, bytes, sizeof bytes) == sizeof bytes);
    CHECK(pwrite(file, "own", 3, MIB) == 3);
    CHECK(fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
    *(volatile char *)mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, file, 0) = 'x';
    CHECK(opendir("/emptied") && write(ready, "x", 1) == 1);
    disp_disable();
    for (;;)
        continue;
}

static void a_stubborn_client_holds_up_no_core(void)
{
    int ready;
    write_pattern("/held", 0);
    CHECK(mkdir("/emptied", 0755) == 0);
    struct capref domain = start_role(1, "stubborn", &ready);
    go_to(2);
    int file = open("/held", O_RDWR);
    CHECK_ERRNO(fcntl(file, F_SETLK, &(struct flock){.l_type = F_RDLCK}), EAGAIN);
    CHECK(ftruncate(file, 1) == 0 && file_holds("/held", "x"));
    CHECK(unlink("/held") == 0 && rmdir("/emptied") == 0);
    go_to(0);
    kill_role(domain, ready);
    CHECK(fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 && close(file) == 0);
}

int main(int argc, char *argv[])
{
    program = argv[0];
    if (argc == 3)
        (strcmp(argv[1], "busy") == 0 ? be_busy : be_stubborn)((int)strtol(argv[2], NULL, 10));
    crew_prepare();
    RUN(all_cores_read_what_one_wrote);
    RUN(a_far_extent_is_lent_once_that_pays);
    RUN(one_core_can_have_all_the_room);
    RUN(killed_clients_leave_nothing);
    RUN(a_stubborn_client_holds_up_no_core);
    return all_passed();
}
