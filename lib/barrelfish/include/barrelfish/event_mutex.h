/* Included by Barrelfish programs; handlers exclude each other with a struct thread_mutex. */
#ifndef BARRELFISH_EVENT_MUTEX_H
#define BARRELFISH_EVENT_MUTEX_H

#include <barrelfish/thread_sync.h>
#include <barrelfish/waitset.h>

#endif
