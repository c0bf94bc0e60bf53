/* The slots, endpoint buffers and arguments of a worker that makes random system calls. Once it has
 * begun, it runs disabled and without its library. */
#ifndef AUTHORITY_POOL_H
#define AUTHORITY_POOL_H

#include "campaign.h"
#include <barrelfish_kpi/dispatcher.h>
#include <barrelfish_kpi/monitor_call.h>

#define SHARED ((struct dispatcher_shared *)DISPATCHER_ADDRESS)
#define ANY_TYPE (UINT64_MAX - BIT(ObjType_Null))

/* Make the pool, export its inbox, and leave the library behind. */
void pool_open(void);

/* Before each call: make room in the buffers and in the pool, and replace what is used up. */
void pool_tend(void);

/* Learn what a call has done to an address, if it is one of the pool's. */
void pool_refresh(uint64_t address);

/* These are usually right, and sometimes any slot or none. A capability of one of these types; an
 * empty slot; an endpoint that this dispatcher has made; the location of one of its buffers. */
uint64_t pool_pick(uint64_t types);
uint64_t pool_pick_empty(void);
uint64_t pool_pick_own_endpoint(void);
uint64_t pool_pick_location(void);

/* Whether it seems to have a capability of one of these types. */
bool pool_holds(uint64_t types);

/* Its own inbox, and that of the core's other worker once that has sent it, with this word plus its
 * number. */
#define POOL_INBOX_WORD 0x1b0c000
uint64_t pool_inbox(void);
uint32_t pool_inbox_location(void);
uint64_t pool_neighbour(void);

/* What a slot holds, or ObjType_Null. */
struct capability pool_identify(uint64_t address);

#define POOL_BUFFER_CELLS 4

/* The program defines this: start a monitor call, unless one is under way. */
void calls_ask_monitor(const struct monitor_call *call);

#endif
