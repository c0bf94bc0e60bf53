/* libbsd's red-black tree, with each subtree's largest end kept through its RB_AUGMENT hook. */
#include "index.h"

struct node;
static void augment(struct node *node);
#define RB_AUGMENT(node) augment(node)
#include <bsd/sys/tree.h>

struct node {
    struct plain_key key;
    genpaddr_t max_end;
    RB_ENTRY(node) links;
};

_Static_assert(sizeof(struct node) == sizeof(struct slot), "a node is as large as a slot");

static RB_HEAD(tree, node) tree;

static int compare(const struct node *a, const struct node *b)
{
    int order = plain_compare(&a->key, &b->key);
    return order ? order : (a > b) - (a < b);
}

static bool reaches_past(const struct node *node, genpaddr_t address)
{
    return node && node->max_end > address;
}

static void augment(struct node *node)
{
    for (; node; node = RB_PARENT(node, links)) {
        genpaddr_t end = node->key.end;
        if (reaches_past(RB_LEFT(node, links), end))
            end = RB_LEFT(node, links)->max_end;
        if (reaches_past(RB_RIGHT(node, links), end))
            end = RB_RIGHT(node, links)->max_end;
        if (end == node->max_end)
            return;
        node->max_end = end;
    }
}

/* NOLINTNEXTLINE: libbsd's code */
RB_GENERATE_INTERNAL(tree, node, links, compare, static __attribute__((unused)))

static void clear(void)
{
    RB_INIT(&tree);
}

static uint64_t insert(const struct item *item)
{
    struct node *node = item->memory;
    node->key = (struct plain_key){item->base, item->end, item->type};
    node->max_end = item->end;
    RB_INSERT(tree, &tree, node);
    return 0;
}

static uint64_t remove_item(const struct item *item)
{
    RB_REMOVE(tree, &tree, item->memory);
    return 0;
}

static bool is_copy(const struct node *node, const struct node *other)
{
    return other && plain_compare(&node->key, &other->key) == 0;
}

static const struct node *next_other(struct node *node)
{
    struct node *next = RB_NEXT(tree, &tree, node);
    while (is_copy(node, next))
        next = RB_NEXT(tree, &tree, next);
    return next;
}

static uint64_t successor(const struct item *item)
{
    const struct node *next = next_other(item->memory);
    return next ? next->key.base : 0;
}

static uint64_t has_copies(const struct item *item)
{
    struct node *node = item->memory;
    return is_copy(node, RB_NEXT(tree, &tree, node)) || is_copy(node, RB_PREV(tree, &tree, node));
}

/* The same search as mdb_find_before(). */
static inline const struct node *find_before(const struct plain_key *key, genpaddr_t address)
{
    const struct node *last = NULL;
    for (const struct node *node = RB_ROOT(&tree); reaches_past(node, address);) {
        if (plain_compare(key, &node->key) <= 0) {
            node = RB_LEFT(node, links);
            continue;
        }
        if (node->key.end > address || reaches_past(RB_LEFT(node, links), address))
            last = node;
        node = RB_RIGHT(node, links);
    }
    if (last == NULL || last->key.end > address)
        return last;
    for (const struct node *node = RB_LEFT(last, links); node;) {
        if (reaches_past(RB_RIGHT(node, links), address))
            node = RB_RIGHT(node, links);
        else if (node->key.end > address)
            return node;
        else
            node = RB_LEFT(node, links);
    }
    return NULL;
}

static uint64_t has_ancestor(const struct item *item)
{
    const struct node *node = item->memory;
    return find_before(&node->key, node->key.base) != NULL;
}

static uint64_t has_descendants(const struct item *item)
{
    const struct node *next = next_other(item->memory);
    return next && next->key.base < item->end;
}

static uint64_t range_query(const struct item *item)
{
    const struct plain_key first_after = {item->base + RANGE_QUERY_BYTES, UINT64_MAX, 0};
    const struct node *last = find_before(&first_after, item->base);
    return last ? last->key.base : 0;
}

const struct index red_black_index = {
    "red-black",
    false,
    clear,
    {insert, remove_item, successor, has_copies, has_ancestor, has_descendants, range_query}};
