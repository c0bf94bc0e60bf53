/* The calling side of <driftfish/ipc.h>. A client's own port takes its replies, and nothing else.
 */
#include "port.h"

#include "../cap/slots.h"

#include <barrelfish/barrelfish.h>

struct ipc_client {
    struct port port;
    uint64_t target;
    capaddr_t own_address;
    bool is_calling;
};

errval_t ipc_client_create(struct capref port, size_t string_limit, struct ipc_client **client)
{
    struct ipc_client *made = malloc(sizeof *made);
    if (made == NULL)
        return LIB_ERR_MALLOC_FAIL;
    errval_t err = libos_port_open(&made->port, 1, 2 * IPC_CAPS, string_limit);
    if (err_is_fail(err)) {
        free(made);
        return err;
    }
    made->target = capref_address(port);
    made->own_address = libos_slot_address(made->port.endpoint.cap);
    made->is_calling = false;
    *client = made;
    return SYS_ERR_OK;
}

void ipc_client_destroy(struct ipc_client *client)
{
    if (client == NULL)
        return;
    if (client->is_calling)
        kpi_syscall3(SYSCALL_IPC, CAPREF_NULL, 0, IPC_OP_CANCEL | client->own_address);
    libos_port_close(&client->port);
    free(client);
}

errval_t ipc_await_reply(struct ipc_client *client, struct ipc_message *reply, unsigned flags)
{
    if (!client->is_calling)
        return LIB_ERR_IPC_NO_CALL;
    errval_t err = libos_port_receive(&client->port, reply, flags);
    client->is_calling = err == LIB_ERR_NO_LMP_MSG;
    return err;
}

static __attribute__((noinline)) errval_t call_slowly(struct ipc_client *client,
                                                      const struct ipc_message *request,
                                                      struct ipc_message *reply, unsigned flags)
{
    if (client->is_calling)
        return LIB_ERR_IPC_CALL_PENDING;
    uint64_t words[IPC_WORDS];
    struct sysret result = libos_port_send(client->target, IPC_OP_CALL | client->own_address,
                                           &client->port, request, flags, words);
    if (err_is_fail(result.error))
        return result.error;
    client->is_calling = result.value == 0;
    if (client->is_calling)
        return ipc_await_reply(client, reply, flags);
    message_set_words(reply, words);
    libos_port_unpack(&client->port, result.value, reply);
    return SYS_ERR_OK;
}

/* Called disabled, when the fast path has got no reply. */
static __attribute__((noinline)) errval_t go_on_slowly(struct ipc_client *client,
                                                       const struct ipc_message *request,
                                                       struct ipc_message *reply, unsigned flags,
                                                       errval_t sent)
{
    libos_enable();
    /* A failure has changed nothing, so the general path can meet it again. */
    if (err_is_fail(sent))
        return call_slowly(client, request, reply, flags);
    client->is_calling = true;
    return ipc_await_reply(client, reply, flags);
}

/* Called disabled; enables. It makes only tail calls, so it needs no frame. */
static inline __attribute__((always_inline)) errval_t
call_directly(struct ipc_client *client, const struct ipc_message *request,
              struct ipc_message *reply, unsigned flags, uint64_t number, uint64_t *words)
{
    if (unlikely(!word_is_clear(&libos_dispatcher.wants_ticks)))
        return go_on_slowly(client, request, reply, flags, SYS_ERR_RETRY);
    volatile struct exchange kept;
    kept.port = &client->port;
    kept.out = request;
    kept.in = reply;
    struct sysret result = kpi_ipc(number, client->target, client->own_address, words);
    if (unlikely(result.value == 0)) {
        return go_on_slowly(CONTAINER_OF(kept.port, struct ipc_client, port), kept.out, kept.in,
                            flags, result.error);
    }
    reply = kept.in;
    if (unlikely(!message_enable_and_take(reply, words, result.value, IPC_RECEIPT_MESSAGE)))
        return libos_port_finish(kept.port, reply, result.value);
    return SYS_ERR_OK;
}

static __attribute__((noinline)) errval_t call_with_more(struct ipc_client *client,
                                                         const struct ipc_message *request,
                                                         struct ipc_message *reply, unsigned flags)
{
    if (client->is_calling || flags & IPC_RECEIVE_NONBLOCK || request->string_bytes != 0 ||
        request->cap_count > IPC_CAPS)
        return call_slowly(client, request, reply, flags);
    uint64_t words[IPC_WORDS] = WORDS_OF(request);
    libos_touch(request, sizeof *request);
    libos_disable();
    message_describe(request, flags);
    return call_directly(client, request, reply, flags, SYSCALL_IPC_CALL_EXTRAS, words);
}

errval_t ipc_call(struct ipc_client *client, const struct ipc_message *request,
                  struct ipc_message *reply, unsigned flags)
{
    if (unlikely(client->is_calling || flags != 0 || !message_is_bare(request)))
        return call_with_more(client, request, reply, flags);
    uint64_t words[IPC_WORDS] = WORDS_OF(request);
    libos_disable();
    return call_directly(client, request, reply, 0, SYSCALL_IPC_CALL, words);
}

errval_t ipc_send(struct capref port, const struct ipc_message *message, unsigned flags)
{
    uint64_t words[IPC_WORDS];
    return libos_port_send(capref_address(port), IPC_OP_POST, NULL, message, flags, words).error;
}
