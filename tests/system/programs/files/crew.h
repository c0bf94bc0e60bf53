/* A thread on each core, so that each calls another instance of the file server. */
#ifndef FILES_CREW_H
#define FILES_CREW_H

#include "contents.h"

#include <driftfish/system/placement.h>
#include <driftfish/system/runtime.h>
#include <pthread.h>
#include <stdarg.h>

#define CREW_MAX 16
#define STAGGER_PAUSES 64

static unsigned crew_size;
static pthread_barrier_t crew_barrier;

static inline void go_to(unsigned core)
{
    CHECK_OK(domain_thread_move_to(thread_self(), core));
}

/* Without an instance for each core, the tests would pass and show nothing. */
static inline void crew_prepare(void)
{
    crew_size = sysconf(_SC_NPROCESSORS_ONLN);
    CHECK(crew_size >= 3 && crew_size <= CREW_MAX);
    CHECK(pthread_barrier_init(&crew_barrier, NULL, crew_size) == 0);
    for (unsigned core = crew_size; core-- > 0;) {
        CHECK_OK(domain_new_dispatcher(core, NULL, NULL));
        go_to(core);
        CHECK(driftfish_service_iref(SERVICE_FILES) == system_service_iref(core, SERVICE_FILES));
    }
}

static inline void crew_meet(void)
{
    pthread_barrier_wait(&crew_barrier);
}

/* Meet, and go on a little apart, so that the calls overlap differently in each round. */
static inline void crew_race(void)
{
    static __thread uint64_t seed;
    seed += disp_get_core_id();
    crew_meet();
    for (uint32_t pauses = next_random(&seed) % STAGGER_PAUSES; pauses > 0; pauses--)
        __builtin_ia32_pause();
}

static void (*crew_job)(unsigned core);

static inline int crew_work(void *unused)
{
    (void)unused;
    crew_job(disp_get_core_id());
    return 0;
}

static inline void crew_run(void (*job)(unsigned core))
{
    struct thread *threads[CREW_MAX];
    const unsigned size = crew_size;
    crew_job = job;
    for (unsigned core = 0; core < size; core++)
        CHECK_OK(domain_thread_create_on(core, crew_work, NULL, &threads[core]));
    for (unsigned core = 0; core < size; core++)
        CHECK_OK(thread_join(threads[core], NULL));
}

/* A path that lasts to the end of the enclosing block. */
#define PATH(...) format_path((char[64]){""}, __VA_ARGS__)

static inline __attribute__((format(printf, 2, 3))) char *format_path(char path[64],
                                                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    CHECK(vsnprintf(path, 64, format, arguments) < 64);
    va_end(arguments);
    return path;
}

#endif
