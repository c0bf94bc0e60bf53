/* Calls and replies on the general path. Booted tests cover the fast paths. */
#include "fixture.h"

#include "ipc/parcel.h"

enum { CLIENT = APPLICATION, SERVER, OTHER };
enum { PORT = 10, BADGED, FRAME = 20, SPARE = 30, INBOX = 100 };

#define LOCATION 2048
#define CELLS 4
#define SLOTS 8
#define BADGE 77
#define STRING_LIMIT 200
#define PORT_OF(domain) SLOT(PORT + 2 * (domain))
#define SERVER_PORT SLOT(BADGED)
#define INBOX_SLOT(domain, index) SLOT(INBOX + SLOTS * (domain) + (index))
#define LINKED (IPC_RECEIPT_MESSAGE | IPC_RECEIPT_LINKED)

static struct lmp_buffer *buffer_for(unsigned domain)
{
    return (struct lmp_buffer *)((char *)host.frames[domain] + LOCATION);
}

static struct ipc_inbox *inbox_for(unsigned domain)
{
    return (struct ipc_inbox *)&buffer_for(domain)->cells[CELLS];
}

static void make_ports(void)
{
    for (unsigned domain = CLIENT; domain <= OTHER; domain++) {
        assert_ok(CALL(INVOKE_DISPATCHER_CREATE_ENDPOINT, SYSTEM(HOST_SLOT_DISPATCHER + domain),
                       PORT_OF(domain), LOCATION, CELLS | IPC_PORT));
        *inbox_for(domain) = (struct ipc_inbox){.provided = SLOTS, .string_limit = STRING_LIMIT};
        for (unsigned i = 0; i < SLOTS; i++)
            inbox_for(domain)->slots[i] = (capaddr_t)INBOX_SLOT(domain, i);
    }
    assert_ok(CALL(INVOKE_ENDPOINT_MINT, PORT_OF(SERVER), SERVER_PORT, BADGE, CAPRIGHTS_ALLRIGHTS));
}

/* Make a system call as a domain, which the scheduler has just picked. */
static errval_t as(unsigned domain, uint64_t target, uint64_t control)
{
    caller = host.domains[domain];
    list_remove(&caller->ready_link);
    return CALL(SYSCALL_IPC, target, 1, control, 2, 3, 4);
}

static void await_call(unsigned domain)
{
    host.frames[domain]->pending = 0;
    assert_ok(as(domain, CAPREF_NULL, IPC_OP_RECEIVE | IPC_WAIT | LOCATION));
    assert_true(host.domains[domain]->blocked);
}

static errval_t call_from(unsigned domain, uint64_t port, uint64_t flags)
{
    return as(domain, port, IPC_OP_CALL | flags | (capaddr_t)PORT_OF(domain));
}

static void link_client_to_server(void)
{
    make_ports();
    await_call(SERVER);
    assert_ok(call_from(CLIENT, SERVER_PORT, IPC_WAIT));
}

static void attach(unsigned domain, unsigned count, const uint64_t *caps)
{
    host.frames[domain]->ipc_extras.cap_count = (uint16_t)count;
    for (unsigned i = 0; i < count; i++)
        host.frames[domain]->ipc_extras.caps[i] = caps[i];
}

static void stop(unsigned domain)
{
    caller = host.domains[HOST_MONITOR];
    assert_ok(CALL(INVOKE_DISPATCHER_STOP, SYSTEM(HOST_SLOT_DISPATCHER + domain)));
}

static void assert_received(unsigned domain, uint64_t receipt)
{
    const struct user_registers *registers = &host.domains[domain]->registers;
    assert_false(host.domains[domain]->blocked);
    assert_int_equal(registers->rdx, receipt);
    assert_true(registers->rsi == 1 && registers->r10 == 2 && registers->r8 == 3 &&
                registers->r9 == 4);
}

TEST(a_call_to_a_waiting_server_needs_no_slot_and_is_answered_once)
{
    link_client_to_server();
    assert_received(SERVER, (uint64_t)BADGE << 32 | LINKED);
    assert_true(host.domains[CLIENT]->blocked);
    assert_int_equal(inbox_for(SERVER)->taken, 0);
    assert_ok(as(SERVER, CAPREF_NULL, IPC_OP_REPLY));
    assert_received(CLIENT, IPC_RECEIPT_MESSAGE);
    assert_refused(as(SERVER, CAPREF_NULL, IPC_OP_REPLY), SYS_ERR_IPC_NO_CALLER);
}

TEST(a_queued_call_brings_a_reply_capability_that_does_nothing_else)
{
    make_ports();
    assert_ok(call_from(CLIENT, SERVER_PORT, IPC_WAIT));
    assert_int_equal(buffer_for(SERVER)->cells[0].length,
                     IPC_RECEIPT_MESSAGE | IPC_RECEIPT_REPLY_SLOT);
    assert_int_equal(buffer_for(SERVER)->cells[0].badge, BADGE);

    const uint64_t reply = INBOX_SLOT(SERVER, 0);
    caller = host.domains[SERVER];
    assert_refused(COPY(SLOT(SPARE), reply), SYS_ERR_CAP_NOT_COPYABLE);
    assert_refused(CALL(INVOKE_ENDPOINT_MINT, reply, SLOT(SPARE), 1, 0), SYS_ERR_CAP_NOT_COPYABLE);
    assert_refused(CALL(INVOKE_CAP_WRAP, reply, SLOT(SPARE), 0), SYS_ERR_CAP_NOT_WRAPPABLE);
    assert_refused(REVOKE(reply), SYS_ERR_CAP_RIGHTS);
    assert_refused(CALL(INVOKE_ENDPOINT_SEND, reply, CAPREF_NULL, 0, 0, 0), SYS_ERR_CAP_RIGHTS);
    assert_ok(as(SERVER, reply, IPC_OP_REPLY));
    assert_received(CLIENT, IPC_RECEIPT_MESSAGE);
    assert_int_equal(buffer_for(CLIENT)->signals, 0);
    assert_empty(reply);
    assert_refused(as(SERVER, PORT_OF(CLIENT), IPC_OP_REPLY), SYS_ERR_IPC_NO_CALLER);
}

TEST(a_saved_reply_moves_in_a_message_and_fails_the_call_if_deleted)
{
    link_client_to_server();
    assert_ok(as(SERVER, SLOT(SPARE), IPC_OP_SAVE));
    attach(SERVER, 2, (uint64_t[]){SLOT(SPARE), SLOT(SPARE)});
    assert_refused(as(SERVER, PORT_OF(OTHER), IPC_OP_POST | IPC_EXTRAS), SYS_ERR_CAP_NOT_COPYABLE);
    attach(SERVER, 1, (uint64_t[]){SLOT(SPARE)});
    assert_refused(as(SERVER, SLOT(SPARE), IPC_OP_REPLY | IPC_EXTRAS), SYS_ERR_CAP_NOT_COPYABLE);
    assert_ok(as(SERVER, PORT_OF(OTHER), IPC_OP_POST | IPC_EXTRAS));
    assert_empty(SLOT(SPARE));
    assert_true(host.domains[CLIENT]->blocked);
    assert_ok(DELETE(INBOX_SLOT(OTHER, 0)));
    assert_int_equal(buffer_for(CLIENT)->signals, LMP_SIGNAL_CLOSED);
    assert_false(host.domains[CLIENT]->blocked);
}

TEST(a_reply_capability_dies_with_its_caller)
{
    link_client_to_server();
    assert_ok(as(SERVER, SLOT(SPARE), IPC_OP_SAVE));
    assert_ok(DELETE(SYSTEM(HOST_SLOT_DISPATCHER + CLIENT)));
    assert_empty(SLOT(SPARE));
}

TEST(a_callees_stop_fails_the_call)
{
    link_client_to_server();
    stop(SERVER);
    assert_int_equal(buffer_for(CLIENT)->signals, LMP_SIGNAL_CLOSED);
    assert_false(host.domains[CLIENT]->blocked);
    assert_null(host.domains[CLIENT]->callee);
    assert_int_equal(call_from(CLIENT, SERVER_PORT, 0), SYS_ERR_LMP_NO_TARGET);
}

TEST(a_reply_meant_for_a_dead_caller_never_reaches_the_next)
{
    link_client_to_server();
    stop(CLIENT);
    await_call(SERVER);
    assert_ok(call_from(OTHER, SERVER_PORT, IPC_WAIT));
    assert_received(SERVER, (uint64_t)BADGE << 32 | IPC_RECEIPT_MESSAGE | IPC_RECEIPT_REPLY_SLOT);
    assert_int_equal(as(SERVER, CAPREF_NULL, IPC_OP_REPLY), SYS_ERR_LMP_NO_TARGET);
    assert_true(host.domains[OTHER]->blocked);
}

TEST(capabilities_arrive_all_or_none)
{
    make_ports();
    make(SLOT(FRAME), ObjType_Frame, PAGE);
    const uint64_t control = IPC_OP_POST | IPC_EXTRAS;
    attach(CLIENT, 4, (uint64_t[]){SLOT(FRAME), RAM, SLOT(FRAME), SLOT(SPARE)});
    assert_refused(as(CLIENT, SERVER_PORT, control),
                   err_push(SYS_ERR_CAP_NOT_FOUND, SYS_ERR_LMP_CAPTRANSFER_SRC_LOOKUP));
    host.frames[CLIENT]->ipc_extras.cap_count = IPC_CAPS + 1;
    assert_refused(as(CLIENT, SERVER_PORT, control), SYS_ERR_INVALID_ARGUMENT);

    attach(CLIENT, 4, (uint64_t[]){SLOT(FRAME), RAM, SLOT(FRAME), RAM});
    assert_ok(MINT(SLOT(SPARE), SERVER_PORT, CAPRIGHTS_WRITE));
    assert_refused(as(CLIENT, SLOT(SPARE), control), SYS_ERR_CAP_RIGHTS);
    struct ipc_inbox *inbox = inbox_for(SERVER);
    const capaddr_t bad_slots[] = {inbox->slots[0], (capaddr_t)RAM, UINT32_MAX};
    for (unsigned i = 0; i < ARRAY_LENGTH(bad_slots); i++) {
        inbox->slots[3] = bad_slots[i];
        assert_refused(as(CLIENT, SERVER_PORT, control), SYS_ERR_LMP_CAPTRANSFER_DST_SLOT);
    }
    inbox->slots[3] = (capaddr_t)INBOX_SLOT(SERVER, 3);
    inbox->provided = 4;
    assert_refused(call_from(CLIENT, SERVER_PORT, IPC_EXTRAS), SYS_ERR_LMP_CAPTRANSFER_DST_SLOT);

    host.frames[CLIENT]->ipc_extras.lends = true;
    assert_ok(as(CLIENT, SERVER_PORT, control));
    assert_int_equal(identify(INBOX_SLOT(SERVER, 2)).type, ObjType_Frame);
    assert_int_equal(identify(INBOX_SLOT(SERVER, 3)).rights,
                     CAPRIGHTS_ALLRIGHTS & ~CAPRIGHTS_REVOKE);
}

TEST(a_string_wraps_around_the_cells_and_respects_its_limits)
{
    make_ports();
    char text[STRING_LIMIT + 1];
    for (unsigned i = 0; i < sizeof text; i++)
        text[i] = (char)i;
    volatile struct ipc_extras *extras = &host.frames[CLIENT]->ipc_extras;
    struct lmp_buffer *buffer = buffer_for(SERVER);
    const uint64_t control = IPC_OP_POST | IPC_EXTRAS;
    buffer->delivered = buffer->consumed = 2;

    extras->string_bytes = STRING_LIMIT;
    assert_refused(as(CLIENT, SERVER_PORT, control), SYS_ERR_INVALID_USER_BUFFER);
    extras->string = (uint64_t)text;
    extras->string_bytes = STRING_LIMIT + 1;
    assert_refused(as(CLIENT, SERVER_PORT, control), SYS_ERR_IPC_STRING_TOO_LONG);
    extras->string_bytes = STRING_LIMIT;
    assert_ok(as(CLIENT, SERVER_PORT, control));
    const size_t cell = sizeof(struct lmp_cell);
    assert_memory_equal(&buffer->cells[3], text, cell);
    assert_memory_equal(&buffer->cells[0], text + cell, STRING_LIMIT - cell);
    assert_refused(as(CLIENT, SERVER_PORT, IPC_OP_POST), SYS_ERR_LMP_BUF_OVERFLOW);
}

TEST(only_ports_take_calls_and_replies)
{
    make_ports();
    const uint64_t plain = SYSTEM(HOST_SLOT_ENDPOINT + CLIENT);
    assert_refused(call_from(OTHER, plain, 0), SYS_ERR_IPC_NOT_PORT);
    assert_refused(as(CLIENT, SERVER_PORT, IPC_OP_CALL | (capaddr_t)plain), SYS_ERR_IPC_NOT_PORT);
    assert_refused(as(CLIENT, SERVER_PORT, IPC_OP_CALL | (capaddr_t)PORT_OF(OTHER)),
                   SYS_ERR_IPC_NOT_PORT);
    assert_refused(as(CLIENT, SERVER_PORT, IPC_OP_MASK), SYS_ERR_INVALID_ARGUMENT);
    const uint64_t last_fit = PAGE - sizeof(struct lmp_buffer) - CELLS * sizeof(struct lmp_cell);
    assert_refused(CALL(INVOKE_DISPATCHER_CREATE_ENDPOINT, SYSTEM(HOST_SLOT_DISPATCHER + CLIENT),
                        SLOT(SPARE), last_fit, CELLS | IPC_PORT),
                   SYS_ERR_ENDPOINT_BUFFER);
}

TEST(a_link_never_leads_a_reply_to_another_domains_port)
{
    make_ports();
    await_call(SERVER);
    assert_ok(as(CLIENT, SERVER_PORT, IPC_OP_CALL | (capaddr_t)PORT_OF(OTHER)));
    assert_int_equal(as(SERVER, CAPREF_NULL, IPC_OP_REPLY), SYS_ERR_LMP_NO_TARGET);
    assert_int_equal(buffer_for(OTHER)->delivered, 0);
}
