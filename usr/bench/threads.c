/* Switching between threads, making them, and what spanning cores costs. */
#include "harness.h"

static volatile size_t turns;

static int yield_for_ever(void *unused)
{
    (void)unused;
    for (;; turns++)
        thread_yield();
    return 0;
}

BENCHMARK(yield_round_trip)
{
    struct samples samples = {0};
    struct thread *other = thread_create(yield_for_ever, NULL);
    assert(other);
    uint64_t start;
    do {
        start = timer_start();
        thread_yield();
    } while (samples_add(&samples, timer_stop(start)));
    assert(turns + 1 >= samples.seen);
    report("yield_round_trip", &samples, "ticks");
}

static int take_turn(void *unused)
{
    (void)unused;
    turns++;
    return 0;
}

BENCHMARK(thread_create_join)
{
    struct samples samples = {0};
    while (samples_add(&samples, TICKS(thread_join(thread_create(take_turn, NULL), NULL))))
        continue;
    assert(turns == samples.seen);
    report("thread_create_join", &samples, "ticks");
}

static struct {
    struct thread_sem there, back;
    char *volatile page;
    struct samples fetch;
} visit;

static int answer_visits(void *unused)
{
    (void)unused;
    for (;;) {
        thread_sem_wait(&visit.there);
        if (visit.page) {
            uint64_t start = tsc_before();
            ++*(volatile char *)visit.page;
            samples_add(&visit.fetch, tsc_after() - start);
        }
        thread_sem_post(&visit.back);
    }
    return 0;
}

static errval_t pay_visit(void)
{
    thread_sem_post(&visit.there);
    thread_sem_wait(&visit.back);
    return SYS_ERR_OK;
}

BENCHMARK_WITH(spanning, CROSS_CORE)
{
    static struct samples join, wake, unmap_private, unmap_shared;
    join = (struct samples){.count = 1, .values = {TICKS(spawn_span(partner_core()))}};
    MUST(domain_thread_create_on(partner_core(), answer_visits, NULL, NULL));
    while (samples_add(&wake, TICKS(pay_visit())))
        continue;

    struct capref frame;
    char *page = NULL;
    MUST(frame_alloc(&frame, BASE_PAGE_SIZE, NULL));
    do {
        MUST(vspace_map_one_frame((void **)&page, BASE_PAGE_SIZE, frame, NULL, NULL));
        samples_add(&unmap_private, TICKS(vspace_unmap(page)));
        MUST(vspace_map_one_frame((void **)&page, BASE_PAGE_SIZE, frame, NULL, NULL));
        visit.page = page;
        pay_visit();
        assert((size_t)*page == visit.fetch.seen);
    } while (samples_add(&unmap_shared, TICKS(vspace_unmap(page))));

    report("spanning/add_core", &join, "ticks");
    report("spanning/semaphore_round_trip", &wake, "ticks");
    report("spanning/first_touch", &visit.fetch, "ticks");
    report("spanning/unmap_untouched", &unmap_private, "ticks");
    report("spanning/unmap_touched", &unmap_shared, "ticks");
}
