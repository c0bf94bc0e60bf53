/* POSIX read-write locks. */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

#define WRITER (-1)

int pthread_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attributes)
{
    (void)attributes;
    *lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    return 0;
}

int pthread_rwlock_destroy(pthread_rwlock_t *lock)
{
    return lock->holders != 0 ? EBUSY : 0;
}

static bool is_available(const pthread_rwlock_t *lock, bool to_write)
{
    return to_write ? lock->holders == 0 : lock->holders != WRITER;
}

static int acquire(pthread_rwlock_t *lock, bool to_write, bool may_wait)
{
    pthread_mutex_lock(&lock->guard);
    while (may_wait && !is_available(lock, to_write))
        pthread_cond_wait(&lock->changed, &lock->guard);
    bool is_taken = is_available(lock, to_write);
    if (is_taken)
        lock->holders = to_write ? WRITER : lock->holders + 1;
    pthread_mutex_unlock(&lock->guard);
    return is_taken ? 0 : EBUSY;
}

int pthread_rwlock_rdlock(pthread_rwlock_t *lock)
{
    return acquire(lock, false, true);
}

int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock)
{
    return acquire(lock, false, false);
}

int pthread_rwlock_wrlock(pthread_rwlock_t *lock)
{
    return acquire(lock, true, true);
}

int pthread_rwlock_trywrlock(pthread_rwlock_t *lock)
{
    return acquire(lock, true, false);
}

int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    pthread_mutex_lock(&lock->guard);
    int error = lock->holders == 0 ? EPERM : 0;
    lock->holders = lock->holders > 0 ? lock->holders - 1 : 0;
    if (lock->holders == 0)
        pthread_cond_broadcast(&lock->changed);
    pthread_mutex_unlock(&lock->guard);
    return error;
}
