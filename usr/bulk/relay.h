/* One more hop in a bulk channel: everything is forwarded both ways until either side closes. */
#ifndef BULK_RELAY_H
#define BULK_RELAY_H

#include <driftfish/bulk.h>

/* Starts zeroed. */
struct relay {
    struct bulk_channel bound, created;
};

/* Bind to an endpoint, running the events of `ws` until that is done. */
errval_t relay_bind(struct relay *relay, struct bulk_endpoint_descriptor *endpoint,
                    struct waitset *ws);

/* Then create a channel with the same terms at another. */
errval_t relay_offer(struct relay *relay, struct bulk_endpoint_descriptor *endpoint);

/* Run the events until neither channel is open. */
void relay_run(struct relay *relay);

/* Have both close soon. Any thread may call this. */
void relay_abort(struct relay *relay);

#endif
