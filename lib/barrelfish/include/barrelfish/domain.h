/* A domain and its dispatchers. */
#ifndef BARRELFISH_DOMAIN_H
#define BARRELFISH_DOMAIN_H

#include <barrelfish/dispatch.h>
#include <barrelfish/threads.h>

#endif
