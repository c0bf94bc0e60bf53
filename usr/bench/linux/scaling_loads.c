/* Linux's nearest equivalents of the loads that are particular to Driftfish. */
#include "memory.h"

#include "../scaling/portable/load.h"
#include <fcntl.h>
#include <sys/stat.h>

/* Memory that is taken but neither mapped nor zeroed: fallocate() in a file of the worker's own. */

static int store;

static void open_store(void)
{
    store = memfd_create("blocks", 0);
    CHECK(store >= 0);
}

static void change_blocks(int mode, size_t expected_bytes)
{
    struct stat status;
    for (off_t i = 0; i < BLOCKS; i++)
        CHECK(fallocate(store, mode, i * (off_t)BLOCK_BYTES, BLOCK_BYTES) == 0);
    CHECK(fstat(store, &status) == 0 && (size_t)status.st_blocks * S_BLKSIZE == expected_bytes);
}

static void take_and_return(void)
{
    for (int round = 0; round < BLOCK_ROUNDS; round++) {
        change_blocks(0, BLOCKS * BLOCK_BYTES);
        change_blocks(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0);
    }
}

const struct load memory_load = {
    .prepare = open_store, .run = take_and_return, .bytes = BLOCKS * BLOCK_BYTES};

/* The kernel is free to use huge pages. */
static void use_large_memory(void)
{
    char *memory[LARGE_BLOCKS];
    for (int i = 0; i < LARGE_BLOCKS; i++) {
        memory[i] = mmap(NULL, LARGE_BLOCK_BYTES, READ_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        CHECK(memory[i] != MAP_FAILED);
        touch_fresh_pages(memory[i], LARGE_BLOCK_BYTES);
    }
    for (int i = 0; i < LARGE_BLOCKS; i++)
        CHECK(munmap(memory[i], LARGE_BLOCK_BYTES) == 0);
}

const struct load large_memory_load = {.run = use_large_memory,
                                       .bytes = LARGE_BLOCKS * LARGE_BLOCK_BYTES};

/* A name is a symbolic link, in one folder with all the others. */

static char own_name[32];
static ssize_t name_length;

static void register_name(void)
{
    name_length = snprintf(own_name, sizeof own_name, "name.%u", worker_number());
    CHECK(chdir("..") == 0 && symlink(own_name, own_name) == 0);
}

static void look_name_up(void)
{
    for (int i = 0; i < LOOKUPS; i++) {
        char value[sizeof own_name];
        CHECK(readlink(own_name, value, sizeof value) == name_length);
        CHECK(memcmp(value, own_name, name_length) == 0);
    }
}

const struct load names_load = {.prepare = register_name, .run = look_name_up};

static char *true_path;

static void find_true(void)
{
    true_path = path_of_true();
}

static void spawn_and_await(void)
{
    for (int i = 0; i < SPAWNS; i++)
        CHECK(spawn_and_wait(true_path));
}

const struct load spawn_load = {.prepare = find_true, .run = spawn_and_await};
