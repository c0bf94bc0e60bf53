/* AVL trees with parent links, augmented with each subtree's largest weight. */
#include <driftfish/system/tree.h>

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

/* Level a node whose child on `side` is two higher than the other. Returns what takes its place. */
static tree_node_t *level_out(tree_t *tree, tree_node_t *node, int side)
{
    tree_node_t *taller = node->child[side];
    if (height_of(taller->child[!side]) > height_of(taller->child[side]))
        rotate(tree, taller, !side);
    return rotate(tree, node, side);
}

/* The subtree of `node` has become higher by one. */
static inline void balance_grown(tree_t *tree, tree_node_t *node)
{
    for (tree_node_t *parent; (parent = node->parent) && parent->height == node->height;) {
        int side = parent->child[1] == node;
        if (height_of(parent->child[!side]) + 1 < node->height) {
            level_out(tree, parent, side);
            return;
        }
        parent->height++;
        node = parent;
    }
}

/* A subtree just below `node` has become lower by one. */
static void balance_shrunk(tree_t *tree, tree_node_t *node)
{
    for (; node; node = node->parent) {
        uint32_t left = height_of(node->child[0]), right = height_of(node->child[1]);
        uint32_t old_height = node->height;
        if (left == right)
            node->height = left + 1;
        else if (left > right + 1 || right > left + 1)
            node = level_out(tree, node, right > left);
        if (node->height == old_height)
            return;
    }
}

/* Something under `node` now has this weight. */
static void note_weight(tree_node_t *node, uint64_t weight)
{
    for (; node && node->heaviest < weight; node = node->parent)
        node->heaviest = weight;
}

/* Something under `node` may have become lighter. */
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

static inline void add_leaf(tree_t *tree, tree_node_t *parent, tree_node_t **link,
                            tree_node_t *node)
{
    node->child[0] = node->child[1] = NULL;
    node->parent = parent;
    node->height = 1;
    node->heaviest = node->weight;
    *link = node;
    note_weight(parent, node->weight);
    balance_grown(tree, node);
}

void libos_tree_insert(tree_t *tree, tree_node_t *node)
{
    tree_node_t *parent = NULL;
    tree_node_t **link = &tree->root;
    while (*link) {
        parent = *link;
        link = &parent->child[node->key >= parent->key];
    }
    add_leaf(tree, parent, link, node);
}

void libos_tree_insert_before(tree_t *tree, tree_node_t *node, tree_node_t *next)
{
    tree_node_t *parent = next;
    tree_node_t **link = &next->child[0];
    while (*link) {
        parent = *link;
        link = &parent->child[1];
    }
    add_leaf(tree, parent, link, node);
}

/* Put a node's successor in its place, with its summaries, so that the repair sees what changed. */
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
    reweigh(shortened);
    reweigh(successor);
    balance_shrunk(tree, shortened);
}

void libos_tree_remove(tree_t *tree, tree_node_t *node)
{
    if (node->child[0] && node->child[1]) {
        promote_successor(tree, node);
    } else {
        replace(tree, node, node->child[0] ? node->child[0] : node->child[1]);
        if (node->weight != 0)
            reweigh(node->parent);
        balance_shrunk(tree, node->parent);
    }
    node->height = 0;
}

void libos_tree_set_weight(tree_node_t *node, uint64_t weight)
{
    node->weight = weight;
    if (weight > node->heaviest)
        note_weight(node, weight);
    else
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
