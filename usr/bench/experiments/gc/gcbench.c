/* gcbench [DEPTH]: GCBench, after Ellis, Kovac and Boehm, on the incremental Boehm collector.
 *
 * While one binary tree of DEPTH and an array stay alive, it builds and drops trees of several
 * sizes, top-down and bottom-up. Building top-down stores new nodes into old ones, so a write that
 * the barrier misses frees a live node, which the walk over each finished tree then finds. */
#include "../experiment.h"
#include "platform.h"

#include <barrelfish/spawn_client.h>
#include <gc.h>

#define LEAST_DEPTH 4
#define MOST_DEPTH 24
#define STRETCH_DEPTH 2 /* more than DEPTH */

struct node {
    struct node *left, *right;
    uint32_t depth, tree;
};

static const char *const barrier_names[] = {
    [BARRIER_FAULTS] = "faults", [BARRIER_DIRTY_BITS] = "dirty"};
static uint64_t checking_ticks;

static size_t nodes_of(unsigned depth)
{
    return (2UL << depth) - 1;
}

static void *must_have(void *object)
{
    if (object == NULL)
        USER_PANIC("the collector has run out of memory");
    return object;
}

static struct node *new_node(unsigned depth, uint32_t tree, struct node *left, struct node *right)
{
    struct node *node = must_have(GC_MALLOC(sizeof *node));
    *node = (struct node){left, right, depth, tree};
    return node;
}

static void populate(struct node *node)
{
    if (node->depth == 0)
        return;
    node->left = new_node(node->depth - 1, node->tree, NULL, NULL);
    node->right = new_node(node->depth - 1, node->tree, NULL, NULL);
    populate(node->left);
    populate(node->right);
}

static struct node *top_down(unsigned depth, uint32_t tree)
{
    struct node *root = new_node(depth, tree, NULL, NULL);
    populate(root);
    return root;
}

static struct node *bottom_up(unsigned depth, uint32_t tree)
{
    if (depth == 0)
        return new_node(0, tree, NULL, NULL);
    struct node *left = bottom_up(depth - 1, tree);
    return new_node(depth, tree, left, bottom_up(depth - 1, tree));
}

static bool is_intact(const struct node *node, unsigned depth, uint32_t tree)
{
    if (node == NULL || node->depth != depth || node->tree != tree)
        return false;
    if (depth == 0)
        return node->left == NULL && node->right == NULL;
    return is_intact(node->left, depth - 1, tree) && is_intact(node->right, depth - 1, tree);
}

static void check_tree(const struct node *root, unsigned depth, uint32_t tree)
{
    uint64_t start = tsc_before();
    VERIFY(is_intact(root, depth, tree));
    checking_ticks += tsc_after() - start;
}

/* Not inlined, so that its variables lie below the stack bottom that the collector is given. */
__attribute__((noinline)) static void run_workload(unsigned depth)
{
    assert(depth <= MOST_DEPTH);
    uint32_t tree = 1;
    check_tree(bottom_up(depth + STRETCH_DEPTH, tree), depth + STRETCH_DEPTH, tree);

    uint32_t lasting_number = ++tree;
    struct node *lasting = top_down(depth, lasting_number);
    size_t elements = 4 * nodes_of(depth);
    double *array = must_have(GC_MALLOC_ATOMIC(elements * sizeof *array));
    for (size_t i = 0; i < elements / 2; i++)
        array[i] = 1.0 / (double)(i + 1);

    for (unsigned size = LEAST_DEPTH; size <= depth; size += 2) {
        size_t trees = 2 * nodes_of(depth + STRETCH_DEPTH) / nodes_of(size);
        for (size_t i = 0; i < 2 * trees; i++) {
            tree++;
            check_tree(i < trees ? top_down(size, tree) : bottom_up(size, tree), size, tree);
        }
    }

    check_tree(lasting, depth, lasting_number);
    uint64_t start = tsc_before();
    for (size_t i = 0; i < elements / 2; i++)
        VERIFY(array[i] == 1.0 / (double)(i + 1));
    checking_ticks += tsc_after() - start;
}

static void measure(enum write_barrier barrier, unsigned depth)
{
    collector_start(barrier, __builtin_frame_address(0));
    uint64_t start = tsc_before();
    run_workload(depth);
    uint64_t ticks = tsc_after() - start - checking_ticks;

    VERIFY(collector_writes_seen() > 0);
    VERIFY(GC_get_heap_size() < GC_get_total_bytes() / 2);
    const char *name = barrier_names[barrier];
    report_value(ticks, "ticks", "gc_%s", name);
    report_value(GC_get_gc_no(), "collections", "gc_%s_collections", name);
    report_value(GC_get_heap_size() / KIB, "KiB", "gc_%s_heap", name);
    report_value(collector_writes_seen(), barrier == BARRIER_FAULTS ? "faults" : "pages",
                 "gc_%s_writes", name);
}

/* A collector keeps its barrier for life, so each gets a domain: gcbench --BARRIER [DEPTH]. */
static bool measure_apart(enum write_barrier barrier, char *argv[])
{
    char option[16];
    struct capref domain;
    uint8_t status;
    snprintf(option, sizeof option, "--%s", barrier_names[barrier]);
    MUST(spawn_program(disp_get_core_id(), argv[0], (char *[]){argv[0], option, argv[1], NULL},
                       NULL, SPAWN_FLAGS_DEFAULT, &domain));
    MUST(spawn_wait(domain, &status, false));
    return status == EXIT_SUCCESS;
}

int main(int argc, char *argv[])
{
    struct parameter depth = {"DEPTH", .least = 10, .most = MOST_DEPTH, .usual = 14};
    for (size_t barrier = 0; barrier < ARRAY_LENGTH(barrier_names) && argc > 1; barrier++) {
        if (strncmp(argv[1], "--", 2) == 0 && strcmp(argv[1] + 2, barrier_names[barrier]) == 0) {
            measure(barrier, read_parameter(argc - 1, argv + 1, depth));
            return EXIT_SUCCESS;
        }
    }
    read_parameter(argc, argv, depth);
    bool passed = measure_apart(BARRIER_FAULTS, argv) && measure_apart(BARRIER_DIRTY_BITS, argv);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
