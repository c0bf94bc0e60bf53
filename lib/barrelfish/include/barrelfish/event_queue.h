/* Included by Barrelfish programs; events are queued with waitset_chan_trigger_closure(). */
#ifndef BARRELFISH_EVENT_QUEUE_H
#define BARRELFISH_EVENT_QUEUE_H

#include <barrelfish/waitset_chan.h>

#endif
