/* Thread-specific values. */
#include "keys.h"

#include <barrelfish/thread_sync.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* A value counts only while its key has the generation in which it was set. */
struct value {
    void *pointer;
    unsigned long generation;
};

static struct {
    unsigned long generation; /* odd while the key exists */
    void (*destructor)(void *);
} keys[PTHREAD_KEYS_MAX];

static struct thread_mutex keys_lock;
static __thread struct value *values;

static bool exists(pthread_key_t key)
{
    return key < PTHREAD_KEYS_MAX && keys[key].generation % 2 == 1;
}

int pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    thread_mutex_lock(&keys_lock);
    pthread_key_t unused = 0;
    while (exists(unused))
        unused++;
    if (unused < PTHREAD_KEYS_MAX) {
        keys[unused].destructor = destructor;
        keys[unused].generation++;
        *key = unused;
    }
    thread_mutex_unlock(&keys_lock);
    return unused < PTHREAD_KEYS_MAX ? 0 : EAGAIN;
}

int pthread_key_delete(pthread_key_t key)
{
    thread_mutex_lock(&keys_lock);
    bool existed = exists(key);
    if (existed)
        keys[key].generation++;
    thread_mutex_unlock(&keys_lock);
    return existed ? 0 : EINVAL;
}

int pthread_setspecific(pthread_key_t key, const void *value)
{
    if (!exists(key))
        return EINVAL;
    if (values == NULL)
        values = calloc(PTHREAD_KEYS_MAX, sizeof(*values));
    if (values == NULL)
        return ENOMEM;
    values[key] = (struct value){(void *)value, keys[key].generation};
    return 0;
}

void *pthread_getspecific(pthread_key_t key)
{
    bool is_set =
        values && key < PTHREAD_KEYS_MAX && values[key].generation == keys[key].generation;
    return is_set ? values[key].pointer : NULL;
}

void libos_pthread_destroy_values(void)
{
    for (int round = 0; values && round < PTHREAD_DESTRUCTOR_ITERATIONS; round++) {
        for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
            void (*destructor)(void *) = keys[key].destructor;
            void *value = pthread_getspecific(key);
            if (value && destructor) {
                values[key].pointer = NULL;
                destructor(value);
            }
        }
    }
    free(values);
    values = NULL;
}
