/* Meetings at the board. */
#include "board.h"

#include <stdlib.h>
#include <time.h>

#define NS_PER_S 1000000000L
#define LOOK_NS 1000000L
#define NOTICE_NS (4 * LOOK_NS)
#define SPIN_NS 50000L /* longer than a timer's wake-up takes */
/* Asking whether the workers live disturbs them. */
#define LOOKS_PER_ROLL_CALL 512
#define LOOKS_WITHOUT_HEARTBEAT 60000

static int64_t now(void)
{
    struct timespec time;
    VERIFY(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static void sleep_until(int64_t moment)
{
    const struct timespec time = {moment / NS_PER_S, moment % NS_PER_S};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

void board_meet(struct board *board)
{
    const unsigned earlier = board->meetings;
    board->arrivals++;
    for (unsigned heartbeat = 0, silence = 0; board->meetings == earlier; silence++) {
        if (heartbeat != board->heartbeat)
            heartbeat = board->heartbeat, silence = 0;
        if (silence == LOOKS_WITHOUT_HEARTBEAT)
            exit(EXIT_FAILURE);
        sleep_until(now() + LOOK_NS);
    }
    const int64_t moment = board->moment;
    sleep_until(moment - SPIN_NS);
    while (now() < moment)
        __builtin_ia32_pause();
}

static bool all_live(const struct board *board)
{
    for (unsigned number = 0; number < board->workers; number++) {
        if (worker_has_ended(number))
            return false;
    }
    return true;
}

bool board_hold_meeting(struct board *board)
{
    /* Its looks fall at the same times in every pass, so they cost each crowd the same. */
    sleep_until(board->moment + LOOK_NS);
    for (unsigned looks = 1; board->arrivals < (board->meetings + 1) * board->workers; looks++) {
        if (looks % LOOKS_PER_ROLL_CALL == 0 && !all_live(board))
            return false;
        board->heartbeat++;
        sleep_until(now() + LOOK_NS);
    }
    board->moment = now() + NOTICE_NS;
    board->meetings++;
    return true;
}
