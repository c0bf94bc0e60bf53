/* The library's weighted AVL trees. */
#include "fixture.h"
#include <driftfish/system/tree.h>

#include <stdlib.h>
#include <sys/param.h>

#define NODES 200
#define CHANGES 20000

static void check_node(const tree_node_t *node)
{
    uint32_t heights[2] = {0, 0};
    uint64_t heaviest = node->weight;
    for (int side = 0; side < 2; side++) {
        const tree_node_t *child = node->child[side];
        if (!child)
            continue;
        assert_ptr_equal(child->parent, node);
        heights[side] = child->height;
        heaviest = MAX(heaviest, child->heaviest);
    }
    assert_true(heights[0] <= heights[1] + 1 && heights[1] <= heights[0] + 1);
    assert_int_equal(node->height, MAX(heights[0], heights[1]) + 1);
    assert_int_equal(node->heaviest, heaviest);
}

TEST(a_tree_stays_ordered_balanced_and_weighed_through_random_changes)
{
    static tree_node_t nodes[NODES];
    tree_t tree = {NULL};
    srandom(1);
    for (int change = 0; change < CHANGES; change++) {
        tree_node_t *node = &nodes[random() % NODES];
        uint64_t weight = random() % 2 ? random() % 1000 : 0;
        if (node->height == 0) {
            *node = (tree_node_t){.key = (uint64_t)(node - nodes), .weight = weight};
            tree_node_t *next = libos_tree_ceiling(&tree, node->key);
            if (next && random() % 2)
                libos_tree_insert_before(&tree, node, next);
            else
                libos_tree_insert(&tree, node);
        } else if (random() % 3) {
            libos_tree_remove(&tree, node);
        } else {
            libos_tree_set_weight(node, weight);
        }

        tree_node_t *next = libos_tree_ceiling(&tree, 0);
        for (node = nodes; node < nodes + NODES; node++) {
            if (node->height == 0)
                continue;
            assert_ptr_equal(node, next);
            check_node(node);
            next = libos_tree_next(node);
        }
        assert_null(next);
    }
}
