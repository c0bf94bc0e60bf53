/* The life of a program's stack: its start, its card, and the delivery of its last words. */
#include "socket.h"

#include <barrelfish/deferred.h>
#include <driftfish/nic.h>

#define LINGER_US 5000000 /* without progress */
#define LINGER_LOOK_US 1000

/* The stack ends with the program, so what it still holds must leave first. The lock stays
 * taken, so that no other thread sees its connections end. */
static void deliver_the_rest(void)
{
    if (!libnet_is_on_core())
        return;
    files_enter();
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++) {
        struct socket *socket;
        if (libos_descriptors[descriptor] && libnet_socket_of(descriptor, &socket) == 0 &&
            socket->protocol->type == SOCK_STREAM)
            socket->protocol->shutdown(socket, SHUT_WR);
    }
    systime_t deadline = 0;
    for (size_t least = SIZE_MAX, left; (left = libnet_stack->undelivered()) > 0;) {
        if (left < least)
            deadline = libnet_deadline_after(LINGER_US);
        else if (systime_now() > deadline)
            break;
        least = MIN(least, left);
        barrelfish_usleep(LINGER_LOOK_US);
        libnet_stack->receive();
        libnet_stack->run_timers();
    }
}

errval_t libnet_start(void)
{
    if (!libnet_claim_core())
        return NET_ERR_OTHER_CORE;
    errval_t err = libnet_stack ? SYS_ERR_OK : libnet_stack_start(&libnet_stack);
    if (err_is_ok(err))
        libos_before_exit = deliver_the_rest;
    return err;
}

static bool is_loopback(in_addr_t address)
{
    return ntohl(address) >> 24 == INADDR_LOOPBACK >> 24;
}

int libnet_take_card_for(in_addr_t address)
{
    errval_t err = is_loopback(address) ? SYS_ERR_OK : libnet_stack->take_card();
    if (likely(err_is_ok(err)) || err_no(err) == NIC_ERR_NO_NIC)
        return 0;
    return err_no(err) == NIC_ERR_ALL_HELD ? -EBUSY : -ENETDOWN;
}

int libnet_await_address_for(struct socket *socket, in_addr_t address)
{
    int result = 0;
    for (systime_t due;
         result == 0 && !is_loopback(address) && (due = libnet_stack->address_due());)
        result = libnet_sleep_holding(socket, &libnet_pollers, due);
    return result == -EBADF ? result : 0;
}

errval_t driftfish_net_start(void)
{
    files_enter();
    errval_t err = libnet_start();
    if (err_is_ok(err))
        err = libnet_stack->take_card();
    for (systime_t due; err_is_ok(err) && (due = libnet_stack->address_due());) {
        if (!libnet_sleep(&libnet_pollers, due))
            err = NET_ERR_NO_ADDRESS;
    }
    files_leave(0);
    return err;
}

void driftfish_net_get_status(struct driftfish_net_status *status)
{
    *status = (struct driftfish_net_status){.nic = NIC_ANY};
    files_enter();
    if (libnet_stack && libnet_is_on_core())
        libnet_stack->get_status(status);
    files_leave(0);
}
