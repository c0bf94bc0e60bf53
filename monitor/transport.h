/* Messages between monitors: a small ring for each pair, and a doorbell for each receiver.
 *
 * Sending never waits. What a full ring cannot take stays in the outbox, in order, until the
 * receiver rings back. Messages to oneself use the outbox alone. */
#ifndef MONITOR_TRANSPORT_H
#define MONITOR_TRANSPORT_H

#include "capops/capops.h"

/* A message in the outbox. */
struct envelope {
    struct message message;
    struct envelope *next;
};

/* `outbox` has capops_outbox_capacity() entries. */
void transport_init(const struct boot_info *info, unsigned core, struct envelope *outbox);

void transport_send(unsigned core, const struct message *message);

/* Hand every message that has arrived to capops_receive(). False if there was none. */
bool transport_drain(struct capops *capops);

/* Return once a message may have arrived or the CPU driver has raised something. Polling first is
 * worth it only when an answer is on its way. */
void transport_wait(bool poll_first);

#endif
