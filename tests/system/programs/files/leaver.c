/* Leaves files in /out, and then misbehaves as its argument says. test_results.py checks what comes
 * back. */
#include "contents.h"

#include <sys/mman.h>

#define RENAMED 20
#define RECORD_BYTES 5000

static void save(const char *path, const char *text)
{
    CHECK(close(create_file(path, text)) == 0);
}

static __attribute__((noinline)) void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* Each core's instance of the server keeps its records and extents in tables of its own. */
static void take_turn(unsigned turn)
{
    const coreid_t core = turn % sysconf(_SC_NPROCESSORS_ONLN);
    CHECK_OK(domain_new_dispatcher(core, NULL, NULL));
    CHECK_OK(domain_thread_move_to(thread_self(), core));
}

/* Every way of changing the tree, such that each state in between can be told from a torn one. */
static void churn(void)
{
    static char record[RECORD_BYTES];
    char old[32], new[32];
    memset(record, 'x', sizeof record);
    CHECK(mkdir("/out/renamed", 0755) == 0);
    for (unsigned i = 0; i < RENAMED; i++) {
        sprintf(new, "/out/renamed/%u", i);
        save(new, "kept");
    }
    save("/out/replaced", "whole");
    int log = open("/out/log", O_WRONLY | O_APPEND | O_CREAT, 0644);
    int grown = create_file("/out/grown", "");
    say_ready();
    for (unsigned i = 0;; i++) {
        if (i % 8 == 0)
            take_turn(i / 8);
        sprintf(old, "/out/renamed/%u", i);
        sprintf(new, "/out/renamed/%u", i + RENAMED);
        save("/tmp/next", "whole");
        CHECK(rename(old, new) == 0 && rename("/tmp/next", "/out/replaced") == 0);
        CHECK(write(log, record, sizeof record) == sizeof record);
        CHECK(write(grown, record, sizeof record) == sizeof record);
        if (i % 100 == 99)
            CHECK(ftruncate(log, 0) == 0 && ftruncate(grown, lseek(grown, 0, SEEK_SET)) == 0);
    }
}

/* A short append needs no memory while its extent has room. */
static void hoard(void)
{
    static char record[2000];
    memset(record, 'x', sizeof record);
    int log = open("/out/log", O_WRONLY | O_APPEND | O_CREAT, 0644);
    CHECK(pwrite(log, "x", 1, 0) == 1);
    say_ready();
    struct capref frame;
    for (size_t bytes = MIB; bytes >= BASE_PAGE_SIZE; bytes /= 2) {
        while (err_is_ok(frame_alloc(&frame, bytes, NULL)))
            continue;
    }
    CHECK(write(log, record, sizeof record) == sizeof record);
    say_ready();
}

static void leave_shapes(void)
{
    int sparse = create_file("/out/sparse", "first");
    CHECK(pwrite(sparse, "last", 4, (1L << 40) - 4) == 4);
    CHECK(ftruncate(create_file("/out/hole", ""), 3 * MIB) == 0);
    int mapped = create_file("/out/mapped", "......");
    memcpy(mmap(NULL, 6, PROT_WRITE, MAP_SHARED, mapped, 0), "mapped", 6);
    CHECK(link("/out/result", "/out/linked") == 0);
    create_file("/out/removed", "still open");
    CHECK(unlink("/out/removed") == 0);

    int large = create_file("/out/large", "");
    static uint32_t words[64 * KIB];
    for (uint32_t next = 0; next < 2 * MIB;) {
        for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
            words[i] = next++;
        CHECK(write(large, words, sizeof words) == sizeof words);
    }

    CHECK(mkdir("/out/many", 0755) == 0);
    for (unsigned i = 0; i < 1000; i++) {
        char path[32];
        if (i % 250 == 0)
            take_turn(i / 250);
        sprintf(path, "/out/many/%u", i);
        save(path, path);
    }

    /* Deeper than any path can name. */
    CHECK(mkdir("/out/deep", 0755) == 0);
    save("/out/deep/bottom", "reached");
    for (unsigned i = 0; i < 200; i++) {
        CHECK(mkdir("/out/above", 0755) == 0);
        CHECK(rename("/out/deep", "/out/above/a-folder-with-a-longer-name") == 0);
        CHECK(rename("/out/above", "/out/deep") == 0);
    }
}

int main(int argc, char *argv[])
{
    CHECK(argc == 2);
    save("/out/result", "42");
    create_file("/out/open", "never closed");
    if (strcmp(argv[1], "shapes") == 0) {
        leave_shapes();
        return 0;
    }
    if (strcmp(argv[1], "fault") == 0)
        __builtin_trap();
    if (strcmp(argv[1], "churn") == 0)
        churn();
    if (strcmp(argv[1], "hoard") == 0)
        hoard();
    else
        say_ready();
    disp_disable();
    for (;;)
        continue;
}
