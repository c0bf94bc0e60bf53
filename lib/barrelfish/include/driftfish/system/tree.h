/* Intrusive AVL trees. Each node has a key, which may repeat, and a weight; the first node of a
 * given weight is found in logarithmic time too. */
#ifndef DRIFTFISH_SYSTEM_TREE_H
#define DRIFTFISH_SYSTEM_TREE_H

#include <driftfish/system/tree_node.h>
#include <stddef.h>

DRIFTFISH_BEGIN_DECLS

typedef struct driftfish_tree tree_t;
typedef struct driftfish_tree_node tree_node_t;

/* Add a node whose key and weight are set, after any with the same key. */
void libos_tree_insert(tree_t *tree, tree_node_t *node);

/* The same without a search, if the node that follows it is known. */
void libos_tree_insert_before(tree_t *tree, tree_node_t *node, tree_node_t *next);

/* The same for an empty tree, and a node without weight. */
static inline void libos_tree_plant(tree_t *tree, tree_node_t *node)
{
    node->child[0] = node->child[1] = node->parent = NULL;
    node->weight = node->heaviest = 0;
    node->height = 1;
    tree->root = node;
}

/* Remove a node, whose height becomes 0. */
void libos_tree_remove(tree_t *tree, tree_node_t *node);

void libos_tree_set_weight(tree_node_t *node, uint64_t weight);

/* The node after this one, or NULL. */
tree_node_t *libos_tree_next(tree_node_t *node);

/* The first node, from `node` on, with at least this weight, or NULL. */
tree_node_t *libos_tree_next_heavy(tree_node_t *node, uint64_t weight);

/* The last node whose key is at most `key`, or NULL. */
static inline tree_node_t *libos_tree_floor(const tree_t *tree, uint64_t key)
{
    tree_node_t *found = NULL;
    for (tree_node_t *node = tree->root; node;) {
        if (node->key <= key) {
            found = node;
            node = node->child[1];
        } else {
            node = node->child[0];
        }
    }
    return found;
}

/* The first node whose key is at least `key`, or NULL. */
static inline tree_node_t *libos_tree_ceiling(const tree_t *tree, uint64_t key)
{
    tree_node_t *found = NULL;
    for (tree_node_t *node = tree->root; node;) {
        if (node->key >= key) {
            found = node;
            node = node->child[0];
        } else {
            node = node->child[1];
        }
    }
    return found;
}

DRIFTFISH_END_DECLS

#endif
