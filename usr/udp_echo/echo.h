/* The UDP echo service (RFC 862). Portable POSIX. */
#ifndef UDP_ECHO_ECHO_H
#define UDP_ECHO_ECHO_H

#include <stdint.h>

/* A socket that is bound to the port, or -1 with errno set. */
int echo_listen(uint16_t port);

/* Send each datagram back where it came from. Returns only if receiving fails. */
void echo_serve(int socket);

#endif
