/* One domain on every core: its threads share the address space wherever they run. */
#include "example.h"

static int squares[MAX_CPUS];

static int square_own_core(void *unused)
{
    (void)unused;
    coreid_t core = disp_get_core_id();
    squares[core] = core * core;
    return 0;
}

int main(void)
{
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    struct thread *threads[MAX_CPUS];
    for (long core = 1; core < cores; core++) {
        must(domain_new_dispatcher(core, NULL, NULL));
        must(domain_thread_create_on(core, square_own_core, NULL, &threads[core]));
    }
    for (long core = 1; core < cores; core++) {
        must(domain_thread_join(threads[core], NULL));
        printf("core %ld wrote %d\n", core, squares[core]);
    }
    return EXIT_SUCCESS;
}
