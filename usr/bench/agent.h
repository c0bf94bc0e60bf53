/* Agents: further instances of this program that carry out if/cap_agent.if for it. */
#ifndef BENCH_AGENT_H
#define BENCH_AGENT_H

#include <if/cap_agent_defs.h>

typedef struct cap_agent_binding agent_t;

/* Call this first in main(). In an agent it never returns. */
void agent_main(int argc, char *argv[]);

/* Start an agent and bind to it. */
agent_t *agent_start(coreid_t core);

/* Kill every agent, and wait until their memory is free. */
void agents_stop(void);

/* Make a call that must reach the agent: ASK(agent, remove, slot, &result). */
#define ASK(agent, call, ...) agent_require((agent)->rpc_tx_vtbl.call(agent, ##__VA_ARGS__), #call)
void agent_require(errval_t err, const char *what);

/* Add RAM capabilities of one page, each a tree node, to this core's mapping database. */
void populate_mdb(size_t count);

#endif
