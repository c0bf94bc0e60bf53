/* What the protocol costs on large machines, in messages and in simulated time. */
#ifndef TESTS_SIM_SCALE_H
#define TESTS_SIM_SCALE_H

/* Cores come in groups: a file service, and an application on each of the others. */
#define SCALE_GROUP 8

/* scale.c: print each workload's parallel efficiency on that many cores, or with 0 on 32 to 512. */
void scale_report(unsigned cores);

/* messages.c: print how many messages a revoke takes, by machine size and number of sharers. */
void scale_count_messages(void);

#endif
