/* POSIX barriers. */
#include <errno.h>
#include <pthread.h>

int pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *attributes,
                         unsigned count)
{
    (void)attributes;
    *barrier = (pthread_barrier_t){.needed = count};
    return count == 0 ? EINVAL : 0;
}

int pthread_barrier_destroy(pthread_barrier_t *barrier)
{
    /* The first thread to leave may destroy it while the others are still waking. */
    pthread_mutex_lock(&barrier->guard);
    while (barrier->leaving > 0)
        pthread_cond_wait(&barrier->changed, &barrier->guard);
    int error = barrier->arrived > 0 ? EBUSY : 0;
    pthread_mutex_unlock(&barrier->guard);
    return error;
}

int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    int result = 0;
    pthread_mutex_lock(&barrier->guard);
    if (++barrier->arrived == barrier->needed) {
        barrier->leaving += barrier->needed - 1;
        barrier->arrived = 0;
        barrier->round_number++;
        pthread_cond_broadcast(&barrier->changed);
        result = PTHREAD_BARRIER_SERIAL_THREAD;
    } else {
        for (unsigned round = barrier->round_number; round == barrier->round_number;)
            pthread_cond_wait(&barrier->changed, &barrier->guard);
        if (--barrier->leaving == 0)
            pthread_cond_broadcast(&barrier->changed);
    }
    pthread_mutex_unlock(&barrier->guard);
    return result;
}
