/* The backend within one domain: a queue at each end. Capabilities stay in their slots. */
#include "../end.h"

#include <bulk_transfer/bulk_local.h>

struct local_link {
    struct bulk_end *peer;
    bool peer_has_left;
    struct letter *first, *last;
};

static const struct bulk_backend local_backend;

static struct local_link *link_of(const struct bulk_end *end)
{
    return end->link;
}

static errval_t make_link(struct bulk_end *end)
{
    end->link = calloc(1, sizeof(struct local_link));
    return end->link ? SYS_ERR_OK : LIB_ERR_MALLOC_FAIL;
}

static errval_t local_listen(struct bulk_end *end, struct bulk_endpoint_descriptor *endpoint)
{
    return ((struct bulk_local_endpoint *)endpoint)->other_channel ? BULK_TRANSFER_ENDPOINT
                                                                   : make_link(end);
}

static errval_t local_connect(struct bulk_end *end, struct bulk_endpoint_descriptor *endpoint)
{
    const struct bulk_channel *other = ((struct bulk_local_endpoint *)endpoint)->other_channel;
    if (other == NULL || other->state != BULK_STATE_INITIALIZED ||
        other->end->backend != &local_backend || link_of(other->end)->peer ||
        link_of(other->end)->peer_has_left)
        return BULK_TRANSFER_ENDPOINT;
    errval_t err = make_link(end);
    if (err_is_fail(err))
        return err;
    link_of(end)->peer = other->end;
    link_of(other->end)->peer = end;
    end->channel->meta_size = other->meta_size;
    libbulk_linked(end);
    return SYS_ERR_OK;
}

static void local_settle(struct bulk_end *end, bool keep_peer)
{
    struct local_link *link = link_of(end);
    if (keep_peer)
        return;
    if (link->peer) {
        link_of(link->peer)->peer = NULL;
        link_of(link->peer)->peer_has_left = true;
        libbulk_wake(link->peer);
    }
    while (link->first) {
        struct letter *letter = link->first;
        link->first = letter->next;
        libbulk_drop_cap(&letter->cap);
        free(letter);
    }
    *link = (struct local_link){0};
}

static void local_close(struct bulk_end *end)
{
    local_settle(end, false);
    free(end->link);
}

static errval_t local_send(struct bulk_end *end, const struct message *message, const void *meta,
                           const struct capref *cap)
{
    struct bulk_end *peer = link_of(end)->peer;
    if (peer == NULL)
        return BACKEND_NOT_NOW;
    size_t meta_size = end->channel->meta_size;
    struct letter *letter = calloc(1, sizeof *letter + meta_size);
    if (letter == NULL)
        return LIB_ERR_MALLOC_FAIL;
    letter->message = *message;
    letter->cap = cap ? *cap : NULL_CAP;
    if (meta)
        memcpy(letter->meta, meta, meta_size);

    struct local_link *queue = link_of(peer);
    *(queue->first ? &queue->last->next : &queue->first) = letter;
    queue->last = letter;
    libbulk_wake(peer);
    return SYS_ERR_OK;
}

static errval_t local_receive(struct bulk_end *end, struct message *message, void *meta,
                              struct capref *cap)
{
    struct local_link *link = link_of(end);
    struct letter *letter = link->first;
    if (letter == NULL)
        return link->peer_has_left ? BULK_TRANSFER_CHAN_CLOSED : BACKEND_NOT_NOW;
    link->first = letter->next;
    *message = letter->message;
    *cap = letter->cap;
    if (meta)
        memcpy(meta, letter->meta, end->channel->meta_size);
    free(letter);
    return SYS_ERR_OK;
}

static bool local_has_input(struct bulk_end *end, bool then_sleep)
{
    (void)then_sleep;
    return link_of(end)->first != NULL;
}

static const struct bulk_backend local_backend = {
    local_listen, local_connect, local_settle,    local_close,
    local_send,   local_receive, local_has_input, NULL,
};

void bulk_local_init_endpoint(struct bulk_local_endpoint *endpoint, struct bulk_channel *peer)
{
    *endpoint = (struct bulk_local_endpoint){{&local_backend}, peer};
}
