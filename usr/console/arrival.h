/* Knowing when input may have arrived. */
#ifndef CONSOLE_ARRIVAL_H
#define CONSOLE_ARRIVAL_H

#include <stdbool.h>

/* Run `look` once from the default waitset: at once, or when a device may have further bytes. The
 * second needs the devices to have been emptied, and `had_bytes` says whether that yielded any. */
void arrival_look_now(void (*look)(void));
void arrival_await(void (*look)(void), bool had_bytes);

#endif
