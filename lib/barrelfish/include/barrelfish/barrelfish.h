/* The library OS: capabilities, memory, threads, events and channels. */
#ifndef BARRELFISH_BARRELFISH_H
#define BARRELFISH_BARRELFISH_H

#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/cdefs.h>
#include <sys/param.h>

#include <barrelfish/cap_predicates.h>
#include <barrelfish/capabilities.h>
#include <barrelfish/cpu.h>
#include <barrelfish/debug.h>
#include <barrelfish/dispatch.h>
#include <barrelfish/domain.h>
#include <barrelfish/lmp_chan.h>
#include <barrelfish/memobj.h>
#include <barrelfish/memory_client.h>
#include <barrelfish/pmap.h>
#include <barrelfish/syscalls.h>
#include <barrelfish/thread_sync.h>
#include <barrelfish/threads.h>
#include <barrelfish/types.h>
#include <barrelfish/ump_chan.h>
#include <barrelfish/vregion.h>
#include <barrelfish/vspace.h>
#include <barrelfish/waitset.h>

#endif
