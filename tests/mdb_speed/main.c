/* The mapping database on the host, in nanoseconds of processor time, beside two alternatives.
 *
 * Each operation runs in batches on random capabilities, and its best batch counts. A mix is the
 * sum weighted by the frequencies in Gerber's thesis. The argument is the largest size to try. */
#include "index.h"

#include "../host/host.h"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SMALLEST 256UL
#define LARGEST (1UL << 20)

/* Capabilities come in families: RAM, 13 Frames made from it, and copies of two of those. */
#define FAMILY 16
#define FAMILY_COPIES 2

/* A pass removes a sixteenth of the capabilities at most, then puts them back. */
#define PASS_MAX 4096UL
#define SAMPLE_OPERATIONS 32768UL
#define LINEAR_SAMPLE_STEPS (1UL << 23)
#define SAMPLES 7

static const char *const operation_names[OPERATIONS] = {"insert",   "remove",   "next", "copies",
                                                        "ancestor", "descend.", "range"};
static const double boot_mix[OPERATIONS] = {28.0, 17.7, 11.0, 18.1, 7.1, 15.4, 2.7};
static const double process_mix[OPERATIONS] = {19.9, 19.3, 7.7, 19.8, 12.4, 18.4, 2.5};

static const struct index *const indexes[] = {&mdb_index, &red_black_index, &list_index};
#define INDEXES ARRAY_LENGTH(indexes)

char *platform_memory;

struct contestant {
    const struct index *index;
    struct item *items;
    double best[OPERATIONS];
};

static size_t *order;
static uint64_t seed;

static void shuffle_front(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = i + host_random(&seed, size - i);
        size_t kept = order[i];
        order[i] = order[other];
        order[other] = kept;
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Items ascend by key, but lie anywhere in memory. */
static void populate(struct contestant *contestant, char *memory, size_t size)
{
    struct item *items = contestant->items;
    for (size_t i = 0; i < size; i++) {
        size_t member = i % FAMILY;
        bool is_copy = member >= FAMILY - FAMILY_COPIES;
        genpaddr_t base = (i - (is_copy ? FAMILY_COPIES : 0) + 1) * BASE_PAGE_SIZE;
        items[i] = (struct item){memory + order[i] * sizeof(struct slot),
                                 base,
                                 base + (member == 0 ? FAMILY : 1) * BASE_PAGE_SIZE,
                                 member == 0 ? ObjType_RAM : ObjType_Frame,
                                 false,
                                 NULL};
        if (is_copy) {
            items[i].twin = &items[i - FAMILY_COPIES];
            items[i - FAMILY_COPIES].twin = &items[i];
        }
    }
    contestant->index->clear();
    for (size_t i = 0; i < size; i++) {
        /* A list fills in linear time only from its end. */
        struct item *item =
            &items[contestant->index->is_linear ? size - 1 - i : order[(i * 7 + 3) % size]];
        contestant->index->run[INSERT](item);
        item->is_present = true;
    }
}

/* Returns the sum of the results. */
static uint64_t run_pass(const struct contestant *contestant, enum operation operation,
                         size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        struct item *item = &contestant->items[order[i]];
        sum += contestant->index->run[operation](item);
        item->is_present = operation != REMOVE;
    }
    return sum;
}

/* What reading the clock adds to a pass. */
static double clock_cost(void)
{
    double least = 1e9;
    for (unsigned i = 0; i < 1000; i++) {
        double start = now();
        double took = now() - start;
        least = took < least ? took : least;
    }
    return least;
}

static void take_sample(struct contestant *contestant, size_t size, double overhead)
{
    size_t total = SAMPLE_OPERATIONS;
    if (contestant->index->is_linear && LINEAR_SAMPLE_STEPS / size < total)
        total = LINEAR_SAMPLE_STEPS / size;
    for (enum operation operation = REMOVE; operation < OPERATIONS; operation++) {
        size_t count = operation == REMOVE ? size / 16 : size;
        count = count < PASS_MAX ? count : PASS_MAX;
        count = count < total ? count : total;
        double took[OPERATIONS] = {0};
        for (size_t done = 0; done < total; done += count) {
            shuffle_front(count, size);
            double start = now();
            run_pass(contestant, operation, count);
            double middle = now();
            took[operation] += middle - start - overhead;
            if (operation == REMOVE) {
                run_pass(contestant, INSERT, count);
                took[INSERT] += now() - middle - overhead;
            }
        }
        for (unsigned i = 0; i < OPERATIONS; i++) {
            double each = took[i] / (double)total;
            if (each > 0 && (contestant->best[i] == 0 || each < contestant->best[i]))
                contestant->best[i] = each;
        }
    }
}

static bool all_agree(const struct contestant *contestants, size_t size)
{
    shuffle_front(size, size);
    for (enum operation operation = SUCCESSOR; operation < OPERATIONS; operation++) {
        for (unsigned i = 1; i < INDEXES; i++) {
            size_t count = indexes[i]->is_linear && LINEAR_SAMPLE_STEPS / size < size
                               ? LINEAR_SAMPLE_STEPS / size
                               : size;
            if (run_pass(&contestants[i], operation, count) !=
                run_pass(contestants, operation, count))
                return false;
        }
    }
    return true;
}

static void print_row(const struct contestant *contestant, size_t size)
{
    double boot = 0, processes = 0;
    printf("%8zu %-9s", size, contestant->index->name);
    for (unsigned i = 0; i < OPERATIONS; i++) {
        printf(" %9.0f", contestant->best[i]);
        boot += contestant->best[i] * boot_mix[i] / 100;
        processes += contestant->best[i] * process_mix[i] / 100;
    }
    printf(" %9.1f %9.1f\n", boot, processes);
}

static bool compete(size_t size)
{
    /* Slot number 0 means "none", so the first slot stays unused. */
    platform_memory =
        aligned_alloc(sizeof(struct slot), (INDEXES * size + 1) * sizeof(struct slot));
    struct item *items = calloc(INDEXES * size, sizeof *items);
    order = calloc(size, sizeof *order);
    if (!platform_memory || !items || !order) {
        fprintf(stderr, "mdb-speed: out of memory\n");
        exit(EXIT_FAILURE);
    }
    for (size_t i = 0; i < size; i++)
        order[i] = i;
    shuffle_front(size, size);
    struct contestant contestants[INDEXES];
    for (unsigned i = 0; i < INDEXES; i++) {
        contestants[i] = (struct contestant){.index = indexes[i], .items = items + i * size};
        populate(&contestants[i], platform_memory + (1 + i * size) * sizeof(struct slot), size);
    }

    double overhead = clock_cost();
    for (unsigned sample = 0; sample < SAMPLES * INDEXES; sample++) {
        if (!indexes[sample % INDEXES]->is_linear || sample < INDEXES)
            take_sample(&contestants[sample % INDEXES], size, overhead);
    }
    for (unsigned i = 0; i < INDEXES; i++)
        print_row(&contestants[i], size);
    bool agree = all_agree(contestants, size);
    free(platform_memory);
    free(items);
    free(order);
    return agree;
}

int main(int argc, char **argv)
{
    size_t largest = argc > 1 ? strtoul(argv[1], NULL, 10) : LARGEST;
    if (argc > 2 || largest < SMALLEST || largest > LARGEST) {
        fprintf(stderr, "usage: mdb-speed [%lu..%lu]\n", SMALLEST, LARGEST);
        return 2;
    }
    printf("%8s %-9s", "size", "index");
    for (unsigned i = 0; i < OPERATIONS; i++)
        printf(" %9s", operation_names[i]);
    printf(" %9s %9s\n", "boot", "processes");
    for (size_t size = SMALLEST; size <= largest; size *= 16) {
        if (!compete(size)) {
            fprintf(stderr, "mdb-speed: the indexes disagree at size %zu\n", size);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
