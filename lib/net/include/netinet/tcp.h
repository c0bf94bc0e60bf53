/* The options at level IPPROTO_TCP. Each is an int. */
#ifndef DRIFTFISH_NETINET_TCP_H
#define DRIFTFISH_NETINET_TCP_H

#define TCP_NODELAY 1
#define TCP_KEEPIDLE 4  /* with SO_KEEPALIVE: the seconds of silence before the first probe */
#define TCP_KEEPINTVL 5 /* the seconds between probes */
#define TCP_KEEPCNT 6   /* the unanswered probes that end the connection */

#endif
