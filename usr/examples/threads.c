/* Threads share their domain's memory, and are preempted, so they need a lock. */
#include <barrelfish/barrelfish.h>

#define THREADS 4
#define STEPS 10000

static struct thread_mutex lock = THREAD_MUTEX_INITIALIZER;
static long total;

static int count(void *unused)
{
    (void)unused;
    for (int i = 0; i < STEPS; i++) {
        thread_mutex_lock(&lock);
        total++;
        thread_mutex_unlock(&lock);
    }
    return 0;
}

int main(void)
{
    struct thread *threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        threads[i] = thread_create(count, NULL);
        if (threads[i] == NULL)
            USER_PANIC("no memory for a thread");
    }
    for (int i = 0; i < THREADS; i++)
        thread_join(threads[i], NULL);
    printf("%d threads counted to %ld\n", THREADS, total);
    return EXIT_SUCCESS;
}
