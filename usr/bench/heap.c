/* The heap: its common path, and three loads beside newlib's own allocator. */
#include "harness.h"
#include "newlib_heap.h"

#define THREADS 4
#define THREADTEST_BLOCKS 2000
#define SHBENCH_PLACES 2000
#define FRAGMENTATION_BLOCKS 40000
#define LOAD_SAMPLES 5

struct allocator {
    const char *name;
    void *(*allocate)(size_t bytes);
    void (*release)(void *block);
};

static const struct allocator allocators[] = {
    {"driftfish", malloc, free},
    {"newlib", newlib_malloc, newlib_free},
};

BENCHMARK(malloc_free)
{
    struct samples samples = {0};
    uint64_t start;
    do {
        start = timer_start();
        void *volatile block = malloc(64);
        free(block);
    } while (samples_add(&samples, timer_stop(start)));
    report("malloc_free", &samples, "ticks");
}

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return (uint32_t)(*state >> 33);
}

static void *marked_block(const struct allocator *allocator, size_t bytes)
{
    size_t *block = allocator->allocate(bytes);
    assert(block);
    *block = bytes;
    return block;
}

/* After Hoard's threadtest: allocate many blocks of one size, then free them all. Like the next
 * load, it returns how many blocks it allocated. */
static int threadtest(void *argument)
{
    const struct allocator *allocator = argument;
    size_t *blocks[THREADTEST_BLOCKS];
    for (int round = 0; round < 10; round++) {
        for (size_t i = 0; i < THREADTEST_BLOCKS; i++)
            blocks[i] = marked_block(allocator, 64);
        for (size_t i = 0; i < THREADTEST_BLOCKS; i++) {
            assert(*blocks[i] == 64);
            allocator->release(blocks[i]);
        }
    }
    return 10 * THREADTEST_BLOCKS;
}

/* After MicroQuill's shbench: sizes up to 1,000 bytes, mostly small, with mixed lifetimes. */
static int shbench(void *argument)
{
    const struct allocator *allocator = argument;
    void *blocks[SHBENCH_PLACES] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 10 * SHBENCH_PLACES; step++) {
        uint32_t random = next_random(&seed);
        void **place = &blocks[random % SHBENCH_PLACES];
        allocator->release(*place);
        *place =
            marked_block(allocator, sizeof(size_t) + ((random >> 11) % 992 >> (random >> 28) % 4));
    }
    for (size_t i = 0; i < SHBENCH_PLACES; i++)
        allocator->release(blocks[i]);
    return 10 * SHBENCH_PLACES;
}

static void report_for(const char *load, const struct allocator *allocator, struct samples *samples,
                       const char *unit)
{
    char name[64];
    snprintf(name, sizeof name, "heap_loads/%s/%s", load, allocator->name);
    report(name, samples, unit);
}

/* The cost of a block's allocation and release, with the load's own work. */
static void measure_load(const char *name, thread_func_t load, const struct allocator *allocator)
{
    struct samples samples = {0};
    while (samples.count < LOAD_SAMPLES) {
        struct thread *threads[THREADS];
        uint64_t blocks = 0;
        uint64_t start = timer_start();
        for (size_t i = 0; i < THREADS; i++)
            MUST(domain_thread_create_on(0, load, (void *)allocator, &threads[i]));
        for (size_t i = 0; i < THREADS; i++) {
            int count;
            MUST(thread_join(threads[i], &count));
            blocks += count;
        }
        samples_add(&samples, per_operation(timer_stop(start), blocks));
    }
    report_for(name, allocator, &samples, "ticks");
}

static genpaddr_t free_memory(void)
{
    genpaddr_t available;
    MUST(ram_available(&available, NULL));
    return available;
}

/* What the system has lost, as a share of what the program holds. */
static void report_footprint(const char *phase, const struct allocator *allocator,
                             genpaddr_t free_before, size_t held)
{
    struct samples samples = {.count = 1, .values = {(free_before - free_memory()) * 100 / held}};
    report_for(phase, allocator, &samples, "percent");
}

/* Fill the heap with blocks of mixed sizes, free nine in ten at random, and fill it again. */
static void measure_fragmentation(const struct allocator *allocator)
{
    size_t **blocks = calloc(FRAGMENTATION_BLOCKS, sizeof *blocks);
    assert(blocks);
    genpaddr_t before = free_memory();
    uint64_t seed = 1;
    size_t held = 0;
    for (int fill = 0; fill < 2; fill++) {
        for (size_t i = 0; i < FRAGMENTATION_BLOCKS; i++) {
            if (blocks[i])
                continue;
            size_t limit = 16UL << next_random(&seed) % 10;
            blocks[i] = marked_block(allocator, sizeof(size_t) + next_random(&seed) % limit);
            held += *blocks[i];
        }
        report_footprint(fill ? "footprint_refilled" : "footprint_full", allocator, before, held);
        size_t peak = held;
        for (size_t i = 0; i < FRAGMENTATION_BLOCKS; i++) {
            if (fill == 0 && next_random(&seed) % 10 == 0)
                continue;
            held -= *blocks[i];
            allocator->release(blocks[i]);
            blocks[i] = NULL;
        }
        report_footprint(fill ? "footprint_freed" : "footprint_thinned", allocator, before, peak);
    }
    free(blocks);
}

BENCHMARK_WITH(heap_loads, ONE_ROUND)
{
    for (size_t i = 0; i < ARRAY_LENGTH(allocators); i++) {
        measure_fragmentation(&allocators[i]);
        measure_load("threadtest", threadtest, &allocators[i]);
        measure_load("shbench", shbench, &allocators[i]);
    }
}
