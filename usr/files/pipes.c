/* Pipes: nodes without a name, whose contents are a queue of bytes.
 *
 * No call on a pipe waits here. One that cannot go on marks its handle and is refused; the next
 * change of the pipe is then news for that handle's client, which tries again. A client has at most
 * one call that waits for news, so what the server keeps does not grow with its threads. */
#include "server.h"

#include <poll.h>

#define PIPE_BYTES (64UL * 1024)

struct pipe {
    unsigned readers, writers; /* open files, however many programs share each */
    size_t first, count;
    struct handle_list waiting; /* for its next change */
    char bytes[PIPE_BYTES];
};

struct node *pipes_create(uint32_t quota)
{
    struct pipe *pipe = space_alloc_passing(sizeof *pipe, quota);
    struct node *node = pipe ? node_create(S_IFIFO | S_IRUSR | S_IWUSR, quota) : NULL;
    if (node)
        node->pipe = pipe;
    else if (pipe)
        pipes_free(pipe);
    return node;
}

void pipes_free(struct pipe *pipe)
{
    space_free(pipe, sizeof *pipe);
}

static void await_change(struct handle *handle)
{
    if (!handle->awaits_change)
        LIST_INSERT_HEAD(&handle->node->pipe->waiting, handle, of_node);
    handle->awaits_change = true;
}

void pipes_forget(struct handle *handle)
{
    if (handle->awaits_change)
        LIST_REMOVE(handle, of_node);
    handle->awaits_change = false;
}

static void announce_change(const struct node *node)
{
    for (struct handle *handle; (handle = LIST_FIRST(&node->pipe->waiting));) {
        pipes_forget(handle);
        clients_tell_news(handle->client);
    }
}

void pipes_count_end(struct node *node, int flags, int change)
{
    *(flags_allow_writing(flags) ? &node->pipe->writers : &node->pipe->readers) += change;
    announce_change(node);
}

static int refuse_for_now(struct handle *handle)
{
    await_change(handle);
    return handle->open_file->flags & O_NONBLOCK ? -EAGAIN : FILES_MUST_WAIT;
}

int64_t pipes_read(struct handle *handle, char *bytes, size_t most)
{
    struct pipe *pipe = handle->node->pipe;
    if (pipe->count == 0)
        return pipe->writers > 0 ? refuse_for_now(handle) : 0;
    size_t count = MIN(most, pipe->count), straight = MIN(count, PIPE_BYTES - pipe->first);
    memcpy(bytes, pipe->bytes + pipe->first, straight);
    memcpy(bytes + straight, pipe->bytes, count - straight);
    pipe->first = (pipe->first + count) % PIPE_BYTES;
    pipe->count -= count;
    announce_change(handle->node);
    return (int64_t)count;
}

int64_t pipes_write(struct handle *handle, const char *bytes, size_t most)
{
    struct pipe *pipe = handle->node->pipe;
    size_t count = MIN(most, PIPE_BYTES - pipe->count);
    if (pipe->readers == 0)
        return -EPIPE;
    if (count < MIN(most, FILES_ATOMIC_BYTES))
        return refuse_for_now(handle);
    size_t end = (pipe->first + pipe->count) % PIPE_BYTES, straight = MIN(count, PIPE_BYTES - end);
    memcpy(pipe->bytes + end, bytes, straight);
    memcpy(pipe->bytes, bytes + straight, count - straight);
    pipe->count += count;
    announce_change(handle->node);
    return (int64_t)count;
}

int64_t pipes_waiting_bytes(const struct pipe *pipe)
{
    return (int64_t)pipe->count;
}

int pipes_events(struct handle *handle)
{
    const struct pipe *pipe = handle->node->pipe;
    await_change(handle);
    if (!flags_allow_writing(handle->flags))
        return (pipe->count > 0 ? POLLIN | POLLRDNORM : 0) | (pipe->writers == 0 ? POLLHUP : 0);
    bool has_room = PIPE_BYTES - pipe->count >= FILES_ATOMIC_BYTES;
    return (has_room ? POLLOUT | POLLWRNORM : 0) | (pipe->readers == 0 ? POLLERR : 0);
}
