/* Threads with stacks of the default size, all of which wait for one condition. */
#include "scale.h"

static struct thread_mutex lock;
static struct thread_cond round_begun;
static struct thread_sem all_there;
static size_t round_number, arrivals, thread_count;

enum { ROUND_START, ROUND_WAKE, ROUND_END };

static int take_part(void *unused)
{
    (void)unused;
    thread_mutex_lock(&lock);
    for (size_t round = ROUND_START; round < ROUND_END; round++) {
        if (++arrivals % thread_count == 0)
            thread_sem_post(&all_there);
        while (round_number == round)
            thread_cond_wait(&round_begun, &lock);
    }
    thread_mutex_unlock(&lock);
    return 0;
}

static void begin_round(size_t round)
{
    thread_mutex_lock(&lock);
    round_number = round;
    thread_cond_broadcast(&round_begun);
    thread_mutex_unlock(&lock);
}

void scale_threads(size_t count)
{
    struct thread **threads = calloc(count, sizeof(void *));
    assert(threads);
    thread_count = count;
    round_number = ROUND_START;
    arrivals = 0;

    phase_begin();
    for (size_t i = 0; i < count; i++) {
        threads[i] = thread_create(take_part, NULL);
        assert(threads[i]);
    }
    thread_sem_wait(&all_there);
    phase_end("create", count);

    phase_begin();
    begin_round(ROUND_WAKE);
    thread_sem_wait(&all_there);
    phase_end("wake", count);

    phase_begin();
    begin_round(ROUND_END);
    for (size_t i = 0; i < count; i++)
        MUST(thread_join(threads[scatter(i, count)], NULL));
    phase_end("join", count);
    free(threads);
}
