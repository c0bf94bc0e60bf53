/* newlib's locks, as mutexes of the library OS. */
#include <barrelfish/thread_sync.h>
#include <stdlib.h>
#include <sys/lock.h>

struct __lock {
    struct thread_mutex mutex;
};

struct __lock __lock___sinit_recursive_mutex, __lock___sfp_recursive_mutex,
    __lock___atexit_recursive_mutex, __lock___at_quick_exit_mutex, __lock___malloc_recursive_mutex,
    __lock___env_recursive_mutex, __lock___tz_mutex, __lock___dd_hash_mutex,
    __lock___arc4random_mutex;

/* The standard streams need no heap. Making a lock cannot fail, so without memory one is shared. */
static struct __lock first_locks[3], shared_lock;
static size_t first_locks_taken;

void __retarget_lock_init_recursive(_LOCK_T *lock)
{
    size_t index = __atomic_fetch_add(&first_locks_taken, 1, __ATOMIC_RELAXED);
    *lock = index < ARRAY_LENGTH(first_locks) ? &first_locks[index] : calloc(1, sizeof **lock);
    if (!*lock)
        *lock = &shared_lock;
}

void __retarget_lock_close_recursive(_LOCK_T lock)
{
    if (lock != &shared_lock && (uintptr_t)lock - (uintptr_t)first_locks >= sizeof first_locks)
        free(lock);
}

/* newlib also locks streams that it has not given a lock. */
void __retarget_lock_acquire_recursive(_LOCK_T lock)
{
    if (lock)
        thread_mutex_lock_nested(&lock->mutex);
}

void __retarget_lock_release_recursive(_LOCK_T lock)
{
    if (lock)
        thread_mutex_unlock(&lock->mutex);
}

void __retarget_lock_acquire(_LOCK_T lock)
{
    __retarget_lock_acquire_recursive(lock);
}

void __retarget_lock_release(_LOCK_T lock)
{
    __retarget_lock_release_recursive(lock);
}
