/* The TCP backend's connections. A creator talks to one peer at a time until it has accepted one,
 * and the others wait in its listening socket. */
#include "tcp.h"

#include <driftfish/bulk_tcp.h>
#include <driftfish/net.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

/* How long a peer may take to ask for the channel, and a creator to answer. */
#define CREATOR_PATIENCE_US 10000000
#define BINDER_PATIENCE_US 30000000

/* A machine that is switched off sends no reset. */
#define QUIET_SECONDS 5
#define PROBE_SECONDS 2
#define PROBES 5

uint32_t libbulk_tcp_origin;
static struct tcp_link *links;

/* Another thread may have closed the link since its event was taken. */
static bool is_alive(const struct tcp_link *link)
{
    const struct tcp_link *each = links;
    while (each && each != link)
        each = each->next;
    return each != NULL;
}

static void on_ready(void *link)
{
    lock();
    if (is_alive(link))
        libbulk_serve_now(((struct tcp_link *)link)->end);
    unlock(SYS_ERR_OK);
}

static void on_handshake_too_slow(void *link)
{
    lock();
    if (is_alive(link))
        libbulk_fail(((struct tcp_link *)link)->end, NET_ERR_UNREACHABLE);
    unlock(SYS_ERR_OK);
}

void libbulk_tcp_watch(struct tcp_link *link)
{
    bool wants_out = link->phase == LINK_CONNECTING || link->waits_for_room;
    driftfish_socket_register(link->phase == LINK_ACCEPTING ? link->listener : link->socket,
                              wants_out ? POLLIN | POLLOUT : POLLIN, link->end->channel->waitset,
                              MKCLOSURE(on_ready, link));
}

static void limit_handshake(struct tcp_link *link, delayus_t patience)
{
    deferred_event_register(&link->handshake_limit, link->end->channel->waitset, patience,
                            MKCLOSURE(on_handshake_too_slow, link));
}

static void set_option(int socket, int level, int option, int value)
{
    setsockopt(socket, level, option, &value, sizeof value);
}

/* An accepted connection inherits the options. */
static int open_socket(void)
{
    int opened = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (opened < 0)
        return -1;
    set_option(opened, SOL_SOCKET, SO_REUSEADDR, true);
    set_option(opened, IPPROTO_TCP, TCP_NODELAY, true);
    set_option(opened, SOL_SOCKET, SO_KEEPALIVE, true);
    set_option(opened, IPPROTO_TCP, TCP_KEEPIDLE, QUIET_SECONDS);
    set_option(opened, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
    set_option(opened, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
    return opened;
}

static struct sockaddr_in name_of(int socket)
{
    struct sockaddr_in name = {0};
    getsockname(socket, (struct sockaddr *)&name, &(socklen_t){sizeof name});
    return name;
}

static errval_t greet(struct tcp_link *link)
{
    if (libbulk_tcp_origin == 0) {
        uint64_t mixed = systime_now() ^ (uint64_t)name_of(link->socket).sin_addr.s_addr << 32;
        libbulk_tcp_origin = (mixed * 0x9e3779b97f4a7c15 >> 32) | 1;
    }
    const struct greeting ours = {GREETING_MAGIC, GREETING_VERSION, link->end->channel->meta_size};
    link->phase = LINK_GREETING;
    return send(link->socket, &ours, sizeof ours, 0) == sizeof ours ? SYS_ERR_OK
                                                                    : NET_ERR_UNREACHABLE;
}

static errval_t accept_peer(struct tcp_link *link)
{
    if (link->end->channel->state != BULK_STATE_INITIALIZED)
        return BACKEND_NOT_NOW;
    link->socket = accept4(link->listener, NULL, NULL, SOCK_NONBLOCK);
    if (link->socket < 0) {
        libbulk_tcp_watch(link);
        return BACKEND_NOT_NOW;
    }
    limit_handshake(link, CREATOR_PATIENCE_US);
    return greet(link);
}

static errval_t finish_connecting(struct tcp_link *link)
{
    if (poll(&(struct pollfd){link->socket, POLLOUT, 0}, 1, 0) == 0) {
        libbulk_tcp_watch(link);
        return BACKEND_NOT_NOW;
    }
    int error = 0;
    getsockopt(link->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error == ECONNREFUSED ? BULK_TRANSFER_ENDPOINT : greet(link);
}

static errval_t take_greeting(struct tcp_link *link)
{
    const struct greeting *theirs = &link->greeting;
    errval_t err = libbulk_tcp_read(link, &link->greeting, 0, sizeof *theirs);
    if (err != SYS_ERR_OK)
        return err;
    if (memcmp(theirs->magic, GREETING_MAGIC, sizeof theirs->magic) != 0 ||
        theirs->version != GREETING_VERSION || theirs->meta_size > BULK_META_SIZE_MAX)
        return BULK_TRANSFER_PROTOCOL;
    link->bytes_received = 0;
    link->phase = LINK_OPEN;
    if (!link->end->is_creator) {
        link->end->channel->meta_size = theirs->meta_size;
        libbulk_linked(link->end);
    }
    libbulk_wake(link->end);
    return BACKEND_NOT_NOW; /* the caller made room for the metadata before its size was known */
}

errval_t libbulk_tcp_open(struct tcp_link *link)
{
    errval_t err = SYS_ERR_OK;
    if (link->phase == LINK_ACCEPTING)
        err = accept_peer(link);
    else if (link->phase == LINK_CONNECTING)
        err = finish_connecting(link);
    return err == SYS_ERR_OK && link->phase == LINK_GREETING ? take_greeting(link) : err;
}

static errval_t give_up(int socket, errval_t usual_cause)
{
    int cause = errno;
    if (socket >= 0)
        close(socket);
    if (cause == EMFILE || cause == ENOBUFS || cause == ENOMEM)
        return LIB_ERR_MALLOC_FAIL;
    errval_t err = cause == EADDRINUSE ? SYS_ERR_OK : driftfish_net_start();
    return err_is_fail(err) ? err : usual_cause;
}

static errval_t make_link(struct bulk_end *end, struct tcp_link first)
{
    struct tcp_link *link = malloc(sizeof *link);
    if (link == NULL) {
        close(MAX(first.listener, first.socket));
        return LIB_ERR_MALLOC_FAIL;
    }
    *link = first;
    link->end = end;
    link->next = links;
    links = end->link = link;
    libbulk_tcp_watch(link);
    return SYS_ERR_OK;
}

static struct sockaddr_in address_of(const struct bulk_tcp_endpoint *endpoint)
{
    return (struct sockaddr_in){AF_INET, htons(endpoint->port), endpoint->address, {0}};
}

static errval_t tcp_listen(struct bulk_end *end, struct bulk_endpoint_descriptor *generic)
{
    struct bulk_tcp_endpoint *endpoint = (struct bulk_tcp_endpoint *)generic;
    const struct sockaddr_in address = address_of(endpoint);
    int listener = open_socket();
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return give_up(listener, NET_ERR_ADDRESS);
    endpoint->port = ntohs(name_of(listener).sin_port);
    return make_link(end, (struct tcp_link){.listener = listener, .socket = -1});
}

static errval_t tcp_connect(struct bulk_end *end, struct bulk_endpoint_descriptor *generic)
{
    const struct sockaddr_in address = address_of((struct bulk_tcp_endpoint *)generic);
    if (address.sin_port == 0 || address.sin_addr.s_addr == INADDR_ANY)
        return BULK_TRANSFER_ENDPOINT;
    int socket = open_socket();
    if (socket < 0 || (connect(socket, (const struct sockaddr *)&address, sizeof address) < 0 &&
                       errno != EINPROGRESS))
        return give_up(socket, NET_ERR_UNREACHABLE);
    errval_t err = make_link(
        end, (struct tcp_link){.listener = -1, .socket = socket, .phase = LINK_CONNECTING});
    if (err_is_ok(err))
        limit_handshake(link_of(end), BINDER_PATIENCE_US);
    return err;
}

static void close_socket(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

static void drop_peer(struct tcp_link *link)
{
    deferred_event_cancel(&link->handshake_limit);
    close_socket(&link->socket);
    libbulk_tcp_reset(link);
    link->phase = LINK_ACCEPTING;
}

static void tcp_settle(struct bulk_end *end, bool keep_peer)
{
    struct tcp_link *link = link_of(end);
    if (keep_peer)
        close_socket(&link->listener);
    else
        drop_peer(link);
    libbulk_tcp_watch(link);
}

static void tcp_close(struct bulk_end *end)
{
    struct tcp_link *link = link_of(end), **place = &links;
    drop_peer(link);
    close_socket(&link->listener);
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    free(link);
}

/* The registration is ready at once if there is some. */
static bool tcp_has_input(struct bulk_end *end, bool then_sleep)
{
    (void)then_sleep;
    libbulk_tcp_watch(link_of(end));
    return false;
}

static const struct bulk_backend tcp_backend = {
    tcp_listen,       tcp_connect,         tcp_settle,    tcp_close,
    libbulk_tcp_send, libbulk_tcp_receive, tcp_has_input, libbulk_tcp_add_parcel,
};

void bulk_tcp_ep_create(struct bulk_tcp_endpoint *endpoint, uint16_t port)
{
    *endpoint = (struct bulk_tcp_endpoint){{&tcp_backend}, {INADDR_ANY}, port};
}

void bulk_tcp_ep_create_remote(struct bulk_tcp_endpoint *endpoint, struct in_addr address,
                               uint16_t port)
{
    *endpoint = (struct bulk_tcp_endpoint){{&tcp_backend}, address, port};
}
