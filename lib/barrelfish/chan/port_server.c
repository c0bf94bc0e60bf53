/* The receiving side of <driftfish/ipc.h>. */
#include "port.h"

#include "../cap/slots.h"

#include <barrelfish/barrelfish.h>

#define QUEUED_MESSAGES 16

struct ipc_port {
    struct port port;
};

errval_t ipc_port_create(size_t string_limit, struct ipc_port **port)
{
    struct ipc_port *made = malloc(sizeof *made);
    if (made == NULL)
        return LIB_ERR_MALLOC_FAIL;
    errval_t err = libos_port_open(&made->port, QUEUED_MESSAGES, IPC_INBOX_SLOTS, string_limit);
    if (err_is_ok(err))
        *port = made;
    else
        free(made);
    return err;
}

struct capref ipc_port_cap(const struct ipc_port *port)
{
    return port->port.endpoint.cap;
}

static inline void reuse_slot(struct port *port, struct capref slot)
{
    struct ipc_inbox *inbox = port->inbox;
    uint32_t provided = inbox->provided;
    if (unlikely(provided - port->slots_collected >= IPC_INBOX_SLOTS)) {
        libos_slot_release(slot);
        return;
    }
    inbox->slots[provided % IPC_INBOX_SLOTS] = libos_slot_address(slot);
    inbox->provided = provided + 1;
}

void ipc_drop_caps(struct ipc_port *port, struct ipc_message *request)
{
    while (request->cap_count != 0) {
        const struct capref *cap = &request->caps[--request->cap_count];
        cap_delete(*cap);
        reuse_slot(&port->port, *cap);
    }
}

/* The reply right has been used, or is void. */
static void forget_reply(struct port *port)
{
    if (port->reply != REPLY_LINK && port->reply != REPLY_NONE)
        reuse_slot(port, endpoint_slot(port->reply));
    port->reply = REPLY_NONE;
}

static void drop_reply(struct port *port)
{
    if (port->reply == REPLY_LINK)
        kpi_syscall3(SYSCALL_IPC, CAPREF_NULL, 0, IPC_OP_DROP);
    else if (port->reply != REPLY_NONE)
        cap_delete(endpoint_slot(port->reply));
    forget_reply(port);
}

void ipc_port_destroy(struct ipc_port *port)
{
    if (port == NULL)
        return;
    drop_reply(&port->port);
    libos_port_close(&port->port);
    free(port);
}

errval_t ipc_receive(struct ipc_port *port, struct ipc_message *request, unsigned flags)
{
    drop_reply(&port->port);
    return libos_port_receive(&port->port, request, flags);
}

/* After SYS_ERR_LMP_NO_TARGET, as after success, the reply right is gone. */
static struct sysret send_reply(uint64_t right, const struct port *waits_at,
                                const struct ipc_message *reply, unsigned flags, uint64_t *words)
{
    if (right == REPLY_NONE)
        return (struct sysret){SYS_ERR_IPC_NO_CALLER, 0};
    uint64_t control = IPC_OP_REPLY | (waits_at ? waits_at->endpoint.location : 0);
    struct sysret result =
        libos_port_send(right, control, waits_at, reply, flags | IPC_SEND_NONBLOCK, words);
    if (result.error == SYS_ERR_CAP_NOT_FOUND)
        result.error = SYS_ERR_LMP_NO_TARGET;
    else if (result.error == SYS_ERR_LMP_NO_TARGET && right != REPLY_LINK)
        cap_delete(endpoint_slot(right));
    return result;
}

static bool ends_call(errval_t err)
{
    return err_is_ok(err) || err == SYS_ERR_LMP_NO_TARGET;
}

errval_t ipc_reply(struct ipc_port *port, const struct ipc_message *reply, unsigned flags)
{
    uint64_t words[IPC_WORDS];
    errval_t err = send_reply(port->port.reply, NULL, reply, flags, words).error;
    if (ends_call(err))
        forget_reply(&port->port);
    return err;
}

errval_t ipc_reply_to(struct capref reply_cap, const struct ipc_message *reply, unsigned flags)
{
    if (capref_is_null(reply_cap))
        return SYS_ERR_IPC_NO_CALLER;
    uint64_t words[IPC_WORDS];
    errval_t err = send_reply(capref_address(reply_cap), NULL, reply, flags, words).error;
    if (ends_call(err))
        libos_slot_release(reply_cap);
    return err;
}

/* The reply has been tried; with a receipt, `request` has its words. */
static __attribute__((noinline)) errval_t receive_next(struct port *port, struct sysret replied,
                                                       struct ipc_message *request, unsigned flags)
{
    if (!ends_call(replied.error) && replied.error != SYS_ERR_IPC_NO_CALLER)
        return replied.error;
    forget_reply(port);
    if (replied.value == 0)
        return libos_port_receive(port, request, flags);
    libos_port_unpack(port, replied.value, request);
    return SYS_ERR_OK;
}

static __attribute__((noinline)) errval_t reply_receive_slowly(struct port *port,
                                                               const struct ipc_message *reply,
                                                               struct ipc_message *request,
                                                               unsigned flags)
{
    uint64_t words[IPC_WORDS];
    struct sysret result = send_reply(port->reply, port, reply, flags, words);
    if (result.value != 0)
        message_set_words(request, words);
    return receive_next(port, result, request, flags);
}

/* Called disabled, when the fast path has received nothing; SYS_ERR_RETRY if it did not try. */
static __attribute__((noinline)) errval_t go_on_slowly(struct port *port,
                                                       const struct ipc_message *reply,
                                                       struct ipc_message *request, errval_t sent)
{
    libos_enable();
    return sent == SYS_ERR_RETRY ? reply_receive_slowly(port, reply, request, 0)
                                 : receive_next(port, (struct sysret){sent, 0}, request, 0);
}

/* It makes only tail calls, so it needs no frame. */
errval_t ipc_reply_receive(struct ipc_port *server, const struct ipc_message *reply,
                           struct ipc_message *request, unsigned flags)
{
    struct port *port = &server->port;
    if (unlikely(port->reply != REPLY_LINK || flags != 0 || !message_is_bare(reply)))
        return reply_receive_slowly(port, reply, request, flags);

    uint64_t words[IPC_WORDS] = WORDS_OF(reply);
    libos_disable();
    if (unlikely(!word_is_clear(&libos_dispatcher.wants_ticks) ||
                 endpoint_has_message(&port->endpoint)))
        return go_on_slowly(port, reply, request, SYS_ERR_RETRY);
    volatile struct exchange kept;
    kept.port = port;
    kept.in = request;
    struct sysret result = kpi_ipc(SYSCALL_IPC_REPLY, 0, port->endpoint.location, words);
    request = kept.in;
    if (unlikely(result.value == 0))
        return go_on_slowly(kept.port, NULL, request, result.error);
    if (unlikely(!message_enable_and_take(request, words, result.value,
                                          IPC_RECEIPT_MESSAGE | IPC_RECEIPT_LINKED)))
        return libos_port_finish(kept.port, request, result.value);
    return SYS_ERR_OK;
}

errval_t ipc_save_reply(struct ipc_port *server, struct capref *reply_cap)
{
    struct port *port = &server->port;
    if (port->reply == REPLY_NONE)
        return SYS_ERR_IPC_NO_CALLER;
    struct capref slot = endpoint_slot(port->reply);
    errval_t err = SYS_ERR_OK;
    if (port->reply == REPLY_LINK) {
        err = slot_alloc(&slot);
        if (err_is_fail(err))
            return err;
        err = kpi_syscall3(SYSCALL_IPC, capref_address(slot), 0, IPC_OP_SAVE).error;
    }
    if (ends_call(err))
        port->reply = REPLY_NONE;
    if (err_is_ok(err))
        *reply_cap = slot;
    else
        libos_slot_release(slot);
    return err;
}
