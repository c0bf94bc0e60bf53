/* Clocks and sleeping. Every clock counts from the machine's start, and processor time is taken to
 * be all the time that has passed. */
#include "system_call.h"

#include <barrelfish/deferred.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#define US_PER_SECOND 1000000L
#define NS_PER_SECOND 1000000000L
#define NS_PER_US 1000L

static struct timeval time_now(void)
{
    long microseconds = (long)systime_to_us(systime_now());
    return (struct timeval){microseconds / US_PER_SECOND, microseconds % US_PER_SECOND};
}

SYSTEM_CALL int gettimeofday(struct timeval *restrict now, void *restrict zone)
{
    (void)zone;
    if (now)
        *now = time_now();
    return 0;
}

SYSTEM_CALL int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
        return fail_with(EINVAL);
    long nanoseconds = (long)systime_to_ns(systime_now());
    *now = (struct timespec){nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND};
    return 0;
}

SYSTEM_CALL clock_t times(struct tms *used)
{
    clock_t now = systime_to_us(systime_now()) / (US_PER_SECOND / CLOCKS_PER_SEC);
    if (used)
        *used = (struct tms){.tms_utime = now};
    return now;
}

SYSTEM_CALL int getrusage(int who, struct rusage *usage)
{
    if (who != RUSAGE_SELF && who != RUSAGE_CHILDREN)
        return fail_with(EINVAL);
    *usage = (struct rusage){0};
    if (who == RUSAGE_SELF)
        usage->ru_utime = time_now();
    return 0;
}

SYSTEM_CALL int nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (duration->tv_sec < 0 || duration->tv_nsec < 0 || duration->tv_nsec >= NS_PER_SECOND)
        return fail_with(EINVAL);
    delayus_t delay = UINT64_MAX;
    if (duration->tv_sec < INT64_MAX / US_PER_SECOND)
        delay = duration->tv_sec * US_PER_SECOND + DIVIDE_ROUND_UP(duration->tv_nsec, NS_PER_US);
    barrelfish_usleep(delay);
    if (left)
        *left = (struct timespec){0};
    return 0;
}

SYSTEM_CALL int usleep(useconds_t microseconds)
{
    barrelfish_usleep(microseconds);
    return 0;
}

SYSTEM_CALL unsigned sleep(unsigned seconds)
{
    barrelfish_usleep((delayus_t)seconds * US_PER_SECOND);
    return 0;
}
