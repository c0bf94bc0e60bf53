/* Starting the system's servers, each on its cores and with only the capabilities that it needs. */
#ifndef INIT_SERVERS_H
#define INIT_SERVERS_H

#include <errors/errno.h>

/* Returns once the first instance of every server is serving. */
void servers_start(void);

/* Whether the console has started. */
bool servers_have_console(void);

/* End the run unless something has started. The main file defines it. */
void require_started(errval_t err, const char *what, unsigned core);

#endif
