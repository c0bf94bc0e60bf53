/* A random workload is a table of actions, each drawn as often as its weight says. Counting their
 * successes shows that a run did more than collect refusals. */
#ifndef TESTS_SIM_ACTIONS_H
#define TESTS_SIM_ACTIONS_H

#include <stdbool.h>
#include <stdint.h>

struct action {
    const char *name;
    bool (*act)(void); /* true if it succeeded */
    unsigned weight;
    uint64_t successes;
};

/* The table's row for the function act_<name>(). */
#define ACTION(name, weight) {#name, act_##name, weight, 0},

/* Choose one of `count` actions, and advance the random state. */
struct action *actions_draw(struct action *actions, unsigned count, uint64_t *random_state);

/* Print a line for each action, with its successes. */
void actions_report(const struct action *actions, unsigned count);

#endif
