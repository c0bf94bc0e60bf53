/* The guest's part of the network benchmarks, the same on Driftfish and on Linux: it runs the
 * shipped server's code. The host makes the load, and the emulator counts the instructions, because
 * a guest's own counter also runs while it is halted. See tools/driftfish/bench/load.py. */
#ifndef BENCH_NETWORK_LOADED_H
#define BENCH_NETWORK_LOADED_H

#include <stdbool.h>

/* The card that the host's load arrives on has this hardware address, and 10.0.3.1. */
#define LOADED_MAC "\x02\x44\x0a\x00\x03\x01"

/* Serve "udp_echo" or "http_request" until the host sends the samples, and report them. False if
 * anything has failed, the host's checks included. */
bool serve_under_load(const char *name);

#endif
