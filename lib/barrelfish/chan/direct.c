/* The entry points of sends, calls and events, with fast paths for short messages on one core.
 *
 * A fast path runs disabled instead of taking the lock, and only on an idle binding. Whatever it
 * does not expect, errors included, it leaves untouched for the general path. */
#include "binding.h"

#include <barrelfish_kpi/ipc.h>

static inline bool may_send_directly(const struct binding *b, const struct flounder_message *type)
{
    return b->is_idle &&
           (type->is_bare || (type->is_short && !(type->cap_count && type->gives_away[0])));
}

/* A message that fits the registers takes the CPU driver's direct switch. A call also waits there
 * for its response, unless the dispatcher has something else to do. */
static inline __attribute__((always_inline)) bool
send_in_registers(const struct binding *b, const struct flounder_message *type,
                  const uint64_t *values, uint32_t token, bool is_call)
{
    uint64_t count = type->word_count;
    uint64_t control = (1 + count) << 32;
    if (is_call && likely(!endpoint_has_message(&b->link.endpoint) && libos_may_sleep()))
        control |= b->link.endpoint.location;
    uint64_t words[IPC_WORDS] = {make_header(type->number, token)};
    if (count > 0)
        words[1] = values[0];
    if (count > 1) {
        words[2] = values[1];
        words[3] = count > 2 ? values[2] : 0;
    }
    return kpi_ipc(SYSCALL_IPC_SEND, b->link.peer_address, control, words).error == SYS_ERR_OK;
}

static __attribute__((noinline)) bool send_from_memory(const struct binding *b,
                                                       const struct flounder_message *type,
                                                       const struct flounder_values *values,
                                                       uint32_t token)
{
    uint64_t message[1 + FRAGMENT_WORDS];
    size_t count = type->word_count;
    message[0] = make_header(type->number, token);
    copy_words(&message[1], values->words, count);
    uint64_t cap = unlikely(type->cap_count) ? capref_address(values->caps[0]) : CAPREF_NULL;
    return kpi_syscall5(INVOKE_ENDPOINT_SEND, b->link.peer_address, cap, b->link.send_flags,
                        (uintptr_t)message, 1 + count)
               .error == SYS_ERR_OK;
}

static inline __attribute__((always_inline)) bool
send_directly(const struct binding *b, const struct flounder_message *type,
              const struct flounder_values *values, uint32_t token, bool is_call)
{
    if (likely(type->word_count < IPC_WORDS && type->cap_count == 0 &&
               b->link.send_flags == LMP_SEND_FLAGS_DEFAULT))
        return send_in_registers(b, type, values->words, token, is_call);
    return send_from_memory(b, type, values, token);
}

/* Whether a cell holds exactly this message, which needs no further checks. */
static inline bool holds_bare(const struct lmp_cell *cell, const struct flounder_message *type)
{
    return type->is_bare && cell->length == 1U + type->word_count && cell->cap_slot == 0;
}

static inline void consume(struct binding *b)
{
    if (unlikely(endpoint_consume(&b->link.endpoint)))
        invoke_endpoint_notify(b->link.peer);
}

static inline __attribute__((always_inline)) bool try_send(struct binding *b,
                                                           const struct flounder_message *type,
                                                           const struct flounder_values *values,
                                                           uint32_t token)
{
    libos_disable();
    bool is_sent =
        likely(may_send_directly(b, type)) && send_directly(b, type, values, token, false);
    if (endpoint_take_sole_signal(&b->link.endpoint))
        b->link.endpoint.on_signal(&b->link.endpoint, LMP_SIGNAL_MESSAGE);
    libos_enable();
    return is_sent;
}

errval_t flounder_send(void *head, const struct flounder_message *type,
                       const struct flounder_values *values, struct event_closure sent)
{
    struct binding *b = binding_of(head);
    struct handling *handling = libos_handling;
    if (handling && handling->binding != b)
        handling = NULL;
    bool is_response = type->role == FLOUNDER_RESPONSE;
    uint32_t token = is_response ? libos_response_token(type, handling) : TOKEN_ASYNCHRONOUS;

    if (sent.handler || !try_send(b, type, values, token)) {
        bool is_reply = is_response || (handling && !handling->has_sent);
        errval_t err = libos_binding_send(b, type, values, token, sent, is_reply);
        if (err_is_fail(err))
            return err;
    }
    if (handling) {
        handling->has_sent = true;
        if (is_response && token == handling->token)
            handling->token = TOKEN_NONE;
    }
    return SYS_ERR_OK;
}

void flounder_answer(void *head, const struct flounder_message *type,
                     const struct flounder_values *values, errval_t result)
{
    const struct handling *call = libos_handling;
    if (unlikely(call->is_deferred))
        return;
    if (unlikely(result != SYS_ERR_OK) || !try_send(binding_of(head), type, values, call->token))
        libos_binding_answer(binding_of(head), type, values, result);
}

static inline uint32_t next_token(struct binding *b)
{
    if (unlikely(++b->last_token == TOKEN_NONE))
        b->last_token = TOKEN_FIRST;
    return b->last_token;
}

/* Take the response if the server has sent it before the send returned. */
static inline bool take_response(struct binding *b, const struct flounder_message *type,
                                 const struct flounder_values *results, uint32_t token)
{
    struct lmp_endpoint *endpoint = &b->link.endpoint;
    if (!endpoint_has_message(endpoint))
        return false;
    const struct lmp_cell *cell = endpoint_peek(endpoint);
    if (cell->words[0] != make_header(type->number, token) || !holds_bare(cell, type))
        return false;
    copy_words(results->words, &cell->words[1], type->word_count);
    consume(b);
    endpoint_take_sole_signal(endpoint);
    if (unlikely(endpoint_has_message(endpoint)))
        endpoint->on_signal(endpoint, LMP_SIGNAL_MESSAGE);
    return true;
}

errval_t flounder_call(void *head, const struct flounder_message *type,
                       const struct flounder_values *values, const struct flounder_values *results)
{
    struct binding *b = binding_of(head);
    libos_disable();
    uint32_t token = next_token(b);
    bool is_sent =
        likely(may_send_directly(b, type)) && send_directly(b, type, values, token, true);
    if (likely(is_sent && take_response(b, type + 1, results, token))) {
        libos_enable();
        return SYS_ERR_OK;
    }
    binding_lock_disabled(b);
    libos_enable();
    return libos_binding_call(b, type, is_sent ? NULL : values, results, token);
}

/* The type of the oldest message, if it is bare and the event may deliver it as it is. */
static inline const struct flounder_message *bare_input(const struct binding *b,
                                                        const struct lmp_cell **oldest)
{
    const struct lmp_endpoint *endpoint = &b->link.endpoint;
    if (!b->is_idle || endpoint->on_signal != libos_binding_signal ||
        !endpoint_has_message(endpoint))
        return NULL;
    const struct lmp_cell *cell = *oldest = endpoint_peek(endpoint);
    uint16_t number = header_number(cell->words[0]);
    if ((uint16_t)cell->words[0] != HEADER_USED || number >= b->interface->message_count)
        return NULL;
    const struct flounder_message *type = &b->interface->messages[number];
    return holds_bare(cell, type) ? type : NULL;
}

void libos_binding_event(void *arg)
{
    struct binding *b = arg;
    libos_disable();
    const struct lmp_cell *cell;
    const struct flounder_message *type = bare_input(b, &cell);
    if (unlikely(type == NULL)) {
        libos_enable();
        libos_binding_work(b);
        binding_release(b);
        return;
    }

    struct lmp_endpoint *endpoint = &b->link.endpoint;
    uint64_t words[FRAGMENT_WORDS];
    uint32_t token = header_token(cell->words[0]);
    memcpy(words, &cell->words[1], sizeof(words));
    consume(b);
    if (unlikely(endpoint_has_message(endpoint)))
        libos_binding_signal(endpoint, LMP_SIGNAL_MESSAGE);
    libos_enable();

    struct flounder_values values;
    values.words = words; /* a bare message has nothing else */
    errval_t err = binding_run_handler(b, type, &values, token);
    if (unlikely(err != SYS_ERR_OK))
        libos_binding_refuse(b, type, token, err);
    binding_release(b);
}
