/* POSIX mutexes and spin locks. */
#include <barrelfish/threads.h>
#include <errno.h>
#include <pthread.h>

struct __attribute__((may_alias)) mutex {
    struct thread_mutex lock;
    struct thread *volatile owner;
    unsigned extra_locks;
    int type;
};

_Static_assert(sizeof(struct mutex) <= sizeof(pthread_mutex_t), "the public type is too small");

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    *(struct mutex *)mutex = (struct mutex){.type = attributes ? attributes->type : 0};
    return 0;
}

int pthread_mutex_destroy(pthread_mutex_t *mutex)
{
    return ((struct mutex *)mutex)->owner ? EBUSY : 0;
}

static int acquire(struct mutex *mutex, bool may_wait)
{
    struct thread *self = thread_self();
    if (mutex->owner == self) {
        if (mutex->type != PTHREAD_MUTEX_RECURSIVE)
            return may_wait ? EDEADLK : EBUSY;
        mutex->extra_locks++;
        return 0;
    }
    if (may_wait)
        thread_mutex_lock(&mutex->lock);
    else if (!thread_mutex_trylock(&mutex->lock))
        return EBUSY;
    mutex->owner = self;
    return 0;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return acquire((struct mutex *)mutex, true);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return acquire((struct mutex *)mutex, false);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    struct mutex *held = (struct mutex *)mutex;
    if (held->owner != thread_self())
        return EPERM;
    if (held->extra_locks > 0) {
        held->extra_locks--;
        return 0;
    }
    held->owner = NULL;
    thread_mutex_unlock(&held->lock);
    return 0;
}

int pthread_mutexattr_init(pthread_mutexattr_t *attributes)
{
    attributes->type = PTHREAD_MUTEX_DEFAULT;
    return 0;
}

int pthread_mutexattr_destroy(pthread_mutexattr_t *attributes)
{
    (void)attributes;
    return 0;
}

int pthread_mutexattr_settype(pthread_mutexattr_t *attributes, int type)
{
    if (type < PTHREAD_MUTEX_NORMAL || type > PTHREAD_MUTEX_ERRORCHECK)
        return EINVAL;
    attributes->type = type;
    return 0;
}

int pthread_mutexattr_gettype(const pthread_mutexattr_t *attributes, int *type)
{
    *type = attributes->type;
    return 0;
}

int pthread_spin_init(pthread_spinlock_t *lock, int shared)
{
    (void)shared;
    *lock = 0;
    return 0;
}

int pthread_spin_destroy(pthread_spinlock_t *lock) // NOLINT(readability-non-const-parameter)
{
    return *lock ? EBUSY : 0;
}

int pthread_spin_lock(pthread_spinlock_t *lock)
{
    acquire_spinlock(lock);
    return 0;
}

int pthread_spin_trylock(pthread_spinlock_t *lock) // NOLINT(readability-non-const-parameter)
{
    return __atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE) ? EBUSY : 0;
}

int pthread_spin_unlock(pthread_spinlock_t *lock)
{
    release_spinlock(lock);
    return 0;
}
