/* AVL trees with parent links, augmented with each subtree's largest weight. */
#include "tree.h"

#include <stdbool.h>

static inline uint32_t height_of(const tree_node_t *node)
{
    return node ? node->height : 0;
}

static inline uint64_t heaviest_under(const tree_node_t *node)
{
    uint64_t heaviest = node->weight;
    if (node->child[0] && node->child[0]->heaviest > heaviest)
        heaviest = node->child[0]->heaviest;
    if (node->child[1] && node->child[1]->heaviest > heaviest)
        heaviest = node->child[1]->heaviest;
    return heaviest;
}

static inline void summarise(tree_node_t *node)
{
    uint32_t left = height_of(node->child[0]);
    uint32_t right = height_of(node->child[1]);
    node->height = (left > right ? left : right) + 1;
    node->heaviest = heaviest_under(node);
}

/* Hang `replacement`, which may be NULL, where `node` hangs. */
static inline void replace(tree_t *tree, const tree_node_t *node, tree_node_t *replacement)
{
    tree_node_t *parent = node->parent;
    if (parent)
        parent->child[parent->child[1] == node] = replacement;
    else
        tree->root = replacement;
    if (replacement)
        replacement->parent = parent;
}

static inline void adopt(tree_node_t *parent, int side, tree_node_t *child)
{
    parent->child[side] = child;
    if (child)
        child->parent = parent;
}

/* Lift the child on `side` above `node`, and return it. */
static tree_node_t *rotate(tree_t *tree, tree_node_t *node, int side)
{
    tree_node_t *lifted = node->child[side];
    replace(tree, node, lifted);
    adopt(node, side, lifted->child[!side]);
    adopt(lifted, !side, node);
    summarise(node);
    summarise(lifted);
    return lifted;
}

/* Restore balance and summaries from `node` upwards, until a subtree looks as it did. */
static void retrace(tree_t *tree, tree_node_t *node)
{
    for (; node; node = node->parent) {
        uint32_t old_height = node->height;
        uint64_t old_heaviest = node->heaviest;
        int lean = (int)height_of(node->child[1]) - (int)height_of(node->child[0]);
        if (lean < -1 || lean > 1) {
            int side = lean > 0;
            tree_node_t *taller = node->child[side];
            if (height_of(taller->child[!side]) > height_of(taller->child[side]))
                rotate(tree, taller, !side);
            node = rotate(tree, node, side);
        } else {
            summarise(node);
        }
        if (node->height == old_height && node->heaviest == old_heaviest)
            return;
    }
}

static void reweigh(tree_node_t *node)
{
    for (; node; node = node->parent) {
        uint64_t heaviest = heaviest_under(node);
        if (heaviest == node->heaviest)
            return;
        node->heaviest = heaviest;
    }
}

static tree_node_t *leftmost(tree_node_t *node)
{
    while (node->child[0])
        node = node->child[0];
    return node;
}

/* The nearest ancestor that comes after `node`, or NULL. */
static tree_node_t *later_ancestor(tree_node_t *node)
{
    while (node->parent && node->parent->child[1] == node)
        node = node->parent;
    return node->parent;
}

void libos_tree_insert(tree_t *tree, tree_node_t *node)
{
    tree_node_t *parent = NULL;
    tree_node_t **link = &tree->root;
    while (*link) {
        parent = *link;
        link = &parent->child[node->key >= parent->key];
    }
    node->child[0] = node->child[1] = NULL;
    node->parent = parent;
    node->height = 1;
    node->heaviest = node->weight;
    *link = node;
    retrace(tree, parent);
}

/* Put a node's successor in its place, with its summaries, so that retracing sees what changed. */
static void promote_successor(tree_t *tree, tree_node_t *node)
{
    tree_node_t *successor = leftmost(node->child[1]);
    tree_node_t *shortened = successor;
    if (successor->parent != node) {
        shortened = successor->parent;
        adopt(shortened, 0, successor->child[1]);
        adopt(successor, 1, node->child[1]);
    }
    adopt(successor, 0, node->child[0]);
    replace(tree, node, successor);
    successor->height = node->height;
    successor->heaviest = node->heaviest;
    retrace(tree, shortened);
    reweigh(successor);
}

void libos_tree_remove(tree_t *tree, tree_node_t *node)
{
    if (node->child[0] && node->child[1]) {
        promote_successor(tree, node);
    } else {
        replace(tree, node, node->child[0] ? node->child[0] : node->child[1]);
        retrace(tree, node->parent);
    }
    node->height = 0;
}

void libos_tree_set_weight(tree_node_t *node, uint64_t weight)
{
    node->weight = weight;
    reweigh(node);
}

tree_node_t *libos_tree_next(tree_node_t *node)
{
    return node->child[1] ? leftmost(node->child[1]) : later_ancestor(node);
}

static bool holds_weight(const tree_node_t *subtree, uint64_t weight)
{
    return subtree && subtree->heaviest >= weight;
}

tree_node_t *libos_tree_next_heavy(tree_node_t *node, uint64_t weight)
{
    while (node && node->weight < weight) {
        if (holds_weight(node->child[1], weight)) {
            node = node->child[1];
            while (holds_weight(node->child[0], weight))
                node = node->child[0];
        } else {
            node = later_ancestor(node);
        }
    }
    return node;
}
