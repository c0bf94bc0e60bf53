/* What the system says about a domain's end. */
#ifndef SPAWND_REPORT_H
#define SPAWND_REPORT_H

#include <barrelfish_kpi/dispatcher.h>

/* Print why the domain stopped, unless it exited or was killed, and return its status. */
uint8_t report_stop(const char *name, const struct dispatcher_stop *stop);

#endif
