/* What the short-lived domains of churn.c do with their lives. */
#ifndef ENDURANCE_MORTAL_H
#define ENDURANCE_MORTAL_H

#include "../check.h"

#define MORTAL_FILE "/churn"
#define MORTAL_STATUS 42

/* Each is given a frame of its parent's in slot 0 of cap_argcn. */
enum life {
    LIFE_EMPTY,
    LIFE_MEMORY,
    LIFE_THREADS,
    LIFE_SERVICES,
    LIFE_CYCLE,
    LIFE_SHARING,
    LIFE_PARENT,
    LIFE_SPANNING,
    LIFE_MOVING,
    LIVES,
    LIFE_RESIDENT = LIVES, /* uses every server, counts itself in the frame, and stays */
    LIFE_DRIVER,           /* churn.c's own */
};

/* Live as argv says, on the second core too, and exit with MORTAL_STATUS. */
__attribute__((noreturn)) void mortal_main(char **argv);

/* Start one from this same program. */
struct capref mortal_start(char *program, coreid_t core, enum life life, coreid_t second_core,
                           struct capref frame);

#endif
