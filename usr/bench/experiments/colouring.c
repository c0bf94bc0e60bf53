/* colouring [LEVEL]: two RandomAccess instances on cores 0 and 1, which share a cache.
 *
 * The small table is at most half the cache, and the large one four times the small. They run
 * alone, then together, and then together with the cache divided between them by page colour: the
 * large table, which misses anyway, can then no longer evict the small one. */
#include "experiment.h"
#include "probe.h"
#include "updates.h"

#include <barrelfish/domain.h>
#include <driftfish/placement.h>
#include <stdatomic.h>

#define LARGE_TABLE_FACTOR 4
#define LARGE_TABLE_SHARE 4 /* it gets a quarter of the colours */
#define BATCHES_PER_TURN 16

enum { SMALL, LARGE, INSTANCES };

struct instance {
    const char *name;
    size_t bytes, first_colour, colours;
    void *memory;
    struct samples samples;
};

static size_t batches_per_sample;
static atomic_uint unprepared, unfinished;

static int run_instance(void *argument)
{
    struct instance *instance = argument;
    struct table table = table_start(instance->memory, instance->bytes);
    for (unprepared--; unprepared > 0;)
        __builtin_ia32_pause();

    instance->samples = (struct samples){0};
    for (bool more = true; more;) {
        uint64_t start = tsc_before();
        table_update(&table, batches_per_sample);
        more = samples_add(&instance->samples, (tsc_after() - start) / batches_per_sample);
    }

    /* The faster one keeps competing for the cache until the other has been measured too. */
    for (unfinished--; unfinished > 0; __builtin_ia32_pause())
        table_update(&table, BATCHES_PER_TURN);
    table_verify(&table);
    return 0;
}

static void run_together(struct instance instances[], unsigned count, const char *setting)
{
    struct thread *threads[INSTANCES];
    unprepared = unfinished = count;
    for (unsigned core = 0; core < count; core++)
        MUST(domain_thread_create_on(core, run_instance, &instances[core], &threads[core]));
    for (unsigned core = 0; core < count; core++)
        MUST(domain_thread_join(threads[core], NULL));
    for (unsigned i = 0; i < count; i++)
        report_samples(&instances[i].samples, BATCH_UNIT, "%s_%s", instances[i].name, setting);
}

/* The number of colours that the table's physical pages have. They must be in the given range. */
static size_t count_colours(const struct instance *instance, size_t all, size_t first, size_t count)
{
    bool *is_used = calloc(all, sizeof *is_used);
    VERIFY(is_used != NULL);
    size_t used = 0;
    for (size_t offset = 0; offset < instance->bytes; offset += BASE_PAGE_SIZE) {
        size_t colour =
            translate((char *)instance->memory + offset).physical / BASE_PAGE_SIZE % all;
        VERIFY(colour >= first && colour < first + count);
        used += !is_used[colour];
        is_used[colour] = true;
    }
    free(is_used);
    return used;
}

static void allocate(struct instance *instance, size_t all, size_t first, size_t count)
{
    if (instance->memory)
        MUST(vspace_unmap(instance->memory));
    MUST(vspace_map_coloured(&instance->memory, instance->bytes, all, first, count));
    VERIFY(count_colours(instance, all, first, count) == count);
}

int main(int argc, char *argv[])
{
    unsigned level = read_parameter(argc, argv, (struct parameter){"LEVEL", 2, 4, 3});
    struct cache_geometry cache;
    if (numa_max_core() == 0 || err_is_fail(cache_get_geometry(level, &cache)) ||
        cache.colours < LARGE_TABLE_SHARE) {
        report_note("it needs two cores, and a level %u cache that CPUID describes", level);
        return EXIT_SUCCESS;
    }
    MUST(spawn_span(1));

    size_t cache_bytes = cache.line_bytes * cache.ways * cache.sets;
    size_t small_bytes = BASE_PAGE_SIZE;
    while (2 * small_bytes <= cache_bytes / 2)
        small_bytes *= 2;
    batches_per_sample = DIVIDE_ROUND_UP(small_bytes / sizeof(uint64_t) * UPDATES_PER_WORD,
                                         UPDATES_PER_BATCH * SAMPLES);
    size_t border = cache.colours - cache.colours / LARGE_TABLE_SHARE;
    struct instance instances[INSTANCES] = {
        [SMALL] = {"small", small_bytes, .first_colour = 0, .colours = border},
        [LARGE] = {"large", LARGE_TABLE_FACTOR * small_bytes, .first_colour = border,
                   .colours = cache.colours - border},
    };
    report_value(cache_bytes / KIB, "KiB", "cache_size");

    for (struct instance *each = instances; each < instances + INSTANCES; each++) {
        allocate(each, cache.colours, 0, cache.colours);
        run_together(each, 1, "alone");
    }
    run_together(instances, INSTANCES, "together");

    for (struct instance *each = instances; each < instances + INSTANCES; each++) {
        allocate(each, cache.colours, each->first_colour, each->colours);
        report_value(each->colours, "colours", "%s_colours", each->name);
    }
    run_together(instances, INSTANCES, "coloured");
    return EXIT_SUCCESS;
}
