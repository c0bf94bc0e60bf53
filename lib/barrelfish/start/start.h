/* Start-up, as the layers that join further cores to a domain need it. */
#ifndef START_START_H
#define START_START_H

#include "../base/core.h"

/* Where _start continues. */
void libos_start_domain(const struct domain_start *start) __attribute__((noreturn));

/* Turn a dispatcher that was started to extend a domain into part of it. Any other returns. */
void libos_join_domain(void);

#endif
