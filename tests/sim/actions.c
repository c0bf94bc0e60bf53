/* Drawing from a table of actions, and reporting on it. */
#include "actions.h"

#include "host.h"
#include <stdio.h>

struct action *actions_draw(struct action *actions, unsigned count, uint64_t *random_state)
{
    struct action *chosen = actions;
    for (unsigned i = 0, total = 0; i < count; i++) {
        total += actions[i].weight;
        chosen = host_random(random_state, total) < actions[i].weight ? &actions[i] : chosen;
    }
    return chosen;
}

void actions_report(const struct action *actions, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        printf("%-18s %10lu succeeded\n", actions[i].name, actions[i].successes);
}
