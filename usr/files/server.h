/* The file server's parts. A negative result is an errno, and means that nothing has changed. */
#ifndef FILES_SERVER_H
#define FILES_SERVER_H

#include <driftfish/system/files.h>

#include <driftfish/binding.h>
#include <errno.h>
#include <sys/queue.h>

/* A wrapper of an extent's frame, whose copies one handle's client holds. */
struct loan {
    LIST_ENTRY(loan) of_extent, of_handle;
    struct handle *handle;
    struct capref wrapper;
};

struct extent {
    uint32_t index;
    uint32_t quota; /* that pays for the frame */
    struct capref frame;
    LIST_HEAD(, loan) loans;
};

/* A file or a directory. It lasts while it has a name or a handle. */
struct node {
    uint16_t inode, links;
    mode_t mode;
    int64_t size, allocated, modified_ns;
    LIST_HEAD(, handle) handles;

    struct extent **extents; /* those that exist, in order */
    size_t extent_count;
    LIST_HEAD(, lock) locks;

    struct node *parent; /* of a directory that has a name */
    TAILQ_HEAD(, entry) entries;
};

struct handle {
    struct node *node;
    struct client *client;
    struct shared_handle *shared;
    int flags;
    int64_t writable_end; /* of the last extent lent for writing */
    LIST_ENTRY(handle) of_node;
    LIST_HEAD(, loan) loans;
};

struct client {
    /* For each handle once it is used, a slot for the first extent as its client gets it. The slots
     * serve no other client, so an answer that waits to be sent can name nothing of another's. */
    struct capref first_extents[FILES_HANDLES];
    void *binding;
    struct capref frame;
    struct files_page *page;
    int64_t cap_operations;
    unsigned lock_count, loan_count;
    struct handle handles[FILES_HANDLES]; /* free while `node` is NULL */
};

/* space.c: all that can outlive a client is counted against one capacity, and charged
 * to the quota of the client that is being served. */

void space_set_capacity(size_t bytes);
void space_set_payer(uint32_t quota);
bool space_take(size_t bytes, uint32_t *quota);
void space_give(size_t bytes, uint32_t quota);

/* Zeroed heap memory that is counted, or NULL. */
void *space_alloc(size_t bytes);
void space_free(void *memory, size_t bytes);

/* NULL if there is no space or no number left. */
struct node *node_create(mode_t mode);

/* Free the node if it has neither a name nor a handle. */
void node_release(struct node *node);

void node_touch(struct node *node);
void node_set_mode(struct node *node, int64_t mode);
void node_describe(struct node *node, struct stat *status);

/* contents.c */

/* The size, including what clients have written without a message. */
int64_t contents_size(struct node *node);

/* Lend an extent through a handle. *frame is left alone at a hole, unless `fill` is set. */
int contents_lend(struct handle *handle, uint32_t index, bool fill, struct capref *frame);

/* Revoke what was lent through one handle, or through all of a node's. */
void contents_recall(struct handle *handle);
void contents_recall_all(struct node *node);

int contents_truncate(struct node *node, int64_t size);

/* Lengthen the file by allocated bytes, and return its size before. */
int64_t contents_extend(struct node *node, uint32_t bytes);

/* names.c; paths are the server's own copies */

int names_start(void);
int names_find(const char *path, struct node **node);

/* Make a file or a directory. With -EEXIST, *node is what has the name. */
int names_create(const char *path, mode_t mode, struct node **node);
int names_link(const char *existing, const char *path);
int names_remove(const char *path, bool is_directory);
int names_rename(const char *from, const char *to);

/* Store the entries after `position` as struct listed_entry, and return their bytes. */
int64_t names_list(const struct node *directory, uint64_t position, char *listing, size_t room);

/* locks.c: POSIX's advisory locks, which belong to a client. */

/* Replace *range with a lock that is in its way, or set its type to F_UNLCK. */
int locks_test(const struct handle *handle, struct lock_range *range);
int locks_set(const struct handle *handle, struct lock_range range);
void locks_drop(const struct handle *handle);

#endif
