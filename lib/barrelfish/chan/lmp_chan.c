/* Raw channels on one core. */
#include "endpoint.h"

#include <barrelfish/barrelfish.h>
#include <barrelfish_kpi/ipc.h>
#include <driftfish/endpoint.h>
#include <flounder/flounder_support.h>

#define WORDS_PER_MESSAGE 3
#define SEND_RETRY_US 50

#define RARELY static __attribute__((noinline, cold))

static void wake_receiver(struct lmp_endpoint *endpoint, uint32_t signals)
{
    if (endpoint_has_message(endpoint))
        libos_chan_trigger(&endpoint->receiver);
    endpoint->untaken_signals |= signals & ~LMP_SIGNAL_MESSAGE;
    if (unlikely(endpoint->untaken_signals))
        libos_chan_trigger(&endpoint->signal_receiver);
}

errval_t endpoint_create(size_t words, struct capref *cap, struct lmp_endpoint **endpoint)
{
    size_t messages = MIN(MAX(words / WORDS_PER_MESSAGE, 2), LMP_CELLS_MAX);
    struct lmp_endpoint *made = malloc(sizeof(*made));
    if (made == NULL)
        return err_push(LIB_ERR_MALLOC_FAIL, LIB_ERR_ENDPOINT_CREATE);
    errval_t err = libos_endpoint_open(made, 1U << log2ceil(messages), wake_receiver);
    if (err_is_fail(err)) {
        free(made);
        return err;
    }
    *cap = made->cap;
    *endpoint = made;
    return SYS_ERR_OK;
}

void lmp_endpoint_free(struct lmp_endpoint *endpoint)
{
    libos_endpoint_close(endpoint);
    waitset_chanstate_destroy(&endpoint->receiver);
    waitset_chanstate_destroy(&endpoint->signal_receiver);
    free(endpoint);
}

errval_t lmp_endpoint_register_signal(struct lmp_endpoint *endpoint, struct waitset *ws,
                                      struct event_closure closure)
{
    libos_touch(ws, sizeof(*ws));
    libos_disable();
    errval_t err = libos_chan_register(ws, &endpoint->signal_receiver, closure);
    wake_receiver(endpoint, 0);
    libos_enable();
    return err;
}

uint32_t lmp_endpoint_take_signals(struct lmp_endpoint *endpoint)
{
    return __atomic_exchange_n(&endpoint->untaken_signals, 0, __ATOMIC_ACQUIRE);
}

void lmp_chan_init(struct lmp_chan *chan)
{
    *chan = (struct lmp_chan){.endpoint = NULL};
    deferred_event_init(&chan->send_retry);
}

void lmp_chan_destroy(struct lmp_chan *chan)
{
    deferred_event_cancel(&chan->send_retry);
    if (chan->endpoint)
        lmp_endpoint_free(chan->endpoint);
    chan->endpoint = NULL;
    chan->local_cap = NULL_CAP;
}

errval_t lmp_chan_accept(struct lmp_chan *chan, size_t words, struct capref remote)
{
    lmp_chan_init(chan);
    chan->remote_cap = remote;
    return endpoint_create(words, &chan->local_cap, &chan->endpoint);
}

/* Enable, after a send that may have brought an answer. */
static inline errval_t finish_send(errval_t err, bool was_disabled)
{
    if (unlikely(was_disabled))
        return err;
    struct lmp_endpoint *own = libos_last_receiver;
    if (own && endpoint_take_sole_signal(own))
        own->on_signal(own, LMP_SIGNAL_MESSAGE);
    libos_enable();
    return err;
}

/* Disabled, a reply that comes before we run again needs no upcall. */
errval_t lmp_send_to_address(uint64_t endpoint, uint64_t cap, uint64_t flags,
                             const uintptr_t *words, size_t length)
{
    bool was_disabled = libos_is_disabled();
    libos_disable();
    return finish_send(
        kpi_syscall5(INVOKE_ENDPOINT_SEND, endpoint, cap, flags, (uintptr_t)words, length).error,
        was_disabled);
}

RARELY errval_t signal_and_enable(struct lmp_endpoint *own)
{
    own->on_signal(own, LMP_SIGNAL_MESSAGE);
    return libos_enable_and_return(SYS_ERR_OK);
}

errval_t lmp_send_in_registers(uint64_t endpoint, uint64_t word0, uint64_t control, uint64_t word1,
                               uint64_t word2, uint64_t word3)
{
    uint64_t words[IPC_WORDS] = {word0, word1, word2, word3};
    if (unlikely(!word_is_clear(&libos_dispatcher.disabled)))
        return kpi_ipc(SYSCALL_IPC_SEND, endpoint, control, words).error;
    libos_disable();
    struct sysret sent =
        kpi_ipc(SYSCALL_IPC_SEND, endpoint, control | libos_last_expectation, words);
    if (likely(sent.value != 0)) {
        struct waitset_chanstate *chan = &libos_last_receiver->receiver;
        struct waitset *ws = chan->waitset;
        if (unlikely(ws == NULL || chan->triggered || ws->waiters.first))
            return signal_and_enable(libos_last_receiver);
        libos_chan_append(ws, chan);
    }
    return libos_enable_and_return(sent.error);
}

RARELY errval_t receive_otherwise(struct lmp_endpoint *endpoint, struct lmp_recv_msg *message,
                                  struct capref *cap)
{
    const struct lmp_cell *cell = endpoint_peek(endpoint);
    uint64_t slot = cell->cap_slot;
    message->buf.msglen = cell->length;
    memcpy(message->words, cell->words, sizeof(message->words));
    endpoint_consume(endpoint);
    if (cap)
        *cap = endpoint_slot(slot);
    else if (slot != 0)
        flounder_drop_cap(endpoint_slot(slot));
    return SYS_ERR_OK;
}

errval_t lmp_chan_recv(struct lmp_chan *chan, struct lmp_recv_msg *message, struct capref *cap)
{
    struct lmp_endpoint *endpoint = chan->endpoint;
    struct lmp_buffer *buffer = endpoint->buffer;
    uint32_t oldest = buffer->consumed;
    if (unlikely(!word_differs(&buffer->delivered, oldest)))
        return LIB_ERR_NO_LMP_MSG;

    compiler_barrier();
    const struct lmp_cell *cell = &buffer->cells[oldest & (endpoint->cells - 1)];
    size_t length = cell->length;
    if (unlikely(cell->cap_slot != 0 || length > IPC_WORDS))
        return receive_otherwise(endpoint, message, cap);
    message->buf.msglen = length;
    memcpy(message->words, cell->words, IPC_WORDS * sizeof *cell->words);
    compiler_barrier();
    buffer->consumed = oldest + 1;
    if (unlikely(cap))
        *cap = NULL_CAP;
    return SYS_ERR_OK;
}

errval_t lmp_chan_alloc_recv_slot(struct lmp_chan *chan)
{
    return libos_endpoint_arm(chan->endpoint);
}

void lmp_chan_set_recv_slot(struct lmp_chan *chan, struct capref slot)
{
    chan->endpoint->buffer->receive_slot = capref_is_null(slot) ? 0 : capref_address(slot);
}

/* Called disabled. */
RARELY errval_t register_otherwise(struct lmp_endpoint *endpoint, struct waitset *ws,
                                   struct event_closure closure)
{
    libos_last_receiver = endpoint;
    libos_last_expectation = endpoint->expectation;
    endpoint->on_signal = wake_receiver;
    errval_t err = libos_chan_register(ws, &endpoint->receiver, closure);
    wake_receiver(endpoint, 0);
    return libos_enable_and_return(err);
}

errval_t lmp_chan_register_recv(struct lmp_chan *chan, struct waitset *ws,
                                struct event_closure closure)
{
    struct lmp_endpoint *endpoint = chan->endpoint;
    libos_touch(ws, sizeof(*ws));
    libos_disable();
    /* The last receiver is a raw endpoint already, and stays one. */
    if (unlikely(endpoint != libos_last_receiver || libos_chan_is_registered(&endpoint->receiver) ||
                 endpoint_has_message(endpoint)))
        return register_otherwise(endpoint, ws, closure);
    return libos_enable_and_return(libos_chan_register(ws, &endpoint->receiver, closure));
}

errval_t lmp_chan_deregister_recv(struct lmp_chan *chan)
{
    struct lmp_endpoint *endpoint = chan->endpoint;
    if (endpoint->on_signal == wake_receiver)
        return waitset_chan_deregister(&endpoint->receiver);
    endpoint->on_signal = wake_receiver;
    return SYS_ERR_OK;
}

errval_t lmp_chan_register_send(struct lmp_chan *chan, struct waitset *ws,
                                struct event_closure closure)
{
    return deferred_event_register(&chan->send_retry, ws, SEND_RETRY_US, closure);
}

errval_t lmp_chan_deregister_send(struct lmp_chan *chan)
{
    return deferred_event_cancel(&chan->send_retry);
}
