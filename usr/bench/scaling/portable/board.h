/* The memory through which a leader and its workers meet.
 *
 * Nobody sends a message or spins for long: one would disturb a worker that is still being timed,
 * and the other costs an emulator as much as work. All look at the board once a millisecond, and
 * the leader names the moment at which they go on far enough ahead for each to set a timer. */
#ifndef BENCH_SCALING_BOARD_H
#define BENCH_SCALING_BOARD_H

#include "crowd.h"

#include <stdatomic.h>

#define FOLDER_BYTES 64

enum pass { COLD, WARM, PASSES };

struct board {
    char load[RESULT_NAME_BYTES], folder[FOLDER_BYTES];
    unsigned workers, passes;
    long id;
    _Alignas(64) atomic_uint arrivals; /* at all meetings together */
    _Alignas(64) atomic_uint meetings; /* those whose end has been named */
    int64_t moment;                    /* the latest one's end, in monotonic nanoseconds */
    atomic_uint heartbeat;             /* the leader's */
    struct stretch {
        _Alignas(64) uint64_t begin, end;
    } stretches[WORKERS_MAX]; /* of the latest pass, in ticks */
};

/* A worker waits for all others, and returns at the same moment as they do. It exits if its leader
 * has gone. */
void board_meet(struct board *board);

/* The leader waits until all workers have come to the next meeting, and lets them go on. False if
 * one has ended instead. */
bool board_hold_meeting(struct board *board);

/* The load with this name; NULL if there is none, or if it is not linked in. */
const struct load *load_named(const char *name);

#endif
