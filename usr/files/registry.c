/* A client may show one instance a capability that another has issued. The records of those are
 * spread over buckets, so that instances seldom meet. */
#include "server.h"

#define BUCKET_BITS 8

static struct bucket {
    _Alignas(CACHE_LINE_SIZE) struct thread_mutex lock;
    tree_t records;
} buckets[BIT(BUCKET_BITS)];

static struct bucket *bucket_of(genpaddr_t address)
{
    return &buckets[address * 0x9e3779b97f4a7c15UL >> (64 - BUCKET_BITS)];
}

static tree_t *lock_bucket(genpaddr_t address)
{
    libos_lock(&bucket_of(address)->lock);
    return &bucket_of(address)->records;
}

void registry_close(genpaddr_t address)
{
    libos_unlock(&bucket_of(address)->lock);
}

tree_node_t *registry_open(genpaddr_t address)
{
    tree_node_t *found = libos_tree_floor(lock_bucket(address), address);
    return found && found->key == address ? found : NULL;
}

void registry_add(tree_node_t *record)
{
    libos_tree_insert(lock_bucket(record->key), record);
    registry_close(record->key);
}

void registry_remove(tree_node_t *record)
{
    libos_tree_remove(lock_bucket(record->key), record);
    registry_close(record->key);
}
