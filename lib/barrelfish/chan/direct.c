/* The entry points of sends, calls and events, with fast paths for short messages on one core.
 *
 * A fast path runs disabled instead of taking the lock, and only on an idle binding. Whatever it
 * does not expect, errors included, it leaves untouched for the general path. */
#include "binding.h"

#include <barrelfish_kpi/ipc.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE static __attribute__((noinline))

static inline bool may_send_directly(const struct binding *b, const struct flounder_message *type)
{
    return b->is_idle &&
           (type->is_bare || (type->is_short && !(type->cap_count && type->gives_away[0])));
}

ALWAYS_INLINE bool fits_registers(const struct binding *b, const struct flounder_message *type)
{
    return type->word_count < IPC_WORDS && b->link.send_flags == LMP_SEND_FLAGS_DEFAULT;
}

/* Such a message takes the CPU driver's direct switch. `location` is as in its control word. */
ALWAYS_INLINE struct sysret send_in_registers(const struct binding *b,
                                              const struct flounder_message *type,
                                              const uint64_t *values, uint32_t token,
                                              uint64_t number, uint32_t location)
{
    uint64_t count = type->word_count;
    uint64_t words[IPC_WORDS] = {make_header(type->number, token)};
    if (likely(count == 1)) {
        words[1] = values[0];
    } else if (count != 0) {
        words[1] = values[0];
        words[2] = values[1];
        words[3] = count > 2 ? values[2] : 0;
    }
    return kpi_ipc(number, b->link.peer_address, (1 + count) << 32 | location, words);
}

/* Any message that may be sent directly. */
NEVER_INLINE struct sysret send_directly(const struct binding *b,
                                         const struct flounder_message *type,
                                         const struct flounder_values *values, uint32_t token,
                                         uint32_t location)
{
    uint64_t cap = type->cap_count ? capref_address(values->caps[0]) : CAPREF_NULL;
    if (fits_registers(b, type)) {
        libos_dispatcher.ipc_extras.caps[0] = cap;
        return send_in_registers(b, type, values->words, token,
                                 cap == CAPREF_NULL ? SYSCALL_IPC_SEND : SYSCALL_IPC_SEND_CAP,
                                 location);
    }
    uint64_t message[1 + FRAGMENT_WORDS];
    size_t count = type->word_count;
    message[0] = make_header(type->number, token);
    copy_words(&message[1], values->words, count);
    struct sysret sent = kpi_syscall5(INVOKE_ENDPOINT_SEND, b->link.peer_address, cap,
                                      b->link.send_flags, (uintptr_t)message, 1 + count);
    return (struct sysret){sent.error, 0};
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

/* Enable, after a send that may have run the peer. */
ALWAYS_INLINE void finish_send(struct binding *b, uint64_t receipt)
{
    /* Older signals come first, as in take_signals(). */
    if (likely(receipt != 0) && unlikely(!word_is_clear(&libos_dispatcher.pending)))
        libos_handle_pending();
    if (likely(receipt != 0) || endpoint_take_sole_signal(&b->link.endpoint))
        b->link.endpoint.on_signal(&b->link.endpoint, LMP_SIGNAL_MESSAGE);
    libos_enable();
}

ALWAYS_INLINE bool try_send(struct binding *b, const struct flounder_message *type,
                            const struct flounder_values *values, uint32_t token)
{
    libos_disable();
    if (unlikely(!may_send_directly(b, type))) {
        libos_enable();
        return false;
    }
    struct sysret sent = send_directly(b, type, values, token, b->link.endpoint.expectation);
    finish_send(b, sent.value);
    return sent.error == SYS_ERR_OK;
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

/* Called disabled. A send that has failed has changed nothing. */
NEVER_INLINE void answer_otherwise(struct binding *b, const struct flounder_message *type,
                                   const struct flounder_values *values, errval_t result)
{
    libos_enable();
    if (result != SYS_ERR_OK || !try_send(b, type, values, libos_handling->token))
        libos_binding_answer(b, type, values, result);
}

void flounder_answer(void *head, const struct flounder_message *type,
                     const struct flounder_values *values, errval_t result)
{
    struct binding *b = binding_of(head);
    const struct handling *call = libos_handling;
    if (unlikely(call->is_deferred))
        return;
    libos_disable();
    if (unlikely(result != SYS_ERR_OK || !b->is_idle || !type->is_bare ||
                 !fits_registers(b, type))) {
        answer_otherwise(b, type, values, result);
        return;
    }
    /* On the stack these cost less than in registers that would have to be saved first. */
    const struct flounder_message *volatile kept_type = type;
    const struct flounder_values *volatile kept_values = values;
    struct sysret sent = send_in_registers(b, type, values->words, call->token, SYSCALL_IPC_SEND,
                                           b->link.endpoint.expectation);
    if (likely(sent.error == SYS_ERR_OK))
        finish_send(b, sent.value);
    else
        answer_otherwise(b, kept_type, kept_values, SYS_ERR_OK);
}

static inline uint32_t next_token(struct binding *b)
{
    if (unlikely(++b->last_token == TOKEN_NONE))
        b->last_token = TOKEN_FIRST;
    return b->last_token;
}

/* Take the response if the server has sent it before the send returned. */
ALWAYS_INLINE bool take_response(struct binding *b, const struct flounder_message *type,
                                 const struct flounder_values *results, uint32_t token)
{
    struct lmp_endpoint *endpoint = &b->link.endpoint;
    if (unlikely(!endpoint_has_message(endpoint)))
        return false;
    const struct lmp_cell *cell = endpoint_peek(endpoint);
    if (unlikely(cell->words[0] != make_header(type->number, token) || !holds_bare(cell, type)))
        return false;
    if (likely(type->word_count == 1))
        results->words[0] = cell->words[1];
    else
        copy_words(results->words, &cell->words[1], type->word_count);
    consume(b);
    return true;
}

/* Where a call waits for its response inside the send: nowhere if there is anything else to do. */
ALWAYS_INLINE uint32_t place_to_wait(const struct binding *b)
{
    const struct lmp_endpoint *endpoint = &b->link.endpoint;
    return likely(!endpoint_has_message(endpoint) && libos_may_sleep()) ? endpoint->location : 0;
}

/* Called disabled; `values` is NULL if they have been sent. */
NEVER_INLINE errval_t call_slowly(struct binding *b, const struct flounder_message *type,
                                  const struct flounder_values *values,
                                  const struct flounder_values *results, uint32_t token)
{
    binding_lock_disabled(b);
    libos_enable();
    return libos_binding_call(b, type, values, results, token);
}

/* If this fails, the peer asks for a slot when it needs one. */
static void replace_slot(struct binding *b)
{
    struct capref slot;
    if (err_is_fail(slot_alloc(&slot)))
        return;
    libos_disable();
    bool is_wanted = b->is_idle && b->link.endpoint.buffer->receive_slot == 0;
    if (likely(is_wanted))
        b->link.endpoint.buffer->receive_slot = capref_address(slot);
    libos_enable();
    if (unlikely(!is_wanted))
        slot_free(slot);
}

/* Whether a cell holds exactly this message and its one capability. */
static inline bool holds_with_cap(const struct lmp_cell *cell, const struct flounder_message *type)
{
    return type->is_short && !type->is_valid && type->cap_count != 0 &&
           cell->length == 1U + type->word_count && cell->cap_slot != 0;
}

/* Called disabled. A response with a capability is as simple as a bare one, if that may stay in
 * the slot where it arrived. */
NEVER_INLINE errval_t finish_otherwise(struct binding *b, const struct flounder_message *type,
                                       const struct flounder_values *results, uint32_t token)
{
    const struct flounder_message *response = type + 1;
    const struct lmp_cell *cell = endpoint_peek(&b->link.endpoint);
    if (!endpoint_has_message(&b->link.endpoint) ||
        cell->words[0] != make_header(response->number, token) || !holds_with_cap(cell, response) ||
        !capref_is_null(results->caps[0]))
        return call_slowly(b, type, NULL, results, token);
    copy_words(results->words, &cell->words[1], response->word_count);
    results->caps[0] = endpoint_slot(cell->cap_slot);
    consume(b);
    libos_enable();
    replace_slot(b);
    return SYS_ERR_OK;
}

/* Called disabled, once a call has been sent. */
ALWAYS_INLINE errval_t finish_call(struct binding *b, const struct flounder_message *type,
                                   const struct flounder_values *results, uint32_t token)
{
    if (unlikely(!take_response(b, type + 1, results, token)))
        return finish_otherwise(b, type, results, token);
    /* Only the message that ends a wait comes without a signal, so any other is pending. */
    return libos_enable_and_return(SYS_ERR_OK);
}

/* Called disabled. */
NEVER_INLINE errval_t call_otherwise(struct binding *b, const struct flounder_message *type,
                                     const struct flounder_values *values,
                                     const struct flounder_values *results, uint32_t token)
{
    if (may_send_directly(b, type) &&
        send_directly(b, type, values, token, place_to_wait(b)).error == SYS_ERR_OK)
        return finish_call(b, type, results, token);
    return call_slowly(b, type, values, results, token);
}

errval_t flounder_call(void *head, const struct flounder_message *type,
                       const struct flounder_values *values, const struct flounder_values *results)
{
    struct binding *b = binding_of(head);
    libos_disable();
    uint32_t token = next_token(b);
    if (unlikely(!b->is_idle || !type->is_bare || !fits_registers(b, type) ||
                 !word_is_clear(&libos_dispatcher.wants_ticks) ||
                 endpoint_has_message(&b->link.endpoint)))
        return call_otherwise(b, type, values, results, token);

    /* No other thread runs before the send returns, so the token is still the last. */
    const struct flounder_message *volatile kept_type = type;
    const struct flounder_values *volatile kept_values = values, *volatile kept_results = results;
    if (unlikely(send_in_registers(b, type, values->words, token, SYSCALL_IPC_SEND,
                                   b->link.endpoint.location)
                     .error != SYS_ERR_OK))
        return call_slowly(b, kept_type, kept_values, kept_results, b->last_token);
    return finish_call(b, kept_type, kept_results, b->last_token);
}

/* The type of the oldest message, if the event may take it straight from its cell. */
ALWAYS_INLINE const struct flounder_message *direct_input(const struct binding *b,
                                                          const struct lmp_cell **oldest)
{
    const struct lmp_endpoint *endpoint = &b->link.endpoint;
    if (unlikely(!b->is_idle || endpoint->on_signal != libos_binding_signal ||
                 !endpoint_has_message(endpoint)))
        return NULL;
    const struct lmp_cell *cell = *oldest = endpoint_peek(endpoint);
    uint16_t number = header_number(cell->words[0]);
    if (unlikely((uint16_t)cell->words[0] != HEADER_USED || number >= b->interface->message_count))
        return NULL;
    return &b->interface->messages[number];
}

/* Take the oldest message and enable; returns its token. */
ALWAYS_INLINE uint32_t take_input(struct binding *b, const struct lmp_cell *cell, uint64_t *words)
{
    uint32_t token = header_token(cell->words[0]);
    memcpy(words, &cell->words[1], FRAGMENT_WORDS * sizeof *words);
    consume(b);
    if (unlikely(endpoint_has_message(&b->link.endpoint)))
        libos_binding_signal(&b->link.endpoint, LMP_SIGNAL_MESSAGE);
    libos_enable();
    return token;
}

/* Called disabled, for all but a bare message. One that has a capability besides is as simple. */
NEVER_INLINE void handle_other_input(struct binding *b, const struct flounder_message *type,
                                     const struct lmp_cell *cell)
{
    if (type == NULL || !holds_with_cap(cell, type)) {
        libos_enable();
        libos_binding_work(b);
        return;
    }
    uint64_t words[FRAGMENT_WORDS];
    struct capref cap = endpoint_slot(cell->cap_slot);
    uint32_t token = take_input(b, cell, words);
    replace_slot(b);

    errval_t err =
        binding_run_handler(b, type, &(struct flounder_values){words, NULL, &cap}, token);
    if (unlikely(err != SYS_ERR_OK)) {
        flounder_drop_cap(cap);
        libos_binding_refuse(b, type, token, err);
    }
}

void libos_binding_event(void *arg)
{
    struct binding *b = arg;
    libos_disable();
    const struct lmp_cell *cell = NULL;
    const struct flounder_message *type = direct_input(b, &cell);
    if (likely(type && holds_bare(cell, type))) {
        uint64_t words[FRAGMENT_WORDS];
        uint32_t token = take_input(b, cell, words);
        struct flounder_values values;
        values.words = words; /* a bare message has nothing else */
        errval_t err = binding_run_handler(b, type, &values, token);
        if (unlikely(err != SYS_ERR_OK))
            libos_binding_refuse(b, type, token, err);
    } else {
        handle_other_input(b, type, cell);
    }
    binding_release(b);
}
