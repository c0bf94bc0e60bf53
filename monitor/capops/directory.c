/* A change first cuts the entries at the edges of its range, and afterwards joins those that have
 * become alike. */
#include "capops/directory.h"

/* A full directory merges the narrowest of this many pairs, and looks at the next ones next time.
 */
#define MERGE_CANDIDATES 8

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared */
#define FOR_EACH_BELOW(entry, first, limit)                                           \
    for (struct directory_entry *entry = (first); entry && entry->node.key < (limit); \
         entry = directory_next(entry))
/* NOLINTEND(bugprone-macro-parentheses) */

void directory_init(struct directory *directory, unsigned limit)
{
    directory->count = 1;
    directory->limit = limit;
    directory->merged_at = 0;
    directory->free = NULL;
    directory->unused = &directory->entries[1];
    directory->entries[0] = (struct directory_entry){0};
    libos_tree_plant(&directory->tree, &directory->entries[0].node);
}

/* The entry that starts at an address, cut from the one around it if need be. */
static struct directory_entry *cut_at(struct directory *directory, struct directory_entry *around,
                                      genpaddr_t address)
{
    if (around->node.key == address)
        return around;
    struct directory_entry *entry = directory->free;
    if (entry)
        directory->free = entry->next_free;
    else
        entry = directory->unused++;
    entry->node.key = address;
    entry->node.weight = 0;
    entry->cores = around->cores;
    libos_tree_insert(&directory->tree, &entry->node);
    directory->count++;
    return entry;
}

static void drop(struct directory *directory, struct directory_entry *entry)
{
    libos_tree_remove(&directory->tree, &entry->node);
    entry->next_free = directory->free;
    directory->free = entry;
    directory->count--;
}

/* Merge two neighbours that together span little, so that few addresses list a core needlessly. */
static void merge_some_pair(struct directory *directory)
{
    struct directory_entry *entry = directory_entry_at(directory, directory->merged_at);
    struct directory_entry *best = directory_entry_at(directory, 0);
    gensize_t best_span = UINT64_MAX;
    for (unsigned i = 0; i < MERGE_CANDIDATES; i++) {
        struct directory_entry *next = directory_next(entry);
        const struct directory_entry *after = next ? directory_next(next) : NULL;
        if (after && after->node.key - entry->node.key < best_span) {
            best = entry;
            best_span = after->node.key - entry->node.key;
        }
        entry = after ? next : directory_entry_at(directory, 0);
    }
    directory->merged_at = entry->node.key;
    struct directory_entry *second = directory_next(best);
    coreset_add_all(&best->cores, &second->cores);
    drop(directory, second);
}

/* Give a range entries of its own, and return the first. */
static struct directory_entry *set_apart(struct directory *directory, struct address_range range)
{
    cut_at(directory, directory_entry_at(directory, range.end), range.end);
    return cut_at(directory, directory_entry_at(directory, range.base), range.base);
}

static void tidy(struct directory *directory, struct address_range range)
{
    struct directory_entry *kept = directory_entry_at(directory, range.base - (range.base > 0));
    for (struct directory_entry *next;
         (next = directory_next(kept)) && next->node.key <= range.end;) {
        if (coreset_equals(&kept->cores, &next->cores))
            drop(directory, next);
        else
            kept = next;
    }
    while (directory->count > directory->limit)
        merge_some_pair(directory);
}

static bool differs(const struct directory *directory, struct address_range range, unsigned core,
                    bool listed)
{
    FOR_EACH_BELOW(entry, directory_entry_at(directory, range.base), range.end)
    {
        if (coreset_has(&entry->cores, core) != listed)
            return true;
    }
    return false;
}

void directory_update(struct directory *directory, struct address_range range, unsigned core,
                      bool listed)
{
    if (!differs(directory, range, core, listed))
        return;
    FOR_EACH_BELOW(entry, set_apart(directory, range), range.end)
    (listed ? coreset_add : coreset_remove)(&entry->cores, core);
    tidy(directory, range);
}

void directory_assign(struct directory *directory, struct address_range range,
                      const struct coreset *cores)
{
    FOR_EACH_BELOW(entry, set_apart(directory, range), range.end)
    entry->cores = *cores;
    tidy(directory, range);
}

void directory_collect(const struct directory *directory, struct address_range range,
                       struct coreset *cores)
{
    FOR_EACH_BELOW(entry, directory_entry_at(directory, range.base), range.end)
    coreset_add_all(cores, &entry->cores);
}
