/* Appends, and writes that a truncation has interrupted: the server makes these itself.
 *
 * Handing the client a range to fill would not do. Readers would see the range before its bytes, or
 * else later appends would wait for a client that may be slow or dead. So the bytes come first, in
 * as many pieces as it takes, and nothing of them is in the file until the last has arrived. */
#include "contents.h"

struct piece {
    STAILQ_ENTRY(piece) of_handle;
    size_t count;
    char bytes[];
};

static void drop_first_piece(struct handle *handle)
{
    struct piece *piece = STAILQ_FIRST(&handle->pieces);
    STAILQ_REMOVE_HEAD(&handle->pieces, of_handle);
    space_free(piece, sizeof *piece + piece->count);
}

void writes_discard(struct handle *handle)
{
    while (!STAILQ_EMPTY(&handle->pieces))
        drop_first_piece(handle);
}

int writes_hold(struct handle *handle, const char *bytes, size_t count)
{
    struct piece *piece = space_alloc(sizeof *piece + count, handle->client->quota);
    if (!piece) {
        writes_discard(handle);
        return -ENOSPC;
    }
    piece->count = count;
    memcpy(piece->bytes, bytes, count);
    STAILQ_INSERT_TAIL(&handle->pieces, piece, of_handle);
    return 0;
}

int64_t writes_finish(struct handle *handle, int64_t position, const char *bytes, size_t count)
{
    struct node *node = handle->node;
    int64_t size = contents_size(node), end = position == FILES_AT_END ? size : position;
    int failed = 0;
    /* Each piece makes room for the next one's extent as it goes. */
    for (const struct piece *piece; !failed && (piece = STAILQ_FIRST(&handle->pieces));) {
        failed = contents_store(handle, end, piece->bytes, (int64_t)piece->count);
        end += failed ? 0 : (int64_t)piece->count;
        drop_first_piece(handle);
    }
    if (!failed)
        failed = contents_store(handle, end, bytes, (int64_t)count);
    if (failed) {
        writes_discard(handle);
        contents_trim(node);
        return failed;
    }
    end += (int64_t)count;
    keep_order();
    node->size = MAX(size, end);
    node_touch(node);
    return end;
}
